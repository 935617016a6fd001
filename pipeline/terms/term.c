// The constructors of terms, which share equal ones and fold what is known.
#include "pipeline/terms/term.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/terms/folding.h"

#include <math.h>
#include <string.h>

/// Arithmetic passes on an operand's NaN, or makes the default one.
static bool hasShortNans(Term term) {
  static const char *const PASSING[] = {
      "arith.addf",   "arith.subf", "arith.mulf", "arith.divf", "arith.negf", "arith.select", "arith.sitofp",
      "arith.uitofp", "math.absf",  "math.sqrt",  "math.exp",   "math.erf",   "math.tanh"};
  if (!mlirTypeIsAF32(term->type)) return false;
  if (term->kind == TERM_CONSTANT) return !isnan(mlirFloatAttrGetValueDouble(term->constant));
  if (termIs(term, "arith.bitcast")) {
    Term bits = term->operands[0];
    if (bits && bits->kind == TERM_CONSTANT) return !(integerOf(bits->constant) & UINT16_MAX);
    return bits && termIs(bits, "arith.shli") && integerOf(bits->operands[1]->constant) == 16;
  }
  bool passes = false;
  for (int i = 0; i < LENGTH(PASSING); i++) passes |= termIs(term, PASSING[i]);
  for (int i = 0; i < term->count; i++)
    passes &= !mlirTypeIsAFloat(term->operands[i]->type) || term->operands[i]->hasShortNans;
  return passes;
}

static Interval valuesOf(Term term) {
  Interval x[3] = {intervalOfType(term->type), intervalOfType(term->type), intervalOfType(term->type)};
  if (term->kind == TERM_CONSTANT) return intervalOfConstant(term->constant);
  if (term->kind == TERM_AFTER) return term->operands[0]->values;
  if (term->kind != TERM_OP) return x[0];
  for (int i = 0; i < term->count; i++) x[i] = term->operands[i]->values;
  return applyInterval(term->name, term->detail, term->operands[0]->type, term->type, x);
}

static Term share(Terms *t, struct TermNode node) {
  if (node.name) node.name = findScalarOp(node.name)->name;
  const void *key[9 + MAX_LOOPS] = {(void *)(uintptr_t)((unsigned)node.detail << 8 | node.kind),
                                    node.type.ptr,
                                    node.name,
                                    node.constant.ptr,
                                    node.expr,
                                    node.buffer,
                                    node.operands[0],
                                    node.operands[1],
                                    node.operands[2]};
  for (int i = 0; i < node.over.count; i++) key[9 + i] = node.over.items[i];
  void **slot = internerSlot(&t->shared, key, (size_t)(9 + node.over.count) * sizeof *key);
  if (*slot) return *slot;
  node.origin = t->origin;
  node.loops = (node.expr ? node.expr->loops : 0) | (node.buffer ? node.buffer->refilled : 0);
  TermList inputs = termInputs(t->arena, &node);
  EACH(input, inputs) {
    node.loops |= (*input)->loops;
    node.hasCheck |= (*input)->hasCheck;
    if ((*input)->scan) node.scan = (*input)->scan;
    if ((*input)->level > node.level) node.level = (*input)->level;
  }
  EACH(loop, node.over) node.loops |= (*loop)->loops;
  node.loops &= ~bitsOf(node.over);
  node.hasShortNans = hasShortNans(&node);
  node.hasCheck |= node.kind == TERM_CHECK;
  node.values = valuesOf(&node);
  node.level += node.kind == TERM_REDUCE;
  struct TermNode *kept = *slot = COPY(t->arena, &node, 1);
  if (node.kind == TERM_SCAN) kept->scan = kept;
  return kept;
}

Terms termsCreate(ExprPool *exprs, MlirLocation origin) {
  Terms t = {.arena = exprs->arena,
             .exprs = exprs,
             .context = mlirLocationGetContext(origin),
             .shared = internerIn(exprs->arena),
             .origin = origin};
  t.always = termConstant(&t, mlirBoolAttrGet(t.context, 1));
  t.never = termConstant(&t, mlirBoolAttrGet(t.context, 0));
  return t;
}

Term termConstant(Terms *t, MlirAttribute value) {
  return share(
      t, (struct TermNode){.kind = TERM_CONSTANT, .type = mlirAttributeGetType(value), .constant = value});
}

Term termInteger(Terms *t, MlirType type, int64_t value) {
  return termConstant(t, wrappedInteger(type, value));
}

Term termReal(Terms *t, MlirType type, double value) {
  return termConstant(t, mlirFloatAttrDoubleGet(t->context, type, value));
}

Term termZero(Terms *t, MlirType type) {
  return mlirTypeIsAFloat(type) ? termReal(t, type, 0) : termInteger(t, type, 0);
}

Term termIndex(Terms *t, Expr index) {
  MlirType type = mlirIntegerTypeGet(t->context, 64);
  if (index->kind == EXPR_OPAQUE) return index->source;
  if (exprIsConstant(index)) return termInteger(t, type, index->value);
  return share(t, (struct TermNode){.kind = TERM_INDEX, .type = type, .expr = index});
}

Expr termAsIndex(Terms *t, Term index) {
  if (index->kind == TERM_CONSTANT) return exprConstant(t->exprs, integerOf(index->constant));
  return index->kind == TERM_INDEX ? index->expr : exprOpaque(t->exprs, index, index->loops);
}

Term termCondition(Terms *t, Expr value) {
  if (exprNeverNegative(value)) return t->always;
  if (exprAlwaysNegative(value)) return t->never;
  return share(t, (struct TermNode){.kind = TERM_CONDITION, .type = t->always->type, .expr = value});
}

Term termLoad(Terms *t, const Buffer *buffer, Expr offset, Term guard) {
  if (guard == t->never) return termZero(t, buffer->element);
  return share(t, (struct TermNode){.kind = TERM_LOAD,
                                    .type = buffer->run ? mlirVectorTypeGet(1, &buffer->run, buffer->element)
                                                        : buffer->element,
                                    .expr = offset,
                                    .buffer = buffer,
                                    .count = 1,
                                    .operands = {guard}});
}

bool termIs(Term term, const char *name) { return term->name && strcmp(term->name, name) == 0; }

/// One that follows a check is still computed, for that check's sake.
static bool isKnownInteger(Term term) {
  return mlirTypeIsAInteger(term->type) && term->values.low == term->values.high && !term->hasCheck;
}

Term termOp(Terms *t, const char *name, MlirType type, int predicate, int count, const Term *operands) {
  Term folded = foldOp(t, name, predicate, count, operands);
  if (folded) return folded;
  struct TermNode node = {.kind = TERM_OP, .detail = predicate, .count = count, .type = type, .name = name};
  memcpy(node.operands, operands, (size_t)count * sizeof *operands);
  Term term = share(t, node);
  return isKnownInteger(term) ? termInteger(t, type, (int64_t)term->values.low) : term;
}

Term termConvert(Terms *t, const char *name, MlirType type, Term x) {
  return mlirTypeEqual(type, x->type) ? x : termOp(t, name, type, 0, 1, &x);
}

Term termBinary(Terms *t, const char *name, Term x, Term y) {
  return termOp(t, name, x->type, 0, 2, (Term[]){x, y});
}
Term termWith(Terms *t, const char *name, Term x, int64_t y) {
  return termBinary(t, name, x, termInteger(t, x->type, y));
}

Term termAnd(Terms *t, Term x, Term y) { return termBinary(t, "arith.andi", x, y); }
Term termNot(Terms *t, Term x) { return termBinary(t, "arith.xori", x, t->always); }

Term termSelect(Terms *t, Term condition, Term x, Term y) {
  return termOp(t, "arith.select", x->type, 0, 3, (Term[]){condition, x, y});
}

Term termIdentity(Terms *t, const char *name, MlirType type) {
  return termConstant(t, combinerIdentity(name, type, t->keepsNegativeZero));
}

Term termCombine(Terms *t, const char *name, Term x, Term y) {
  Term identity = termIdentity(t, name, x->type);
  // Adding 0 changes -0, and GREATER_NUMBER drops NaN. A whole reduction has done that already.
  bool changesSome = strcmp(name, "arith.addf") == 0 || strcmp(name, GREATER_NUMBER) == 0;
  if (x == identity && (y->kind == TERM_REDUCE || !changesSome)) return y;
  return share(t, (struct TermNode){
                      .kind = TERM_COMBINE, .count = 2, .type = x->type, .name = name, .operands = {x, y}});
}

Term termReduce(Terms *t, const char *name, Term element, ExprList over) {
  EACH(loop, over)
    if (exprIs(extentOf(*loop), 0)) return termIdentity(t, name, element->type);
  if (!over.count) return element;
  return share(t, (struct TermNode){.kind = TERM_REDUCE,
                                    .count = 1,
                                    .type = element->type,
                                    .name = name,
                                    .operands = {element},
                                    .over = over});
}

Term termCheck(Terms *t, Term fails, int number) {
  if (fails == t->never) return t->never;
  return share(
      t, (struct TermNode){
             .kind = TERM_CHECK, .detail = number, .count = 1, .type = fails->type, .operands = {fails}});
}

Term termAfter(Terms *t, Term value, Term check) {
  if (check == t->never) return value;
  return share(
      t, (struct TermNode){.kind = TERM_AFTER, .count = 2, .type = value->type, .operands = {value, check}});
}

Term termScan(Terms *t, const char *name, Term element, Expr offset) {
  return share(t, (struct TermNode){.kind = TERM_SCAN,
                                    .count = 1,
                                    .type = element->type,
                                    .name = name,
                                    .expr = offset,
                                    .operands = {element}});
}

Term termUpdate(Terms *t, const char *name, Term value, Term guard, Expr offset) {
  return share(t, (struct TermNode){.kind = TERM_UPDATE,
                                    .count = 2,
                                    .type = value->type,
                                    .name = name,
                                    .expr = offset,
                                    .operands = {value, guard}});
}

bool roundsAsItGoes(Term term) {
  return (term->kind == TERM_REDUCE || term->kind == TERM_SCAN) &&
         (termIs(term, "arith.addf") || termIs(term, "arith.mulf"));
}

double termCost(Term term) {
  if (term->name) return findScalarOp(term->name)->cost;
  return term->kind == TERM_CONSTANT || term->kind == TERM_AFTER ? 0 : 1;
}

TermList termInputs(Arena *arena, Term term) {
  TermList inputs = {(Term *)term->operands, term->count, term->count};
  ExprList atoms = {0};
  if (term->expr && term->expr->hasOpaque) exprCollect(term->expr, EXPR_OPAQUE, &atoms);
  EACH(loop, term->over) exprCollect(*loop, EXPR_OPAQUE, &atoms);
  EACH(atom, atoms) PUSH(arena, inputs, (Term)(*atom)->source);
  return inputs;
}

void collectTerms(Arena *arena, Term root, Table *seen, TermList *terms) {
  if (tableGet(seen, root)) return;
  tableSet(seen, root, root);
  TermList inputs = termInputs(arena, root);
  EACH(input, inputs) collectTerms(arena, *input, seen, terms);
  PUSH(arena, *terms, root);
}

LoopSet bitsOf(ExprList loops) {
  LoopSet bits = 0;
  EACH(loop, loops) bits |= bitOf(*loop);
  return bits;
}

bool sameLoops(ExprList a, ExprList b) {
  return a.count == b.count && (!a.count || memcmp(a.items, b.items, (size_t)a.count * sizeof *a.items) == 0);
}

Rewriter *rewriterCreate(Terms *t) {
  Rewriter *r = NEW(t->arena, Rewriter, 1);
  r->terms = t;
  r->done.arena = t->arena;
  return r;
}

void replaceLoop(Rewriter *r, Expr loop, Expr value, int partCount, const Expr *parts) {
  r->replaced |= bitOf(loop);
  r->byLoop[loop->value] = value;
  for (int i = 0; i < partCount; i++)
    if (parts[i]->kind == EXPR_LOOP) PUSH(r->terms->arena, r->parts[loop->value], parts[i]);
}

static Expr rewriteAtom(Expr atom, void *data) {
  Rewriter *r = data;
  if (atom->kind == EXPR_OPAQUE) {
    Expr index = termAsIndex(r->terms, rewriteTerm(r, atom->source));
    if (exprHint(atom) && index->kind == EXPR_OPAQUE) exprSetHint(index, exprHint(atom)->value);
    return index;
  }
  return atom->kind == EXPR_LOOP && (r->replaced & bitOf(atom)) ? r->byLoop[atom->value] : NULL;
}

Expr rewriteExpr(Rewriter *r, Expr e) {
  return e->hasOpaque || (e->loops & r->replaced) ? exprRewrite(e, rewriteAtom, r) : e;
}

ExprList rewriteLoops(Rewriter *r, ExprList loops) {
  ExprList result = {0};
  EACH(loop, loops) {
    if (r->replaced & bitOf(*loop)) {
      EACH(part, r->parts[(*loop)->value]) PUSH(r->terms->arena, result, *part);
    } else if (rewriteExpr(r, *loop)->kind == EXPR_LOOP) {
      PUSH(r->terms->arena, result, rewriteExpr(r, *loop));
    }
  }
  return result;
}

Term rewriteTerm(Rewriter *r, Term term) {
  Term result = term->kind == TERM_CONSTANT ? term : tableGet(&r->done, term);
  if (result) return result;
  if (r->freeOnly && !(term->loops & r->replaced)) return term;
  Terms *t = r->terms;
  Term x[] = {t->never, t->never, t->never};
  for (int i = 0; i < term->count; i++) x[i] = rewriteTerm(r, term->operands[i]);
  Expr expr = term->expr ? rewriteExpr(r, term->expr) : exprConstant(t->exprs, 0);
  t->origin = term->origin;
  switch (term->kind) {
  case TERM_CONSTANT: break;
  case TERM_INDEX: result = termIndex(t, expr); break;
  case TERM_CONDITION: result = termCondition(t, expr); break;
  case TERM_LOAD: result = termLoad(t, term->buffer, expr, x[0]); break;
  case TERM_OP: result = termOp(t, term->name, term->type, term->detail, term->count, x); break;
  case TERM_COMBINE: result = termCombine(t, term->name, x[0], x[1]); break;
  case TERM_REDUCE: result = termReduce(t, term->name, x[0], rewriteLoops(r, term->over)); break;
  case TERM_CHECK: result = termCheck(t, x[0], term->detail); break;
  case TERM_SCAN: result = termScan(t, term->name, x[0], expr); break;
  case TERM_UPDATE: result = termUpdate(t, term->name, x[0], x[1], expr); break;
  case TERM_AFTER: result = termAfter(t, x[0], x[1]); break;
  }
  tableSet(&r->done, term, result);
  return result;
}
