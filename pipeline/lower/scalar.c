#include "pipeline/lower/scalar.h"

#include <math.h>

Scalar scalarInteger(Builder *b, DType type, int64_t value) {
  if (isFloat(type)) return scalarLiteral(b, type, (double)value);
  return (Scalar){buildInteger(b, dtypeStorage(b->context, type), type == FUSE_BOOL ? value != 0 : value),
                  type};
}

Scalar scalarLiteral(Builder *b, DType type, double value) {
  if (!isFloat(type)) return scalarInteger(b, type, (int64_t)value);
  return (Scalar){buildReal(b, dtypeStorage(b->context, type), value), type};
}

static int64_t integerValue(Scalar x) {
  int64_t value = integerOf(constantOf(x.value));
  return x.type == FUSE_U8 ? value & 0xFF : value;
}

bool scalarConstant(Scalar x, double *value) {
  MlirAttribute constant = constantOf(x.value);
  if (constant.ptr)
    *value = isFloat(x.type) ? mlirFloatAttrGetValueDouble(constant) : (double)integerValue(x);
  return constant.ptr;
}

static Scalar convert(Builder *b, const char *name, Scalar x, DType type) {
  return (Scalar){buildValue(b, name, dtypeStorage(b->context, type), VALUES(x.value)), type};
}

Scalar scalarCast(Builder *b, Scalar x, DType type) {
  double real;
  if (x.type == type) return x;
  // PyTorch reaches and leaves 16-bit floats through f32, rounding twice.
  if ((isNarrowFloat(type) && x.type != FUSE_F32) || (isNarrowFloat(x.type) && type != FUSE_F32))
    return scalarCast(b, scalarCast(b, x, FUSE_F32), type);
  if (scalarConstant(x, &real) && (!isFloat(x.type) || isFloat(type))) {
    return isFloat(x.type) ? scalarLiteral(b, type, real) : scalarInteger(b, type, integerValue(x));
  }
  if (type == FUSE_BOOL) return scalarNotEqual(b, x, scalarLiteral(b, x.type, 0));
  bool widens = dtypeBytes(type) > dtypeBytes(x.type) || x.type == FUSE_BOOL;
  if (isFloat(x.type) && isFloat(type)) return convert(b, widens ? "arith.extf" : "arith.truncf", x, type);
  if (isFloat(type)) return convert(b, isUnsigned(x.type) ? "arith.uitofp" : "arith.sitofp", x, type);
  if (isFloat(x.type)) // Narrow integers wrap, as they do when C converts through an int.
    return scalarCast(b, convert(b, "arith.fptosi", x, type == FUSE_I64 ? FUSE_I64 : FUSE_I32), type);
  if (widens) return convert(b, isUnsigned(x.type) ? "arith.extui" : "arith.extsi", x, type);
  return dtypeBytes(type) == dtypeBytes(x.type) ? (Scalar){x.value, type}
                                                : convert(b, "arith.trunci", x, type);
}

static Scalar binary(Builder *b, const char *name, Scalar x, Scalar y) {
  return (Scalar){buildBinary(b, name, x.value, y.value), x.type};
}

Scalar scalarAdd(Builder *b, Scalar x, Scalar y) {
  return binary(b, isFloat(x.type) ? "arith.addf" : x.type == FUSE_BOOL ? "arith.ori" : "arith.addi", x, y);
}

Scalar scalarSubtract(Builder *b, Scalar x, Scalar y) {
  return binary(b, isFloat(x.type) ? "arith.subf" : "arith.subi", x, y);
}

Scalar scalarMultiply(Builder *b, Scalar x, Scalar y) {
  return binary(b, isFloat(x.type) ? "arith.mulf" : x.type == FUSE_BOOL ? "arith.andi" : "arith.muli", x, y);
}

Scalar scalarDivide(Builder *b, Scalar x, Scalar y) { return binary(b, "arith.divf", x, y); }
Scalar scalarAnd(Builder *b, Scalar x, Scalar y) { return binary(b, "arith.andi", x, y); }
Scalar scalarOr(Builder *b, Scalar x, Scalar y) { return binary(b, "arith.ori", x, y); }
Scalar scalarXor(Builder *b, Scalar x, Scalar y) { return binary(b, "arith.xori", x, y); }
Scalar scalarNot(Builder *b, Scalar x) { return scalarXor(b, x, scalarInteger(b, x.type, -1)); }

Scalar scalarMath(Builder *b, const char *name, Scalar x) {
  return isFloat(x.type) ? (Scalar){buildUnary(b, name, x.value), x.type} : x;
}

Scalar scalarMath2(Builder *b, const char *name, Scalar x, Scalar y) { return binary(b, name, x, y); }

Scalar scalarNegate(Builder *b, Scalar x) {
  return isFloat(x.type) ? scalarMath(b, "arith.negf", x) : scalarSubtract(b, scalarInteger(b, x.type, 0), x);
}

Scalar scalarAbsolute(Builder *b, Scalar x) {
  if (isFloat(x.type)) return scalarMath(b, "math.absf", x);
  return isUnsigned(x.type) ? x : scalarMaximum(b, x, scalarNegate(b, x));
}

static Scalar compare(Builder *b, FloatPredicate real, IntPredicate whole, Scalar x, Scalar y) {
  if (isFloat(x.type)) return (Scalar){compareFloats(b, real, x.value, y.value), FUSE_BOOL};
  if (isUnsigned(x.type) && whole >= INT_SLT) whole = (IntPredicate)(whole + INT_ULT - INT_SLT);
  return (Scalar){compareIntegers(b, whole, x.value, y.value), FUSE_BOOL};
}

Scalar scalarEqual(Builder *b, Scalar x, Scalar y) { return compare(b, FLOAT_OEQ, INT_EQ, x, y); }
Scalar scalarNotEqual(Builder *b, Scalar x, Scalar y) { return compare(b, FLOAT_UNE, INT_NE, x, y); }
Scalar scalarLess(Builder *b, Scalar x, Scalar y) { return compare(b, FLOAT_OLT, INT_SLT, x, y); }
Scalar scalarAtMost(Builder *b, Scalar x, Scalar y) { return compare(b, FLOAT_OLE, INT_SLE, x, y); }
Scalar scalarGreater(Builder *b, Scalar x, Scalar y) { return compare(b, FLOAT_OGT, INT_SGT, x, y); }
Scalar scalarAtLeast(Builder *b, Scalar x, Scalar y) { return compare(b, FLOAT_OGE, INT_SGE, x, y); }

Scalar scalarIsInfinite(Builder *b, Scalar x) {
  if (!isFloat(x.type)) return scalarInteger(b, FUSE_BOOL, 0);
  Scalar magnitude = scalarAbsolute(b, x);
  return scalarEqual(b, magnitude, scalarLiteral(b, x.type, INFINITY));
}

Scalar scalarWhere(Builder *b, Scalar condition, Scalar x, Scalar y) {
  return (Scalar){buildSelect(b, condition.value, x.value, y.value), x.type};
}

/// `y` where it beats `x` or is NaN. A compare and a select are one instruction where `arith.maximumf`
/// is several, and they keep the first of two zeros, as PyTorch's clamp does.
static Scalar pickFloat(Builder *b, Scalar beats, Scalar x, Scalar y) {
  double bound;
  Scalar picked = scalarWhere(b, beats, y, x);
  if (scalarConstant(y, &bound) && !isnan(bound)) return picked;
  return scalarWhere(b, scalarNotEqual(b, y, y), y, picked);
}

Scalar scalarMaximum(Builder *b, Scalar x, Scalar y) {
  if (isFloat(x.type)) return pickFloat(b, scalarLess(b, x, y), x, y);
  return binary(b, isUnsigned(x.type) ? "arith.maxui" : "arith.maxsi", x, y);
}

Scalar scalarMinimum(Builder *b, Scalar x, Scalar y) {
  if (isFloat(x.type)) return pickFloat(b, scalarGreater(b, x, y), x, y);
  return binary(b, isUnsigned(x.type) ? "arith.minui" : "arith.minsi", x, y);
}

/// A count that is negative or as large as the width shifts all bits out.
static Scalar shift(Builder *b, const char *name, bool keepsSign, Scalar x, Scalar count) {
  Scalar most = scalarInteger(b, x.type, x.type == FUSE_BOOL ? 0 : 8 * dtypeBytes(x.type) - 1);
  Scalar shifted = binary(b, name, x, binary(b, "arith.minui", count, most));
  if (keepsSign) return shifted;
  Scalar inRange = {compareIntegers(b, INT_ULE, count.value, most.value), FUSE_BOOL};
  return scalarWhere(b, inRange, shifted, scalarInteger(b, x.type, 0));
}

Scalar scalarShiftLeft(Builder *b, Scalar x, Scalar y) { return shift(b, "arith.shli", false, x, y); }

Scalar scalarShiftRight(Builder *b, Scalar x, Scalar y) {
  return isUnsigned(x.type) ? shift(b, "arith.shrui", false, x, y) : shift(b, "arith.shrsi", true, x, y);
}
