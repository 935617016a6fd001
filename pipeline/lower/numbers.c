// Lowering of `fuse.arith`, which is Python's arithmetic. Python's integers have no limit and ours have 64
// bits, so a result beyond them is an error, as is all that Python itself refuses.
#include "pipeline/lower/structure.h"

static const double INTEGER_END = 0x1p63;

static void requireFit(Builder *b, Scalar fits) {
  buildAssert(b, fits.value, FUSE_ERROR_OVERFLOW, "fuse.arith: the result is not an integer of 64 bits");
}

/// Null if the kind cannot overflow.
static Scalar hasNotWrapped(Builder *b, ArithKind kind, Scalar x, Scalar y, Scalar result) {
  if (kind == ARITH_ADD || kind == ARITH_SUB) {
    Scalar isNegative = scalarLess(b, y, scalarInteger(b, FUSE_I64, 0));
    return scalarEqual(b, isNegative, (kind == ARITH_ADD ? scalarLess : scalarGreater)(b, result, x));
  }
  if (kind == ARITH_MUL) { // A product that wrapped is off by 2^64 or more, which rounding cannot hide.
    Scalar real = scalarCast(b, x, FUSE_F64);
    real = scalarMultiply(b, real, scalarCast(b, y, FUSE_F64));
    Scalar error = scalarAbsolute(b, scalarSubtract(b, real, scalarCast(b, result, FUSE_F64)));
    return scalarLess(b, error, scalarLiteral(b, FUSE_F64, INTEGER_END));
  }
  if (kind != ARITH_NEG && kind != ARITH_FLOORDIV) return (Scalar){0};
  Scalar fits = scalarNotEqual(b, x, scalarInteger(b, FUSE_I64, INT64_MIN));
  return kind == ARITH_NEG ? fits : scalarOr(b, fits, scalarNotEqual(b, y, scalarInteger(b, FUSE_I64, -1)));
}

/// A real with the sign of `x - y`, of which one is an integer. Converting that one may round it to the
/// other.
static Scalar exactDifference(Builder *b, Scalar x, Scalar y) {
  Scalar whole = isFloat(x.type) ? y : x, real = isFloat(x.type) ? x : y;
  Scalar rounded = scalarCast(b, whole, FUSE_F64);
  Scalar isTie = scalarEqual(b, rounded, real);
  Scalar converts = scalarAnd(b, isTie, scalarLess(b, real, scalarLiteral(b, FUSE_F64, INTEGER_END)));
  Scalar near = scalarCast(b, scalarWhere(b, converts, real, scalarLiteral(b, FUSE_F64, 0)), FUSE_I64);
  Scalar lost = scalarCast(b, scalarSubtract(b, whole, near), FUSE_F64);
  lost = scalarWhere(b, converts, lost, scalarLiteral(b, FUSE_F64, -1));
  Scalar difference = scalarWhere(b, isTie, lost, scalarSubtract(b, rounded, real));
  return isFloat(x.type) ? scalarNegate(b, difference) : difference;
}

static Scalar compute(Builder *b, ArithKind kind, Scalar x, Scalar y) {
  static Scalar (*const BINARY[ARITH_KIND_COUNT])(Builder *, Scalar, Scalar) = {
      [ARITH_ADD] = scalarAdd,       [ARITH_SUB] = scalarSubtract,
      [ARITH_MUL] = scalarMultiply,  [ARITH_FLOORDIV] = scalarFloorDivide,
      [ARITH_MOD] = scalarRemainder, [ARITH_MIN] = scalarMinimum,
      [ARITH_MAX] = scalarMaximum,   [ARITH_TRUEDIV] = scalarDivide,
      [ARITH_EQ] = scalarEqual,      [ARITH_NE] = scalarNotEqual,
      [ARITH_LT] = scalarLess,       [ARITH_LE] = scalarAtMost,
      [ARITH_GT] = scalarGreater,    [ARITH_GE] = scalarAtLeast,
      [ARITH_AND] = scalarAnd,       [ARITH_OR] = scalarOr};
  if (BINARY[kind]) return BINARY[kind](b, x, y);
  return kind == ARITH_NOT ? scalarNot(b, x) : kind == ARITH_NEG ? scalarNegate(b, x) : x;
}

static void checkReals(Builder *b, ArithKind kind, Scalar x, Scalar y) {
  double divisor;
  if (kind == ARITH_INT) {
    Scalar above = scalarAtLeast(b, x, scalarLiteral(b, FUSE_F64, -INTEGER_END));
    requireFit(b, scalarAnd(b, above, scalarLess(b, x, scalarLiteral(b, FUSE_F64, INTEGER_END))));
  }
  bool divides = kind == ARITH_TRUEDIV || kind == ARITH_FLOORDIV || kind == ARITH_MOD;
  if (divides && !(scalarConstant(y, &divisor) && divisor != 0))
    buildAssert(b, scalarNotEqual(b, y, scalarLiteral(b, FUSE_F64, 0)).value, FUSE_ERROR_ZERO_DIVISION,
                "fuse.arith: division by zero");
}

Scalar computeArith(Builder *b, ArithKind kind, Scalar x, Scalar y) {
  DType common = arithOperandType(kind, 2, (ValueType[]){{.dtype = x.type}, {.dtype = y.type}});
  if (kind >= ARITH_EQ && kind <= ARITH_GE && isFloat(common) && (x.type == FUSE_I64 || y.type == FUSE_I64)) {
    x = exactDifference(b, x, y);
    y = scalarLiteral(b, FUSE_F64, 0);
  }
  x = scalarCast(b, x, common);
  y = scalarCast(b, y, common);
  if (isFloat(common)) checkReals(b, kind, x, y);
  Scalar result = compute(b, kind, x, y);
  Scalar fits = common == FUSE_I64 ? hasNotWrapped(b, kind, x, y, result) : (Scalar){0};
  if (fits.value.ptr) requireFit(b, fits);
  return result;
}
