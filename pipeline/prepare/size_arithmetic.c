// Other compilers compute sizes in i64, with selects and with unsigned ops, and test them in many ways. This
// turns all that into the size expressions that fusion can reason about.
#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/signature.h"

/// 1 where `value` is at least 0.
static Expr isNotNegative(Expr value) {
  Expr zero = exprScale(value, 0), one = exprOffset(zero, 1);
  if (exprNeverNegative(value)) return one;
  return exprAlwaysNegative(value) ? zero : exprMin(exprMax(exprOffset(value, 1), zero), one);
}

static Expr complement(Expr indicator) { return exprOffset(exprScale(indicator, -1), 1); }

Expr chooseSize(Expr indicator, Expr chosen, Expr otherwise) {
  if (exprIsConstant(indicator)) return indicator->value ? chosen : otherwise;
  return exprAdd(otherwise, exprMultiply(indicator, exprSubtract(chosen, otherwise)));
}

/// Bounds beyond this, such as the INT64_MAX of an open slice, are compared and never subtracted.
static const int64_t FAR = INT64_C(1) << 48;
static bool isFar(Expr size) { return size->low > FAR || size->high < -FAR; }

/// 1 where `x >= y`.
static Expr isAtLeast(Expr x, Expr y) {
  if (exprIsConstant(x) && exprIsConstant(y)) return exprConstant(x->pool, x->value >= y->value);
  if (isFar(x) || isFar(y)) return exprConstant(x->pool, isFar(x) ? x->low > 0 : y->high < 0);
  return isNotNegative(exprSubtract(x, y));
}

Expr compareSizes(IntPredicate predicate, Expr x, Expr y) {
  if (!x || !y || (predicate >= INT_ULT && (x->low < 0 || y->low < 0))) return NULL;
  Expr atLeast = isAtLeast(x, y), atMost = isAtLeast(y, x);
  switch (predicate >= INT_ULT ? (int)predicate - (INT_ULT - INT_SLT) : (int)predicate) {
  case INT_EQ: return exprMin(atLeast, atMost);
  case INT_NE: return complement(exprMin(atLeast, atMost));
  case INT_SLT: return complement(atLeast);
  case INT_SLE: return atMost;
  case INT_SGT: return complement(atMost);
  default: return atLeast;
  }
}

static Expr indicatorWithin(Analysis *a, MlirValue condition, int *budget) {
  MlirOperation op = definerOf(condition);
  if (--*budget < 0 || mlirTypeIsAShaped(typeOf(condition))) return NULL;
  if (constantOf(condition).ptr) return exprConstant(a->pool, integerOf(constantOf(condition)) != 0);
  if (opIs(op, "arith.cmpi"))
    return compareSizes((IntPredicate)integerOf(attributeOf(op, "predicate")), sizeOf(a, operandAt(op, 0)),
                        sizeOf(a, operandAt(op, 1)));
  if (!opIs(op, "arith.andi") && !opIs(op, "arith.ori") && !opIs(op, "arith.xori")) return NULL;
  Expr x = indicatorWithin(a, operandAt(op, 0), budget);
  Expr y = x ? indicatorWithin(a, operandAt(op, 1), budget) : NULL;
  if (!y) return NULL;
  if (opIs(op, "arith.xori")) return chooseSize(y, complement(x), x);
  return opIs(op, "arith.andi") ? exprMin(x, y) : exprMax(x, y);
}

Expr indicatorOf(Analysis *a, MlirValue condition) {
  enum { MAX_TERMS = 32 };
  return indicatorWithin(a, condition, &(int){MAX_TERMS});
}

/// `size == 1 ? 0 : i`, which is how a size that might be 1 is broadcast, is `i` if that counts up to `size`.
static bool broadcastsNothing(Analysis *a, MlirOperation select) {
  Expr difference, loop = indexOf(a, operandAt(select, 2));
  bool isEquality;
  if (loop->kind != EXPR_LOOP || !exprIs(indexOf(a, operandAt(select, 1)), 0) ||
      !readComparison(a, operandAt(select, 0), &difference, &isEquality) || !isEquality)
    return false;
  Expr spare = exprOffset(loop->operands[0], -1);
  return difference == spare || difference == exprScale(spare, -1);
}

static Expr foldSelect(Analysis *a, MlirOperation op, Expr indicator) {
  Expr x = sizeOf(a, operandAt(op, 1)), y = sizeOf(a, operandAt(op, 2)), difference;
  bool isEquality;
  if (!x || !y || isFar(x) || isFar(y)) return NULL;
  if (readComparison(a, operandAt(op, 0), &difference, &isEquality) && !isEquality) {
    for (int strict = 0; strict < 2; strict++) {
      if (difference == exprOffset(exprSubtract(x, y), -strict)) return exprMax(x, y);
      if (difference == exprOffset(exprSubtract(y, x), -strict)) return exprMin(x, y);
    }
  }
  return chooseSize(indicator, x, y);
}

static Expr foldAffineExtreme(Analysis *a, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(attributeOf(op, "map"));
  Expr *operands = NEW(a->pool->arena, Expr, operandCount(op)), extreme = NULL;
  for (int i = 0; i < operandCount(op); i++)
    if (!(operands[i] = sizeOf(a, operandAt(op, i)))) return NULL;
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++) {
    Expr next = readAffineExpr(a->pool, mlirAffineMapGetResult(map, i), operands,
                               operands + mlirAffineMapGetNumDims(map));
    extreme = !extreme ? next : opIs(op, "affine.min") ? exprMin(extreme, next) : exprMax(extreme, next);
  }
  return extreme;
}

/// Arithmetic on constants alone may be meant to wrap, and so may that with a large one.
static Expr foldArithmetic(Function *f, Analysis *a, MlirOperation op) {
  if (operandCount(op) != 2 || !opInDialect(op, "arith")) return NULL;
  Expr x = sizeOf(a, operandAt(op, 0)), y = sizeOf(a, operandAt(op, 1));
  if (!x || !y) return NULL;
  bool isUnsignedToo = x->low >= 0 && y->low >= 0;
  bool isMaximum = opIs(op, "arith.maxsi") || (isUnsignedToo && opIs(op, "arith.maxui"));
  bool isMinimum = opIs(op, "arith.minsi") || (isUnsignedToo && opIs(op, "arith.minui"));
  if ((isMaximum || isMinimum) && (isFar(x) || isFar(y)))
    return (isAtLeast(x, y)->value != 0) == isMaximum ? x : y;
  if (isMaximum || isMinimum) return isMaximum ? exprMax(x, y) : exprMin(x, y);
  if (mlirTypeIsAIndex(typeOf(resultAt(op, 0)))) return NULL;
  for (int i = 0; i < 2; i++)
    if ((i ? y : x)->low > INT32_MAX || (i ? y : x)->high < INT32_MIN) return NULL;
  MlirValue left = sizeValue(f, x), right = sizeValue(f, y);
  return sizeOf(a, repeatOp(&f->b, op, VALUES(left, right), indexType(&f->b)));
}

static void replaceBySize(Function *f, MlirOperation op, Expr size) {
  MlirValue result = resultAt(op, 0), value = sizeValue(f, size);
  if (!mlirTypeIsAIndex(typeOf(result)))
    value = buildValue(&f->b, "arith.index_cast", typeOf(result), VALUES(value));
  mlirValueReplaceAllUsesOfWith(result, value);
}

/// One that always holds is left for the caller to erase.
static void foldAssertion(Function *f, Analysis *a, MlirOperation op) {
  Expr indicator = indicatorOf(a, operandAt(op, 0)), value;
  bool isEquality;
  if (!indicator || (!exprIs(indicator, 1) && readComparison(a, operandAt(op, 0), &value, &isEquality)))
    return;
  MlirValue holds =
      exprIs(indicator, 1) ? buildInteger(&f->b, integerType(&f->b, 1), 1) : sizeValue(f, indicator);
  if (!exprIs(indicator, 1))
    holds = compareIntegers(&f->b, INT_SGT, holds, buildInteger(&f->b, indexType(&f->b), 0));
  mlirOperationSetOperand(op, 0, holds);
}

static void foldOp(Function *f, Analysis *a, MlirOperation op) {
  if (opIs(op, "cf.assert")) foldAssertion(f, a, op);
  if (resultCount(op) != 1) return;
  MlirType type = typeOf(resultAt(op, 0));
  bool isWide = mlirTypeIsAIndex(type) || (mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 64);
  Expr indicator = opIs(op, "arith.select") ? indicatorOf(a, operandAt(op, 0)) : NULL;
  if (indicator && (exprIsConstant(indicator) || (isWide && broadcastsNothing(a, op)))) {
    mlirValueReplaceAllUsesOfWith(resultAt(op, 0), operandAt(op, exprIs(indicator, 1) ? 1 : 2));
    return;
  }
  if (!isWide) return;
  Expr size = indicator                                          ? foldSelect(a, op, indicator)
              : opIs(op, "tensor.dim")                           ? sizeOf(a, resultAt(op, 0))
              : opIs(op, "affine.min") || opIs(op, "affine.max") ? foldAffineExtreme(a, op)
                                                                 : foldArithmetic(f, a, op);
  bool isStep = !opInDialect(mlirOperationGetParentOperation(op), "linalg");
  if (!size && isStep && mlirTypeIsAIndex(type) && !sizeOf(a, resultAt(op, 0)) &&
      leadsToSize(f->b.arena, resultAt(op, 0)))
    size = followSize(f, a, resultAt(op, 0));
  if (size && !a->pool->overflowed) replaceBySize(f, op, size);
}

void foldSizeArithmetic(Function *f, Analysis *a, MlirOperation op) {
  OpList ops = opsWithin(f->b.arena, op);
  EACH(inner, ops) {
    bool hadOverflowed = a->pool->overflowed;
    f->b = builderBefore(f->b.arena, *inner);
    foldOp(f, a, *inner);
    a->pool->overflowed = hadOverflowed; // Such integers are data.
  }
}
