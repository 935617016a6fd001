// Quotients, remainders, minima and maxima, simplified by what is known of their operands' ranges.
#include "dialect/expr/polynomial.h"

int64_t commonDivisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = b == -1 ? 0 : a % b;
    a = b;
    b = rest;
  }
  return a < 0 && a != INT64_MIN ? -a : a;
}

/// `a / divisor`, or null if the atoms or the factor do not divide.
static Expr divideMonomials(ExprPool *pool, Monomial a, Monomial divisor) {
  if ((a.factor == INT64_MIN && divisor.factor == -1) || a.factor % divisor.factor) return NULL;
  Expr quotient = exprConstant(pool, a.factor / divisor.factor);
  int matched = 0;
  for (int i = 0; i < atomCount(a.product); i++) {
    Expr atom = atomAt(a.product, i);
    if (matched < atomCount(divisor.product) && atomAt(divisor.product, matched) == atom) matched++;
    else quotient = exprMultiply(quotient, atom);
  }
  return matched == atomCount(divisor.product) ? quotient : NULL;
}

static Monomial leadingMonomial(Expr e) {
  Monomial leading = monomialAt(e, 0);
  for (int i = 1; i < monomialCount(e); i++)
    if (atomCount(monomialAt(e, i).product) > atomCount(leading.product)) leading = monomialAt(e, i);
  return leading;
}

/// Long division: returns `quotient` and leaves `*rest` so that the old `*rest` is `quotient * divisor +
/// *rest`.
static Expr takeMultiples(Expr *rest, Expr divisor) {
  ExprPool *pool = divisor->pool;
  Expr quotient = exprConstant(pool, 0);
  if (exprIs(divisor, 0)) return quotient;
  Monomial leading = leadingMonomial(divisor);
  int steps = 4 * monomialCount(*rest);
  for (int i = 0; i < monomialCount(*rest) && steps > 0; i++) {
    Expr part = divideMonomials(pool, monomialAt(*rest, i), leading);
    if (!part) continue;
    Expr reduced = exprSubtract(*rest, exprMultiply(part, divisor));
    if (monomialCount(reduced) > monomialCount(*rest)) continue;
    quotient = exprAdd(quotient, part);
    *rest = reduced;
    steps--;
    i = -1;
  }
  return quotient;
}

Expr exprExactQuotient(Expr a, Expr divisor) {
  if (exprIs(divisor, 0)) return NULL;
  Expr quotient = takeMultiples(&a, divisor);
  return exprIs(a, 0) ? quotient : NULL;
}

static bool isBelow(Expr e, Expr limit) {
  return exprNeverNegative(e) && exprAlwaysNegative(exprSubtract(e, limit));
}

/// With a = g*coarse + fine and 0 <= fine < g, a // (g*d) is coarse // d. Returns null if no g is found.
static Expr dropFineTerms(Expr a, Expr divisor) {
  ExprList loops = {0}, steps = {0};
  exprCollect(a, EXPR_LOOP, &loops);
  EACH(loop, loops) PUSH(a->pool->arena, steps, exprStride(a, *loop));
  for (int i = 0; exprIsConstant(divisor) && i < monomialCount(a); i++) {
    Monomial term = monomialAt(a, i);
    if (term.product && term.product->kind == EXPR_MIN)
      PUSH(a->pool->arena, steps, exprConstant(a->pool, term.factor));
  }
  EACH(item, steps) {
    Expr step = *item;
    if (!step || step->loops) continue;
    if (exprIsConstant(step) && exprIsConstant(divisor))
      step = exprConstant(a->pool, commonDivisor(step->value, divisor->value));
    Expr smaller = exprIs(step, 1) || step->low < 0 ? NULL : exprExactQuotient(divisor, step);
    if (!smaller) continue;
    Expr fine = a;
    Expr coarse = takeMultiples(&fine, step);
    if (isBelow(fine, step)) return exprFloorDivide(coarse, smaller);
  }
  return NULL;
}

/// a // divisor, where no term of `a` is a multiple of the divisor.
static Expr divideRest(Expr a, Expr divisor) {
  ExprPool *pool = a->pool;
  if (exprIs(a, 0) || isBelow(a, divisor)) return exprConstant(pool, 0);
  if (exprIsConstant(divisor)) {
    int64_t least = floorQuotient(a->low, divisor->value);
    if (a->low != INT64_MIN && a->high != INT64_MAX && least == floorQuotient(a->high, divisor->value))
      return exprConstant(pool, least);
    int64_t common = divisor->value;
    for (int i = 0; i < monomialCount(a); i++)
      if (monomialAt(a, i).product) common = commonDivisor(common, monomialAt(a, i).factor);
    if (common > 1) {
      Expr factor = exprConstant(pool, common);
      return exprFloorDivide(exprFloorDivide(a, factor), exprConstant(pool, divisor->value / common));
    }
  }
  for (int i = 0; i < monomialCount(a); i++) {
    // (x//c + y) // d is (x + c*y) // (c*d).
    Monomial term = monomialAt(a, i);
    if (term.factor != 1 || !term.product || term.product->kind != EXPR_FLOORDIV) continue;
    Expr inner = term.product->operands[1];
    Expr others = exprMultiply(exprSubtract(a, term.product), inner);
    return exprFloorDivide(exprAdd(term.product->operands[0], others), exprMultiply(inner, divisor));
  }
  Expr coarser = dropFineTerms(a, divisor);
  return coarser ? coarser : exprBinaryAtom(EXPR_FLOORDIV, a, divisor);
}

Expr exprFloorDivide(Expr a, Expr divisor) {
  ExprPool *pool = a->pool;
  if (exprIs(divisor, 0) || pool->overflowed) return exprConstant(pool, 0);
  if (divisor->high < 0) return exprFloorDivide(exprScale(a, -1), exprScale(divisor, -1));
  Expr quotient = takeMultiples(&a, divisor);
  if (exprIsConstant(divisor) && (exprIsConstant(a) || a->kind == EXPR_SUM)) {
    Expr whole = exprConstant(pool, floorQuotient(a->value, divisor->value));
    quotient = exprAdd(quotient, whole);
    a = exprSubtract(a, exprMultiply(whole, divisor));
  }
  return exprAdd(quotient, divideRest(a, divisor));
}

Expr exprCeilDivide(Expr a, Expr divisor) {
  return exprFloorDivide(exprOffset(exprAdd(a, divisor), -1), divisor);
}

Expr exprModulo(Expr a, Expr divisor) {
  return exprSubtract(a, exprMultiply(divisor, exprFloorDivide(a, divisor)));
}

static Expr extreme(ExprKind kind, Expr a, Expr b) {
  if (exprNeverNegative(exprSubtract(a, b))) return kind == EXPR_MAX ? a : b;
  if (exprNeverNegative(exprSubtract(b, a))) return kind == EXPR_MAX ? b : a;
  return exprCompare(a, b) < 0 ? exprBinaryAtom(kind, a, b) : exprBinaryAtom(kind, b, a);
}

Expr exprMin(Expr a, Expr b) { return extreme(EXPR_MIN, a, b); }
Expr exprMax(Expr a, Expr b) { return extreme(EXPR_MAX, a, b); }
