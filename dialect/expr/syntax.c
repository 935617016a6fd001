// Expressions as text, in Python's notation.
#include "dialect/expr/polynomial.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/// Bounds on one size expression, far above real ones, that keep parsing quick and its recursion shallow.
enum { MAX_DEPTH = 64, MAX_MONOMIALS = 2048 };

static void printOperand(Text *text, Expr e) {
  bool bare = e->kind != EXPR_SUM && e->kind != EXPR_PRODUCT && e->kind != EXPR_FLOORDIV;
  textFormat(text, "%s", bare ? "" : "(");
  exprPrint(text, e);
  textFormat(text, "%s", bare ? "" : ")");
}

static void printSum(Text *text, Expr e) {
  for (int i = 0; i < monomialCount(e); i++) {
    Monomial term = monomialAt(e, i);
    bool negative = term.factor < 0;
    uint64_t magnitude = negative ? -(uint64_t)term.factor : (uint64_t)term.factor;
    textFormat(text, "%s", i ? (negative ? " - " : " + ") : (negative ? "-" : ""));
    if (magnitude != 1 || !term.product)
      textFormat(text, "%" PRIu64 "%s", magnitude, term.product ? "*" : "");
    if (!term.product) continue;
    bool binds = term.product->kind != EXPR_FLOORDIV || (magnitude == 1 && (i || !negative));
    (binds ? exprPrint : printOperand)(text, term.product);
  }
}

void exprPrint(Text *text, Expr e) {
  switch (e->kind) {
  case EXPR_CONSTANT: textFormat(text, "%" PRId64, e->value); break;
  case EXPR_SYMBOL: textFormat(text, "%s", e->name); break;
  case EXPR_LOOP: textFormat(text, "i%" PRId64, e->value); break;
  case EXPR_OPAQUE: textFormat(text, "?"); break;
  case EXPR_FLOORDIV:
  case EXPR_PRODUCT:
    for (int i = 0; i < e->count; i++) {
      if (i) textFormat(text, "%s", e->kind == EXPR_PRODUCT ? "*" : "//");
      printOperand(text, e->operands[i]);
    }
    break;
  case EXPR_MIN:
  case EXPR_MAX:
    textFormat(text, "%s(", e->kind == EXPR_MIN ? "min" : "max");
    exprPrint(text, e->operands[0]);
    textFormat(text, ", ");
    exprPrint(text, e->operands[1]);
    textFormat(text, ")");
    break;
  case EXPR_SUM: printSum(text, e); break;
  }
}

const char *exprString(Expr e) {
  Text text = {.arena = e->pool->arena};
  exprPrint(&text, e);
  return textString(&text);
}

typedef struct {
  ExprPool *pool;
  const char *at, *end;
  int depth;
} Parser;

static bool take(Parser *p, const char *token) {
  while (p->at < p->end && *p->at == ' ') p->at++;
  size_t length = strlen(token);
  if ((size_t)(p->end - p->at) < length || memcmp(p->at, token, length) != 0) return false;
  p->at += length;
  return true;
}

static Expr parseSum(Parser *p);

static Expr parseExtreme(Parser *p, Expr (*combine)(Expr, Expr)) {
  Expr a = parseSum(p);
  Expr b = a && take(p, ",") ? parseSum(p) : NULL;
  return b && take(p, ")") ? combine(a, b) : NULL;
}

static Expr parseWord(Parser *p) {
  const char *start = p->at;
  while (p->at < p->end && (isalnum((unsigned char)*p->at) || *p->at == '_')) p->at++;
  if (p->at == start) return NULL;
  if (!isdigit((unsigned char)*start)) return exprSymbol(p->pool, start, (size_t)(p->at - start));
  int64_t value = 0;
  for (const char *digit = start; digit < p->at; digit++)
    if (!isdigit((unsigned char)*digit) || __builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, *digit - '0', &value))
      return NULL;
  return exprConstant(p->pool, value);
}

static Expr parseFactor(Parser *p) {
  if (++p->depth > MAX_DEPTH) return NULL;
  Expr result;
  if (take(p, "-")) {
    result = parseFactor(p);
    if (result) result = exprScale(result, -1);
  } else if (take(p, "(")) {
    result = parseSum(p);
    if (!take(p, ")")) result = NULL;
  } else {
    result = take(p, "min(")   ? parseExtreme(p, exprMin)
             : take(p, "max(") ? parseExtreme(p, exprMax)
                               : parseWord(p);
  }
  p->depth--;
  return result;
}

static Expr parseProduct(Parser *p) {
  Expr result = parseFactor(p);
  for (int factors = 0; result && factors < MAX_DEPTH; factors++) {
    Expr (*combine)(Expr, Expr) = take(p, "*")    ? exprMultiply
                                  : take(p, "//") ? exprFloorDivide
                                  : take(p, "%")  ? exprModulo
                                                  : NULL;
    if (!combine) return result;
    Expr operand = parseFactor(p);
    if (!operand || (combine != exprMultiply && exprIs(operand, 0))) return NULL;
    if (monomialCount(result) * monomialCount(operand) > MAX_MONOMIALS || result->weight == MAX_WEIGHT)
      return NULL;
    result = combine(result, operand);
  }
  return NULL;
}

static Expr parseSum(Parser *p) {
  Expr result = parseProduct(p);
  while (result && monomialCount(result) <= MAX_MONOMIALS) {
    Expr (*combine)(Expr, Expr) = take(p, "+") ? exprAdd : take(p, "-") ? exprSubtract : NULL;
    if (!combine) return result;
    Expr operand = parseProduct(p);
    result = operand ? combine(result, operand) : NULL;
  }
  return NULL;
}

Expr exprParse(ExprPool *pool, const char *text, size_t length) {
  Parser parser = {pool, text, text + length, 0};
  Expr result = parseSum(&parser);
  return take(&parser, "") && parser.at == parser.end && !pool->overflowed ? result : NULL;
}
