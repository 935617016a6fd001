// Rounded quotients, remainders and powers of one element.
#include "pipeline/lower/scalar.h"

typedef struct {
  Scalar quotient, remainder;
} Division;

/// C's division, but a zero divisor is an error, and the least integer over -1 wraps.
static Division divideIntegers(Builder *b, Scalar x, Scalar y) {
  double known;
  bool safe = scalarConstant(y, &known) && known != 0 && known != -1;
  Scalar divisor = y, negates = {0};
  if (!safe) {
    Scalar nonzero = scalarNotEqual(b, y, scalarInteger(b, y.type, 0));
    buildAssert(b, nonzero.value, FUSE_ERROR_ZERO_DIVISION, "integer division by zero");
  }
  if (!safe && !isUnsigned(x.type)) {
    negates = scalarEqual(b, y, scalarInteger(b, y.type, -1));
    divisor = scalarWhere(b, negates, scalarInteger(b, y.type, 1), y);
  }
  Scalar quotient = scalarMath2(b, isUnsigned(x.type) ? "arith.divui" : "arith.divsi", x, divisor);
  if (negates.value.ptr) quotient = scalarWhere(b, negates, scalarNegate(b, x), quotient);
  return (Division){quotient, scalarSubtract(b, x, scalarMultiply(b, quotient, y))};
}

/// Whether a truncated quotient with this remainder lies above the floor.
static Scalar wasRoundedUp(Builder *b, Scalar remainder, Scalar divisor) {
  Scalar zero = scalarLiteral(b, divisor.type, 0);
  Scalar negative = scalarLess(b, remainder, zero);
  Scalar signsDiffer = scalarXor(b, negative, scalarLess(b, divisor, zero));
  return scalarAnd(b, signsDiffer, scalarNotEqual(b, remainder, zero));
}

Scalar scalarTruncDivide(Builder *b, Scalar x, Scalar y, DType stored) {
  if (!isFloat(x.type)) return divideIntegers(b, x, y).quotient;
  return scalarMath(b, "math.trunc", scalarCast(b, scalarCast(b, scalarDivide(b, x, y), stored), x.type));
}

Scalar scalarFmod(Builder *b, Scalar x, Scalar y) {
  return isFloat(x.type) ? scalarMath2(b, "arith.remf", x, y) : divideIntegers(b, x, y).remainder;
}

Scalar scalarRemainder(Builder *b, Scalar x, Scalar y) {
  Scalar remainder = scalarFmod(b, x, y);
  Scalar adjust = wasRoundedUp(b, remainder, y);
  return scalarWhere(b, adjust, scalarAdd(b, remainder, y), remainder);
}

static Scalar lessOneWhere(Builder *b, Scalar condition, Scalar x) {
  return scalarSubtract(b, x, scalarCast(b, condition, x.type));
}

/// Python's rule: the floor of the exact quotient, which `floor(x / y)` can miss by one.
static Scalar floorDivideFloats(Builder *b, Scalar x, Scalar y) {
  Scalar zero = scalarLiteral(b, x.type, 0);
  Scalar plain = scalarDivide(b, x, y);
  Scalar remainder = scalarFmod(b, x, y);
  Scalar nearlyWhole = scalarDivide(b, scalarSubtract(b, x, remainder), y);
  nearlyWhole = lessOneWhere(b, wasRoundedUp(b, remainder, y), nearlyWhole);
  Scalar whole = scalarMath(b, "math.floor", nearlyWhole);
  Scalar fraction = scalarSubtract(b, nearlyWhole, whole);
  Scalar roundsUp = scalarGreater(b, fraction, scalarLiteral(b, x.type, 0.5));
  whole = scalarAdd(b, whole, scalarCast(b, roundsUp, x.type));
  Scalar signedZero = scalarMath2(b, "math.copysign", zero, plain);
  whole = scalarWhere(b, scalarEqual(b, nearlyWhole, zero), signedZero, whole);
  return scalarWhere(b, scalarEqual(b, y, zero), plain, whole);
}

Scalar scalarFloorDivide(Builder *b, Scalar x, Scalar y) {
  if (isFloat(x.type)) return floorDivideFloats(b, x, y);
  Division division = divideIntegers(b, x, y);
  return lessOneWhere(b, wasRoundedUp(b, division.remainder, y), division.quotient);
}

/// Square and multiply. A negative exponent gives 0, unless the base is 1 or -1.
static Scalar integerPower(Builder *b, Scalar x, Scalar y) {
  double known;
  bool small = scalarConstant(y, &known) && known >= 0 && known <= INT32_MAX;
  Scalar one = scalarInteger(b, x.type, 1), zero = scalarInteger(b, x.type, 0), result = one, square = x;
  for (int bit = 0; small ? (int64_t)known >> bit != 0 : bit < 8 * dtypeBytes(x.type); bit++) {
    if (bit) square = scalarMultiply(b, square, square);
    if (small && !((int64_t)known >> bit & 1)) continue;
    Scalar product = scalarMultiply(b, result, square);
    if (!small) {
      Scalar set = scalarAnd(b, y, scalarInteger(b, x.type, (int64_t)(UINT64_C(1) << bit)));
      product = scalarWhere(b, scalarNotEqual(b, set, zero), product, result);
    }
    result = product;
  }
  if (small) return result;
  Scalar isUnit = scalarEqual(b, scalarAbsolute(b, x), one);
  return scalarWhere(b, scalarOr(b, isUnit, scalarAtLeast(b, y, zero)), result, zero);
}

Scalar scalarPower(Builder *b, Scalar x, Scalar y, DType stored) {
  double exponent;
  if (!isFloat(x.type)) return integerPower(b, x, y);
  if (!scalarConstant(y, &exponent)) return scalarMath2(b, "math.powf", x, y);
  // These are the exponents for which PyTorch does not call pow.
  Scalar power;
  if (exponent == 0) return scalarLiteral(b, x.type, 1);
  if (exponent == 1 || exponent == -1) power = x;
  else if ((exponent == 0.5 || exponent == -0.5) && stored != FUSE_F16) power = scalarMath(b, "math.sqrt", x);
  else if (exponent == 2 || exponent == -2) power = scalarMultiply(b, x, x);
  else if (exponent == 3) power = scalarMultiply(b, scalarMultiply(b, x, x), x);
  else return scalarMath2(b, "math.powf", x, y);
  return exponent > 0 ? power : scalarDivide(b, scalarLiteral(b, x.type, 1), power);
}
