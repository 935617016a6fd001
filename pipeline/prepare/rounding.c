// Conversions that must round once, or in a given direction. LLVM ignores the direction, and reaches a 16-bit
// float through f32.
//
// A value that is first rounded to odd, with two bits to spare, then rounds as if it had been exact.
#include "pipeline/prepare/formulas.h"

/// The values of `roundingmode`.
enum { TO_NEAREST_EVEN, DOWNWARD, UPWARD, TOWARD_ZERO, TO_NEAREST_AWAY };

static MlirValue convert(Builder *b, const char *name, MlirValue x, MlirType element) {
  MlirType type = shapedLike(typeOf(x), element);
  return mlirTypeEqual(type, typeOf(x)) ? x : buildValue(b, name, type, VALUES(x));
}

/// Applies an integer op to the bits of `x` and to 1 where `condition` holds, or else 0.
static MlirValue changeBits(Builder *b, const char *name, MlirValue x, MlirValue condition) {
  MlirType whole = integerType(b, typeBits(typeOf(x)));
  MlirValue bits = convert(b, "arith.bitcast", x, whole);
  bits = buildBinary(b, name, bits, convert(b, "arith.extui", condition, whole));
  return convert(b, "arith.bitcast", bits, elementOf(typeOf(x)));
}

static MlirValue magnitudeAs(Builder *b, MlirValue x, MlirType type) {
  return buildUnary(b, "math.absf", convert(b, "arith.extf", x, elementOf(type)));
}

/// `isAbove` says that `rounded` is further from zero than the exact value.
static MlirValue toOdd(Builder *b, MlirValue rounded, MlirValue isAbove, MlirValue isInexact) {
  return changeBits(b, "arith.ori", changeBits(b, "arith.subi", rounded, isAbove), isInexact);
}

static MlirValue toNearest(Builder *b, MlirValue x, MlirType element) {
  if (typeBits(typeOf(x)) > 32 && typeBits(element) < 32) {
    MlirValue rounded = convert(b, "arith.truncf", x, mlirF32TypeGet(b->context));
    MlirValue size = buildUnary(b, "math.absf", x), back = magnitudeAs(b, rounded, typeOf(x));
    MlirValue isAbove = compareFloats(b, FLOAT_OGT, back, size);
    x = toOdd(b, rounded, isAbove, compareFloats(b, FLOAT_ONE, back, size));
  }
  return convert(b, "arith.truncf", x, element);
}

static MlirValue inDirection(Builder *b, MlirValue x, MlirType element, int64_t mode) {
  MlirValue nearest = toNearest(b, x, element);
  if (mode == TO_NEAREST_EVEN) return nearest;
  MlirValue size = buildUnary(b, "math.absf", x), back = magnitudeAs(b, nearest, typeOf(x));
  MlirValue isAbove = compareFloats(b, FLOAT_OGT, back, size),
            isBelow = compareFloats(b, FLOAT_OLT, back, size);
  MlirValue outer = changeBits(b, "arith.addi", nearest, isBelow);
  if (mode == TO_NEAREST_AWAY) {
    MlirValue beyond = buildBinary(b, "arith.subf", magnitudeAs(b, outer, typeOf(x)), size);
    return buildSelect(b, compareFloats(b, FLOAT_OEQ, beyond, buildBinary(b, "arith.subf", size, back)),
                       outer, nearest);
  }
  MlirValue inner = changeBits(b, "arith.subi", nearest, isAbove);
  if (mode == TOWARD_ZERO) return inner;
  MlirValue goesOut = compareFloats(b, mode == UPWARD ? FLOAT_OGT : FLOAT_OLT, x, buildZero(b, typeOf(x)));
  return buildSelect(b, goesOut, outer, inner);
}

/// An f64 that is the integer, or else that rounded to odd.
static MlirValue nearlyExact(Builder *b, const char *name, MlirValue x, bool isSigned) {
  enum { DROPPED = 0x7FF };
  MlirType type = typeOf(x);
  if (typeBits(type) == 64) {
    MlirValue dropped = buildInteger(b, type, DROPPED), limit = buildInteger(b, type, INT64_C(1) << 53);
    MlirValue carry = buildBinary(b, "arith.addi", buildBinary(b, "arith.andi", x, dropped), dropped);
    MlirValue odd = buildBinary(b, "arith.ori", x, carry);
    odd = buildBinary(b, "arith.andi", odd, buildInteger(b, type, ~DROPPED));
    x = buildSelect(b, compareIntegers(b, INT_ULT, isSigned ? buildUnary(b, "math.absi", x) : x, limit), x,
                    odd);
  }
  return convert(b, name, x, mlirF64TypeGet(b->context));
}

/// The product is exact in f64, and the error of the sum is found as Knuth does.
static MlirValue narrowFma(Builder *b, MlirOperation op) {
  MlirValue x[3];
  for (int i = 0; i < 3; i++) x[i] = convert(b, "arith.extf", operandAt(op, i), mlirF64TypeGet(b->context));
  MlirValue product = buildBinary(b, "arith.mulf", x[0], x[1]),
            sum = buildBinary(b, "arith.addf", product, x[2]);
  MlirValue added = buildBinary(b, "arith.subf", sum, product), zero = buildZero(b, typeOf(sum));
  MlirValue error = buildBinary(b, "arith.subf", product, buildBinary(b, "arith.subf", sum, added));
  error = buildBinary(b, "arith.addf", error, buildBinary(b, "arith.subf", x[2], added));
  MlirValue isAbove = compareFloats(b, FLOAT_OLT, buildBinary(b, "arith.mulf", error, sum), zero);
  return toOdd(b, sum, isAbove, compareFloats(b, FLOAT_ONE, error, zero));
}

MlirValue expandRounding(Builder *b, MlirOperation op) {
  MlirType element = elementOf(typeOf(resultAt(op, 0)));
  if (!mlirTypeIsAFloat(element) || !operandCount(op)) return (MlirValue){0};
  MlirValue x = operandAt(op, 0);
  if (opIs(op, "math.fma") && typeBits(element) == 16) return toNearest(b, narrowFma(b, op), element);
  bool isSigned = opIs(op, "arith.sitofp");
  // An integer that f32 would round is beyond the range of f16.
  if ((isSigned || opIs(op, "arith.uitofp")) && mlirTypeIsABF16(element) && typeBits(typeOf(x)) > 24)
    return toNearest(b, nearlyExact(b, opName(op), x, isSigned), element);
  MlirAttribute mode = attributeOf(op, "roundingmode");
  if (opIs(op, "arith.truncf") && (mode.ptr || (typeBits(typeOf(x)) > 32 && typeBits(element) < 32)))
    return inDirection(b, x, element, integerOf(mode));
  return (MlirValue){0};
}
