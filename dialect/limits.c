#include "dialect/limits.h"

#include "dialect/ir.h"
#include "dialect/support/table.h"

#include <ctype.h>
#include <string.h>

// Text.

typedef struct {
  const char *text, *problem;
  int line;
  int depth, operators;
  Interner aliases; ///< To how deep each one's value is, with the aliases in it written out.
  void **defining;
} Scan;

static const char *skipString(const char *at) {
  while (at[1] && at[1] != '"' && at[1] != '\n') at += at[1] == '\\' && at[2] ? 2 : 1;
  return at + (at[1] == '"');
}

/// Returns the last character of the name.
static const char *readAlias(Scan *s, const char *start) {
  const char *end = start + 1;
  while (isalnum((unsigned char)*end) || (*end && strchr("_$.-", *end))) end++;
  void **slot = internerSlot(&s->aliases, start, (size_t)(end - start));
  intptr_t depth = (intptr_t)*slot + s->depth;
  if (!s->depth && end[strspn(end, " \t\r\n")] == '=') s->defining = slot;
  else if (s->defining && depth > (intptr_t)*s->defining) *s->defining = (void *)depth;
  if (depth > MAX_CHAIN) s->problem = "aliases are nested more than 2000 deep";
  return end - 1;
}

static void scan(Arena *arena, void *data) {
  Scan *s = data;
  s->aliases = internerIn(arena);
  for (const char *at = s->text; *at && !s->problem; at++) {
    switch (*at) {
    case '"': at = skipString(at); break;
    case '/': at += at[1] == '/' ? strcspn(at, "\n") - 1 : 0; break;
    case '\n': s->line++; break;
    case '@': s->defining = s->depth ? s->defining : NULL; break; // A function or a module ends a definition.
    case '#':
    case '!': at = readAlias(s, at); break;
    case '{':
    case '(':
    case '[':
    case '<': s->depth += at[1] != '='; break;
    case '>': s->depth -= s->depth && at[-1] != '-' && at[1] != '='; break;
    case ')':
    case ']':
    case '}': s->depth -= s->depth > 0; break;
    case ',':
    case ':':
    case '=': s->operators = 0; break;
    default: s->operators += strchr("+-*", *at) || !strncmp(at, "div ", 4) || !strncmp(at, "mod ", 4);
    }
    if (s->depth > MAX_NESTING) s->problem = "brackets are nested more than 200 deep";
    if (s->operators > MAX_CHAIN) s->problem = "an expression has more than 2000 operators";
  }
}

const char *whyTooDeep(const char *text, int *line) {
  Scan s = {.text = text, .line = 1};
  if (!withArena(scan, &s)) s.problem = "out of memory";
  *line = s.line;
  return s.problem;
}

// Ops.

typedef struct {
  Arena *arena;
  Table functions; ///< By name, which is unique in its context.
  Table totals;    ///< Plus one. That of a function which is being counted is 1, which ends a recursion.
  bool isTooDeep;
} Census;

static intptr_t totalOf(Census *c, MlirOperation function, int depth) {
  if (tableGet(&c->totals, function.ptr)) return (intptr_t)tableGet(&c->totals, function.ptr) - 1;
  c->isTooDeep |= depth > MAX_CHAIN;
  tableSet(&c->totals, function.ptr, (const void *)1);
  OpList ops = opsWithin(c->arena, function);
  intptr_t total = ops.count;
  for (int i = 0; i < ops.count && total <= MAX_OPS && !c->isTooDeep; i++) {
    if (!opIs(ops.items[i], "func.call")) continue;
    const char *name = mlirSymbolRefAttrGetRootReference(attributeOf(ops.items[i], "callee")).data;
    MlirOperation callee = {tableGet(&c->functions, name)};
    if (callee.ptr) total += totalOf(c, callee, depth + 1);
  }
  tableSet(&c->totals, function.ptr, (const void *)(total + 1));
  return total;
}

bool checkOpCount(Arena *arena, MlirOperation module) {
  Census c = {arena, {.arena = arena}, {.arena = arena}, false};
  EACH_OP(op, blockOf(module, 0))
    if (opIs(op, "func.func")) tableSet(&c.functions, stringOf(attributeOf(op, "sym_name")), op.ptr);
  EACH_OP(op, blockOf(module, 0)) {
    if (totalOf(&c, op, 0) > MAX_OPS)
      return errorAt(arena, locationOf(op),
                     "this has more than %d ops, with those of the functions that it calls", MAX_OPS);
    if (c.isTooDeep) return errorAt(arena, locationOf(op), "calls are nested more than %d deep", MAX_CHAIN);
  }
  return true;
}
