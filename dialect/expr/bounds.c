// What is known of an expression's range: numeric bounds, proofs of sign, and typical values.
#include "dialect/expr/polynomial.h"

#include <math.h>

/// What a symbol without a hint is taken to be: enough to make threads and vectors worthwhile.
static const double DEFAULT_HINT = 256;

static bool isInfinite(int64_t a) { return a == INT64_MIN || a == INT64_MAX; }

static int64_t multiplyBounds(int64_t a, int64_t b) {
  int64_t product;
  if (!a || !b) return 0;
  if (!isInfinite(a) && !isInfinite(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

static int64_t addBounds(int64_t a, int64_t b, int64_t unknown) {
  int64_t sum;
  return isInfinite(a) || isInfinite(b) || __builtin_add_overflow(a, b, &sum) ? unknown : sum;
}

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

int64_t floorQuotient(int64_t a, int64_t divisor) { return a / divisor - (a % divisor < 0); }

static void boundProduct(struct ExprNode *node) {
  node->low = node->high = 1;
  for (int i = 0; i < node->count; i++) {
    Expr factor = node->operands[i];
    int64_t a = multiplyBounds(node->low, factor->low), b = multiplyBounds(node->low, factor->high);
    int64_t c = multiplyBounds(node->high, factor->low), d = multiplyBounds(node->high, factor->high);
    node->low = lesser(lesser(a, b), lesser(c, d));
    node->high = greater(greater(a, b), greater(c, d));
  }
}

static void boundSum(struct ExprNode *node) {
  node->low = node->high = node->value;
  for (int i = 0; i < node->count; i++) {
    int64_t a = multiplyBounds(node->factors[i], node->operands[i]->low);
    int64_t b = multiplyBounds(node->factors[i], node->operands[i]->high);
    node->low = addBounds(node->low, lesser(a, b), INT64_MIN);
    node->high = addBounds(node->high, greater(a, b), INT64_MAX);
  }
}

static void boundQuotient(struct ExprNode *node) {
  Expr a = node->operands[0], divisor = node->operands[1];
  int64_t least = greater(divisor->low, 1), most = greater(divisor->high, 1);
  node->low = isInfinite(a->low) ? INT64_MIN : floorQuotient(a->low, a->low < 0 ? least : most);
  node->high = isInfinite(a->high) ? INT64_MAX : floorQuotient(a->high, a->high < 0 ? most : least);
}

void computeBounds(struct ExprNode *node) {
  node->low = 0;
  node->high = INT64_MAX;
  switch (node->kind) {
  case EXPR_CONSTANT: node->low = node->high = node->value; break;
  case EXPR_SYMBOL: break;
  case EXPR_LOOP: node->high = greater(addBounds(node->operands[0]->high, -1, INT64_MAX), 0); break;
  case EXPR_OPAQUE: node->low = INT64_MIN; break;
  case EXPR_FLOORDIV: boundQuotient(node); break;
  case EXPR_MIN:
  case EXPR_MAX: {
    int64_t (*pick)(int64_t, int64_t) = node->kind == EXPR_MIN ? lesser : greater;
    node->low = pick(node->operands[0]->low, node->operands[1]->low);
    node->high = pick(node->operands[0]->high, node->operands[1]->high);
    break;
  }
  case EXPR_PRODUCT: boundProduct(node); break;
  case EXPR_SUM: boundSum(node); break;
  }
}

/// `e` at the end of the loops' ranges where it is least, or null if no loop could be removed so.
static Expr atLeastCorner(Expr e) {
  ExprList loops = {0};
  exprCollect(e, EXPR_LOOP, &loops);
  EACH(loop, loops) {
    Expr stride = exprStride(e, *loop);
    if (!stride || stride->loops || exprIs(stride, 0)) continue;
    Expr last = exprOffset((*loop)->operands[0], -1);
    // Where there is an iteration, no loop's extent is negative.
    bool rises = stride->low >= 0, falls = stride->high <= 0;
    EACH(other, loops) {
      rises |= stride == (*other)->operands[0];
      falls |= stride == exprScale((*other)->operands[0], -1);
    }
    if (rises) return exprSubtract(e, exprMultiply(stride, *loop));
    if (falls) return exprAdd(e, exprMultiply(stride, exprSubtract(last, *loop)));
  }
  return NULL;
}

/// A multiple of `e` or less, with one quotient by a constant replaced by its bound; null if there is none.
static Expr withoutQuotient(Expr e) {
  for (int i = 0; i < monomialCount(e); i++) {
    Monomial term = monomialAt(e, i);
    if (!term.product || term.product->kind != EXPR_FLOORDIV || term.factor > 0) continue;
    Expr dividend = term.product->operands[0], divisor = term.product->operands[1];
    if (!exprIsConstant(divisor) || divisor->value > INT16_MAX || term.factor < INT32_MIN) continue;
    // d * (a//d) is at most a.
    Expr rest = exprSubtract(e, exprOfMonomial(e->pool, term));
    return exprAdd(exprMultiply(rest, divisor), exprScale(dividend, term.factor));
  }
  return NULL;
}

bool exprNeverNegative(Expr e) {
  enum { MAX_QUOTIENTS = 2 };
  ExprPool *pool = e->pool;
  bool overflowed = pool->overflowed;
  pool->overflowed = false;
  // Numeric bounds settle static shapes. With symbols, `n - 1 - i` needs the loop's own extent.
  while (e && e->low == INT64_MIN && e->loops && !e->hasOpaque) e = atLeastCorner(e);
  for (int i = 0; i < MAX_QUOTIENTS && e && e->low == INT64_MIN && !e->hasOpaque; i++) e = withoutQuotient(e);
  // An overflow on the way spoils only this proof.
  bool proved = e && e->low >= 0 && !pool->overflowed;
  pool->overflowed = overflowed;
  return proved;
}

bool exprAlwaysNegative(Expr e) { return exprNeverNegative(exprOffset(exprScale(e, -1), -1)); }

double exprMagnitude(Expr e, double size, double counter) {
  if (exprIsConstant(e) || (!isInfinite(e->low) && !isInfinite(e->high)))
    return fmax(fabs((double)e->low), fabs((double)e->high));
  if (e->kind <= EXPR_OPAQUE) return e->kind == EXPR_SYMBOL ? size : e->kind == EXPR_LOOP ? counter : 1;
  double most = e->kind == EXPR_PRODUCT ? 1 : e->kind == EXPR_SUM ? fabs((double)e->value) : 0;
  for (int i = 0; i < (e->kind == EXPR_FLOORDIV ? 1 : e->count); i++) {
    double part = exprMagnitude(e->operands[i], size, counter);
    most = e->kind == EXPR_PRODUCT ? most * part
           : e->kind == EXPR_SUM   ? most + fabs((double)e->factors[i]) * part
                                   : fmax(most, part);
  }
  return e->kind == EXPR_FLOORDIV ? most / (double)greater(e->operands[1]->low, 1) : most;
}

Expr exprAbsoluteBound(Expr e) {
  if (e->kind == EXPR_SYMBOL) return e;
  int64_t constant = exprIsConstant(e) || e->kind == EXPR_SUM ? e->value : e->kind == EXPR_PRODUCT;
  Expr most = exprScale(exprConstant(e->pool, constant), constant < 0 ? -1 : 1);
  for (int i = 0; i < e->count; i++) {
    Expr part = exprAbsoluteBound(e->operands[i]);
    if (e->kind == EXPR_SUM) part = exprScale(exprScale(part, e->factors[i]), e->factors[i] < 0 ? -1 : 1);
    most = (e->kind == EXPR_PRODUCT ? exprMultiply : exprAdd)(most, part);
  }
  return most;
}

void exprSetHint(Expr symbol, int64_t hint) {
  tableSet(&symbol->pool->hints, symbol, exprConstant(symbol->pool, hint));
}

double exprEstimate(Expr e) {
  double result = e->kind == EXPR_PRODUCT ? 1 : (double)e->value;
  switch (e->kind) {
  case EXPR_CONSTANT: return result;
  case EXPR_OPAQUE: return exprHint(e) ? (double)exprHint(e)->value : 0;
  case EXPR_SYMBOL: return exprHint(e) ? (double)exprHint(e)->value : DEFAULT_HINT;
  case EXPR_LOOP: return floor((exprEstimate(e->operands[0]) - 1) / 2);
  case EXPR_FLOORDIV: return floor(exprEstimate(e->operands[0]) / fmax(exprEstimate(e->operands[1]), 1));
  case EXPR_MIN: return fmin(exprEstimate(e->operands[0]), exprEstimate(e->operands[1]));
  case EXPR_MAX: return fmax(exprEstimate(e->operands[0]), exprEstimate(e->operands[1]));
  case EXPR_PRODUCT:
    for (int i = 0; i < e->count; i++) result *= exprEstimate(e->operands[i]);
    return result;
  case EXPR_SUM:
    for (int i = 0; i < e->count; i++) result += (double)e->factors[i] * exprEstimate(e->operands[i]);
    return result;
  }
  return result;
}
