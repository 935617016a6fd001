// Exponentials, logarithms and powers.
#include "pipeline/emit/functions.h"

#include <math.h>

/// ln(2) in two parts; the first has few enough bits that its product with an exponent is exact.
static const double LN2_HIGH = 0x1.62e4p-1, LN2_LOW = M_LN2 - 0x1.62e4p-1;
/// exp(r) for |r| <= ln(2)/2.
static const Polynomial EXP = {7, {1, 1, 0.49999994, 0.166665211, 0.041668389, 0.00836873613, 0.00138145604}};

/// (exp(r) - 1 - r) / r^2 in the same range.
static const Polynomial EXPM1 = {5, {0.49999997, 0.166665435, 0.0416672006, 0.008366514, 0.00138825201}};

/// (log(1 + f) - f) / f^2 for 1 + f between sqrt(1/2) and sqrt(2).
static const Polynomial LOG = {8,
                               {-0.499999911, 0.333339512, -0.250017554, 0.199620679, -0.165704936,
                                0.149179995, -0.143076539, 0.0873493776}};
/// The same between 3/4 and 3/2.
static const Polynomial WIDER_LOG = {9,
                                     {-0.5, 0.333334535, -0.250000536, 0.199906066, -0.16647768, 0.144820675,
                                      -0.13162224, 0.104482777, -0.0449090898}};
/// log(1 + f) / f in the first range, to 33 bits.
static const Polynomial PRECISE_LOG = {12,
                                       {1.00000000001822, -0.500000003482662, 0.333333323521499,
                                        -0.249999309749683, 0.200000445215229, -0.16670546585177,
                                        0.142875401541184, -0.124109139914655, 0.109959332629781,
                                        -0.108575117158459, 0.108454034037593, -0.0615222538646202}};

/// Past these, exp is 0 and infinite.
static const double UNDERFLOW = -104, OVERFLOW = 89;
enum { MANTISSA_BITS = 23, TWO_BIASES = 2 * 127 };
/// Here, both factors of the power of two are 0.
static const double VANISHING = -TWO_BIASES * M_LN2;

/// x * 2^n, where `biased` is the integer n plus ROUNDER and TWO_BIASES. Two factors reach denormals and
/// infinity.
static MlirValue scale(Emitter *e, Builder *b, MlirValue x, MlirValue n, MlirValue biased) {
  if (isForAvx512(e, x)) return scaleByPowerOfTwo(e, b, x, n);
  MlirValue bits = bitsOfFloat(b, biased);
  MlirType whole = typeOf(bits);
  MlirValue half = buildBinary(b, "arith.shrsi", bits, buildInteger(b, whole, 1));
  MlirValue parts[] = {half, buildBinary(b, "arith.subi", bits, half)};
  for (int i = 0; i < 2; i++) {
    MlirValue exponent = buildBinary(b, "arith.shli", parts[i], buildInteger(b, whole, MANTISSA_BITS));
    x = buildBinary(b, "arith.mulf", x, buildValue(b, "arith.bitcast", typeOf(x), VALUES(exponent)));
  }
  return x;
}

/// An argument of exp as n * log(2) + rest.
typedef struct {
  MlirValue n, biased, rest;
} Exponent;

static Exponent nearestPower(Builder *b, MlirValue x, double factor, int bias) {
  MlirValue rounder = real(b, x, ROUNDER + bias), biased = multiplyAdd(b, x, real(b, x, factor), rounder);
  return (Exponent){buildBinary(b, "arith.subf", biased, rounder), biased, {0}};
}

static Exponent splitExponent(Builder *b, MlirValue x, int bias) {
  Exponent split = nearestPower(b, x, M_LOG2E, bias);
  split.rest =
      multiplyAdd(b, split.n, real(b, x, -LN2_LOW), multiplyAdd(b, split.n, real(b, x, -LN2_HIGH), x));
  return split;
}

static MlirValue joinExponent(Emitter *e, Builder *b, Exponent split) {
  return scale(e, b, evaluatePolynomial(b, &EXP, split.rest), split.n, split.biased);
}

/// Lanes that underflow compute exp(0) instead: denormals on the way are many times slower.
static MlirValue keepInRange(Builder *b, MlirValue x, double unit, MlirValue *alive) {
  *alive = compareFloats(b, FLOAT_UGE, x, real(b, x, UNDERFLOW * unit));
  return buildSelect(b, *alive, atMost(b, x, OVERFLOW * unit), real(b, x, 0));
}

static MlirValue clampedFrom(Builder *b, MlirValue x, double low) {
  return atMost(b, atLeast(b, x, low), OVERFLOW);
}

MlirValue emitExp(Emitter *e, Builder *b, MlirValue x) {
  // Masked scores then give 0 with no denormal on the way.
  if (!isForAvx512(e, x))
    return joinExponent(e, b, splitExponent(b, clampedFrom(b, x, VANISHING), TWO_BIASES));
  MlirValue alive, value = joinExponent(e, b, splitExponent(b, keepInRange(b, x, 1, &alive), TWO_BIASES));
  return buildSelect(b, alive, value, real(b, x, 0));
}

/// Twice the polynomial, times half the power. That half is finite at the top, and its bits are all 0 at the
/// bottom.
MlirValue emitNormalExp(Builder *b, MlirValue x, ExpKind kind) {
  enum { BIAS = TWO_BIASES / 2 - 1, LEAST_RAISED = -110 };
  bool isRaised = kind == EXP_OF_RAISED_WEIGHT;
  x = atLeast(b, x, isRaised ? LEAST_RAISED : -BIAS * M_LN2);
  if (kind == EXP_FLUSHED) x = atMost(b, x, OVERFLOW);
  Exponent split = splitExponent(b, x, BIAS + (isRaised ? RAISED_BITS : 0));
  Polynomial twice = EXP;
  for (int i = 0; i < twice.count; i++) twice.coefficients[i] *= 2;
  MlirValue bits = bitsOfFloat(b, split.biased), near = evaluatePolynomial(b, &twice, split.rest);
  bits = buildBinary(b, "arith.shli", bits, buildInteger(b, typeOf(bits), MANTISSA_BITS));
  return buildBinary(b, "arith.mulf", near, buildValue(b, "arith.bitcast", typeOf(x), VALUES(bits)));
}

MlirValue emitExp2(Emitter *e, Builder *b, MlirValue x) {
  MlirValue alive;
  x = keepInRange(b, x, M_LOG2E, &alive);
  Exponent split = nearestPower(b, x, 1, TWO_BIASES);
  split.rest = buildBinary(b, "arith.mulf", buildBinary(b, "arith.subf", x, split.n), real(b, x, M_LN2));
  return buildSelect(b, alive, joinExponent(e, b, split), real(b, x, 0));
}

/// 2^n * (exp(rest) - 1) + (2^n - 1), at half its size, where 2^n cannot overflow.
MlirValue emitExpm1(Emitter *e, Builder *b, MlirValue x) {
  static const double SATURATION = -18, TINY = 0x1p-25;
  MlirValue half = real(b, x, 0.5);
  Exponent split = splitExponent(b, clampedFrom(b, x, SATURATION), TWO_BIASES);
  MlirValue square = buildBinary(b, "arith.mulf", split.rest, split.rest);
  MlirValue small = multiplyAdd(b, square, evaluatePolynomial(b, &EXPM1, split.rest), split.rest);
  MlirValue power = scale(e, b, half, split.n, split.biased);
  MlirValue value = multiplyAdd(b, power, small, buildBinary(b, "arith.subf", power, half));
  MlirValue isTiny = compareFloats(b, FLOAT_OLT, buildUnary(b, "math.absf", x), real(b, x, TINY));
  return buildSelect(b, isTiny, x, buildBinary(b, "arith.addf", value, value));
}

/// An argument of log as (1 + f) * 2^n.
typedef struct {
  MlirValue f, n;
} Mantissa;

/// For a positive, normal number. 1 + f is between sqrt(1/2) and sqrt(2).
static Mantissa splitNormal(Builder *b, MlirValue x) {
  enum { SQRT_HALF = 0x3F3504F3 };
  MlirValue bits = bitsOfFloat(b, x), shift = buildInteger(b, typeOf(bits), MANTISSA_BITS);
  MlirValue exponent = buildBinary(
      b, "arith.shrsi", buildBinary(b, "arith.subi", bits, buildInteger(b, typeOf(bits), SQRT_HALF)), shift);
  bits = buildBinary(b, "arith.subi", bits, buildBinary(b, "arith.shli", exponent, shift));
  MlirValue f =
      buildBinary(b, "arith.subf", buildValue(b, "arith.bitcast", typeOf(x), VALUES(bits)), real(b, x, 1));
  return (Mantissa){f, buildValue(b, "arith.sitofp", typeOf(x), VALUES(exponent))};
}

/// For any number: `n` is infinite or NaN where the logarithm is.
static Mantissa splitMantissa(Builder *b, MlirValue x) {
  MlirValue zero = real(b, x, 0), isDenormal = compareFloats(b, FLOAT_OLT, x, real(b, x, 0x1p-126));
  Mantissa split =
      splitNormal(b, buildSelect(b, isDenormal, buildBinary(b, "arith.mulf", x, real(b, x, 0x1p23)), x));
  MlirValue n =
      buildSelect(b, isDenormal, buildBinary(b, "arith.subf", split.n, real(b, x, MANTISSA_BITS)), split.n);
  n = buildSelect(b, compareFloats(b, FLOAT_UGE, x, real(b, x, INFINITY)), x, n);
  n = buildSelect(b, compareFloats(b, FLOAT_OEQ, x, zero), real(b, x, -INFINITY), n);
  split.n = buildSelect(b, compareFloats(b, FLOAT_OLT, x, zero), real(b, x, NAN), n);
  return split;
}

/// The same with 1 + f between 3/4 and 3/2.
static Mantissa splitWithAvx512(Emitter *e, Builder *b, MlirValue x) {
  MlirValue n, mantissa = splitFloat(e, b, x, &n);
  return (Mantissa){buildBinary(b, "arith.subf", mantissa, real(b, x, 1)), n};
}

/// Splits `x`, and gives log(1 + f) - f as a product.
static Mantissa beginLog(Emitter *e, Builder *b, MlirValue x, MlirValue *square, MlirValue *factor) {
  Mantissa split = isForAvx512(e, x) ? splitWithAvx512(e, b, x) : splitMantissa(b, x);
  *square = buildBinary(b, "arith.mulf", split.f, split.f);
  *factor = evaluatePolynomial(b, isForAvx512(e, x) ? &WIDER_LOG : &LOG, split.f);
  return split;
}

static MlirValue correctedLog(Emitter *e, Builder *b, MlirValue x, MlirValue correction) {
  MlirValue square, factor;
  Mantissa split = beginLog(e, b, x, &square, &factor);
  MlirValue small = multiplyAdd(b, square, factor, multiplyAdd(b, split.n, real(b, x, LN2_LOW), correction));
  return multiplyAdd(b, split.n, real(b, x, LN2_HIGH), buildBinary(b, "arith.addf", small, split.f));
}

MlirValue emitLog(Emitter *e, Builder *b, MlirValue x) { return correctedLog(e, b, x, real(b, x, 0)); }

/// Exact for powers of two.
MlirValue emitLog2(Emitter *e, Builder *b, MlirValue x) {
  MlirValue square, factor;
  Mantissa split = beginLog(e, b, x, &square, &factor);
  return multiplyAdd(b, multiplyAdd(b, square, factor, split.f), real(b, x, M_LOG2E), split.n);
}

/// What rounding took from 1 + x comes back through the derivative.
MlirValue emitLog1p(Emitter *e, Builder *b, MlirValue x) {
  MlirValue one = real(b, x, 1), sum = buildBinary(b, "arith.addf", x, one);
  MlirValue lost = buildBinary(b, "arith.subf", x, buildBinary(b, "arith.subf", sum, one));
  MlirValue correction = buildBinary(b, "arith.divf", lost, sum);
  correction = buildSelect(b, compareFloats(b, FLOAT_OLT, correction, one), correction, one);
  return buildBinary(b, "math.copysign", correctedLog(e, b, sum, correction), x);
}

/// 2^(y * log2(x)), with the exponent in f64. Negative, denormal and infinite operands are left to the
/// library.
MlirValue emitPow(Emitter *e, Builder *b, Term term, const MlirValue *operands) {
  MlirValue x = operands[0], y = operands[1], zero = real(b, x, 0), infinity = real(b, x, INFINITY);
  MlirType wide = shapedLike(typeOf(x), mlirF64TypeGet(b->context));
  Mantissa mantissa = splitNormal(b, x);
  MlirValue f = buildValue(b, "arith.extf", wide, VALUES(mantissa.f));
  MlirValue exponent = multiplyAdd(b, buildBinary(b, "arith.mulf", f, real(b, f, M_LOG2E)),
                                   evaluatePolynomial(b, &PRECISE_LOG, f),
                                   buildValue(b, "arith.extf", wide, VALUES(mantissa.n)));
  exponent = buildBinary(b, "arith.mulf", exponent, buildValue(b, "arith.extf", wide, VALUES(y)));
  MlirValue alive, rough = buildValue(b, "arith.truncf", typeOf(x), VALUES(exponent));
  Exponent split = nearestPower(b, keepInRange(b, rough, M_LOG2E, &alive), 1, TWO_BIASES);
  MlirValue rest = buildBinary(b, "arith.subf", exponent, buildValue(b, "arith.extf", wide, VALUES(split.n)));
  rest =
      buildValue(b, "arith.truncf", typeOf(x), VALUES(buildBinary(b, "arith.mulf", rest, real(b, f, M_LN2))));
  split.rest = buildSelect(b, alive, atMost(b, rest, 1), zero);
  MlirValue isNormal = buildBinary(b, "arith.andi", compareFloats(b, FLOAT_OGE, x, real(b, x, 0x1p-126)),
                                   compareFloats(b, FLOAT_OLT, x, infinity));
  MlirValue value =
      buildSelect(b, buildBinary(b, "arith.andi", alive, isNormal), joinExponent(e, b, split), zero);
  MlirValue bits = bitsOfFloat(b, x),
            isZero = compareIntegers(b, INT_EQ, bits, buildInteger(b, typeOf(bits), 0));
  MlirValue isUsual = buildBinary(b, "arith.ori", isNormal,
                                  buildBinary(b, "arith.andi", isZero, compareFloats(b, FLOAT_OGT, y, zero)));
  isUsual = buildBinary(b, "arith.andi", isUsual,
                        compareFloats(b, FLOAT_OLT, buildUnary(b, "math.absf", y), infinity));
  return unlessRare(e, b, term, operands,
                    buildBinary(b, "arith.xori", isUsual, buildInteger(b, typeOf(isUsual), 1)), value);
}
