// Elementary functions. Those that models spend time in are inlined for f32; the others are calls,
// to Sleef for vectors and to libm for scalars.
//
// The polynomials are minimax fits for relative error. docs/numerics.md has the measured bounds.
#include "pipeline/emit/emit.h"
#include "pipeline/linalg/scalar_ops.h"

#include <math.h>

/// Coefficients from the constant term up.
typedef struct {
  int count;
  double coefficients[8];
} Polynomial;

/// f(x) = x * top(x*x) / bottom(x*x) below `saturation`, and 1 from there on.
typedef struct {
  Polynomial top, bottom;
  double saturation;
} OddRational;

static const OddRational ERF = {
    {7,
     {1.12837911, 0.200365052, 0.0506312028, 0.00371917943, 0.000142171368, -1.95659118e-06, 1.98695247e-08}},
    {5, {1, 0.510900557, 0.115179949, 0.0143900216, 0.000959967787}},
    3.925};
static const OddRational TANH = {{5, {1, 0.133797184, 0.00349403592, 2.05835022e-05, 1.33190969e-08}},
                                 {5, {1, 0.467130333, 0.0258710776, 0.000328309485, 7.76203024e-07}},
                                 9.02};
/// ln(2) in two parts; the first has few enough bits that its product with an exponent is exact.
static const double LN2_HIGH = 0x1.62e4p-1, LN2_LOW = M_LN2 - 0x1.62e4p-1;
/// exp(r) for |r| <= ln(2)/2.
static const Polynomial EXP = {7, {1, 1, 0.49999994, 0.166665211, 0.041668389, 0.00836873613, 0.00138145604}};

/// (log(1 + f) - f) / f^2 for 1 + f between sqrt(1/2) and sqrt(2).
static const Polynomial LOG = {8,
                               {-0.499999911, 0.333339512, -0.250017554, 0.199620679, -0.165704936,
                                0.149179995, -0.143076539, 0.0873493776}};

/// (sin(r) - r) / r^3, in r^2, for |r| <= pi/2.
static const Polynomial SINE = {4, {-0.166666597, 0.00833306368, -0.000198094232, 2.60536058e-06}};
/// Adding this leaves a small float's nearest integer in the low bits.
static const double ROUNDER = 0x1.8p23;

static MlirValue real(Builder *b, MlirValue like, double value) { return buildReal(b, typeOf(like), value); }

static MlirValue evaluate(Builder *b, const Polynomial *polynomial, MlirValue x) {
  MlirValue sum = real(b, x, polynomial->coefficients[polynomial->count - 1]);
  for (int i = polynomial->count - 2; i >= 0; i--)
    sum = multiplyAdd(b, sum, x, real(b, x, polynomial->coefficients[i]));
  return sum;
}

/// Keeps NaN.
static MlirValue atMost(Builder *b, MlirValue x, double limit) {
  MlirValue bound = real(b, x, limit);
  return buildSelect(b, compareFloats(b, FLOAT_OLT, bound, x), bound, x);
}

static MlirValue saturatingOdd(Builder *b, const OddRational *function, MlirValue x) {
  MlirValue magnitude = buildUnary(b, "math.absf", x), square = buildBinary(b, "arith.mulf", x, x);
  MlirValue top = buildBinary(b, "arith.mulf", magnitude, evaluate(b, &function->top, square));
  MlirValue value = atMost(b, buildBinary(b, "arith.divf", top, evaluate(b, &function->bottom, square)), 1);
  MlirValue saturated = compareFloats(b, FLOAT_OGE, magnitude, real(b, x, function->saturation));
  return buildBinary(b, "math.copysign", buildSelect(b, saturated, real(b, x, 1), value), x);
}

/// Calls a function of registers on each register's worth of the operands.
static MlirValue callByRegister(Emitter *e, Builder *b, const char *name, int lanes, Values operands,
                                Values trailing) {
  int width = widthOf(operands.items[0]);
  MlirValue arguments[8] = {0}, halves[2];
  if (width == lanes) {
    for (int i = 0; i < operands.count + trailing.count; i++)
      arguments[i] = i < operands.count ? operands.items[i] : trailing.items[i - operands.count];
    return callExternal(b, e->externals, name, typeOf(arguments[0]),
                        (Values){operands.count + trailing.count, arguments});
  }
  for (int half = 0; half < 2; half++) {
    for (int i = 0; i < operands.count; i++)
      arguments[i] = pickLanes(b, operands.items[i], operands.items[i], width / 2, half * width / 2, 1);
    halves[half] = callByRegister(e, b, name, lanes, (Values){operands.count, arguments}, trailing);
  }
  return pickLanes(b, halves[0], halves[1], width, 0, 1);
}

/// x * 2^n, where `biased` holds the integer n in its low bits. Two factors reach denormals and infinity.
static MlirValue scaleByHalves(Builder *b, MlirValue x, MlirValue biased) {
  MlirType whole = shapedLike(typeOf(x), integerType(b, 32));
  MlirValue bits = buildValue(b, "arith.bitcast", whole, VALUES(biased));
  MlirValue half = buildBinary(b, "arith.shrsi", bits, buildInteger(b, whole, 1));
  MlirValue parts[] = {half, buildBinary(b, "arith.subi", bits, half)};
  for (int i = 0; i < 2; i++) {
    MlirValue exponent = buildBinary(b, "arith.shli", parts[i], buildInteger(b, whole, 23));
    exponent = buildBinary(b, "arith.addi", exponent, buildInteger(b, whole, 127 << 23));
    x = buildBinary(b, "arith.mulf", x, buildValue(b, "arith.bitcast", typeOf(x), VALUES(exponent)));
  }
  return x;
}

static MlirValue exponential(Emitter *e, Builder *b, MlirValue x) {
  static const double UNDERFLOW = -104, OVERFLOW = 89;
  enum { CURRENT_ROUNDING = 4 };
  // Lanes that underflow compute exp(0) instead: denormals on the way are many times slower.
  MlirValue zero = real(b, x, 0), alive = compareFloats(b, FLOAT_UGE, x, real(b, x, UNDERFLOW));
  x = buildSelect(b, alive, atMost(b, x, OVERFLOW), zero);
  MlirValue rounder = real(b, x, ROUNDER), biased = multiplyAdd(b, x, real(b, x, M_LOG2E), rounder);
  MlirValue n = buildBinary(b, "arith.subf", biased, rounder);
  MlirValue rest = multiplyAdd(b, n, real(b, x, -LN2_HIGH), x);
  MlirValue value = evaluate(b, &EXP, multiplyAdd(b, n, real(b, x, -LN2_LOW), rest));
  if (e->phase->kernel->target->vectorBits == 512 && mlirTypeIsAVector(typeOf(x))) {
    MlirValue all = buildInteger(b, integerType(b, 16), -1),
              rounding = buildInteger(b, integerType(b, 32), CURRENT_ROUNDING);
    value = callByRegister(e, b, "llvm.x86.avx512.mask.scalef.ps.512", 16, VALUES(value, n, zero),
                           VALUES(all, rounding));
  } else {
    value = scaleByHalves(b, value, biased);
  }
  return buildSelect(b, alive, value, zero);
}

/// log(x) + `correction`, which may be null.
static MlirValue logarithm(Builder *b, MlirValue x, MlirValue correction) {
  enum { SQRT_HALF = 0x3F3504F3, MANTISSA_BITS = 23 };
  MlirType whole = shapedLike(typeOf(x), integerType(b, 32));
  MlirValue zero = real(b, x, 0), isDenormal = compareFloats(b, FLOAT_OLT, x, real(b, x, 0x1p-126));
  MlirValue normal = buildSelect(b, isDenormal, buildBinary(b, "arith.mulf", x, real(b, x, 0x1p23)), x);
  MlirValue bits = buildValue(b, "arith.bitcast", whole, VALUES(normal)),
            shift = buildInteger(b, whole, MANTISSA_BITS);
  MlirValue exponent = buildBinary(
      b, "arith.shrsi", buildBinary(b, "arith.subi", bits, buildInteger(b, whole, SQRT_HALF)), shift);
  bits = buildBinary(b, "arith.subi", bits, buildBinary(b, "arith.shli", exponent, shift));
  MlirValue f = buildValue(b, "arith.bitcast", typeOf(x), VALUES(bits));
  f = buildBinary(b, "arith.subf", f, real(b, x, 1));
  MlirValue n = buildValue(b, "arith.sitofp", typeOf(x), VALUES(exponent));
  n = buildSelect(b, isDenormal, buildBinary(b, "arith.subf", n, real(b, x, MANTISSA_BITS)), n);
  MlirValue small = multiplyAdd(b, n, real(b, x, LN2_LOW), correction.ptr ? correction : zero);
  MlirValue square = buildBinary(b, "arith.mulf", f, f);
  small = buildBinary(b, "arith.addf", multiplyAdd(b, square, evaluate(b, &LOG, f), small), f);
  MlirValue value = multiplyAdd(b, n, real(b, x, LN2_HIGH), small);
  value = buildSelect(b, compareFloats(b, FLOAT_UGE, x, real(b, x, INFINITY)), x, value);
  value = buildSelect(b, compareFloats(b, FLOAT_OEQ, x, zero), real(b, x, -INFINITY), value);
  MlirValue isNegative = compareFloats(b, FLOAT_OLT, x, zero);
  return buildSelect(b, isNegative, real(b, x, NAN), value);
}

/// What rounding took from 1 + x comes back through the derivative.
static MlirValue logarithmOfOnePlus(Builder *b, MlirValue x) {
  MlirValue one = real(b, x, 1), sum = buildBinary(b, "arith.addf", x, one);
  MlirValue lost = buildBinary(b, "arith.subf", x, buildBinary(b, "arith.subf", sum, one));
  return buildBinary(b, "math.copysign", logarithm(b, sum, buildBinary(b, "arith.divf", lost, sum)), x);
}

static MlirValue callLibrary(Emitter *e, Builder *b, Term term, const MlirValue *operands) {
  bool isSingle = mlirTypeIsAF32(term->type);
  const ScalarOp *op = findScalarOp(term->name);
  Values arguments = {term->count, operands};
  if (!mlirTypeIsAVector(typeOf(operands[0])))
    return callExternal(b, e->externals, arenaFormat(b->arena, "%s%s", op->function, isSingle ? "f" : ""),
                        term->type, arguments);
  int lanes = isSingle ? e->lanes : e->lanes / 2;
  const char *name =
      arenaFormat(b->arena, "Sleef_%s%c%d_%s", op->function, isSingle ? 'f' : 'd', lanes, op->accuracy);
  return callByRegister(e, b, name, lanes, arguments, (Values){0});
}

/// sin(|x| - k*pi) with the sign that k gives it, where k is whole for the sine and half-odd for the cosine.
static MlirValue reducedSine(Builder *b, MlirValue x, MlirValue magnitude, bool isCosine) {
  static const double PI_PARTS[] = {0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49};
  MlirType whole = shapedLike(typeOf(x), integerType(b, 32));
  MlirValue rounder = real(b, x, ROUNDER), half = real(b, x, 0.5), inverse = real(b, x, M_1_PI);
  MlirValue biased = isCosine
                         ? buildBinary(b, "arith.addf", multiplyAdd(b, magnitude, inverse, half), rounder)
                         : multiplyAdd(b, magnitude, inverse, rounder);
  MlirValue k = buildBinary(b, "arith.subf", biased, rounder), r = magnitude;
  if (isCosine) k = buildBinary(b, "arith.subf", k, half);
  for (int i = 0; i < LENGTH(PI_PARTS); i++) r = multiplyAdd(b, k, real(b, x, -PI_PARTS[i]), r);
  MlirValue square = buildBinary(b, "arith.mulf", r, r), size = buildUnary(b, "math.absf", r);
  MlirValue cube = buildBinary(b, "arith.mulf", square, size);
  MlirValue value = buildBinary(b, "math.copysign",
                                atMost(b, multiplyAdd(b, cube, evaluate(b, &SINE, square), size), 1), r);
  MlirValue sign = buildValue(b, "arith.bitcast", whole, VALUES(biased));
  sign = buildBinary(b, "arith.shli", sign, buildInteger(b, whole, 31));
  if (!isCosine) {
    MlirValue bits = buildValue(b, "arith.bitcast", whole, VALUES(x));
    sign = buildBinary(b, "arith.xori", sign,
                       buildBinary(b, "arith.andi", bits, buildInteger(b, whole, INT32_MIN)));
  }
  value = buildBinary(b, "arith.xori", buildValue(b, "arith.bitcast", whole, VALUES(value)), sign);
  return buildValue(b, "arith.bitcast", typeOf(x), VALUES(value));
}

/// The reduction is exact only with FMA, and only so far; lanes beyond that take the library's value.
static MlirValue sineOrCosine(Emitter *e, Builder *b, Term term, MlirValue x) {
  static const double REDUCIBLE = 0x1p14;
  MlirValue magnitude = buildUnary(b, "math.absf", x),
            near = reducedSine(b, x, magnitude, termIs(term, "math.cos"));
  MlirValue isFar = compareFloats(b, FLOAT_UGE, magnitude, real(b, x, REDUCIBLE));
  Builder rare = builderInNewBlock(b, 0, NULL), usual = builderInNewBlock(b, 0, NULL);
  buildOp(&rare, "scf.yield",
          (OpParts){.operands = VALUES(buildSelect(&rare, isFar, callLibrary(e, &rare, term, &x), near))});
  buildOp(&usual, "scf.yield", (OpParts){.operands = VALUES(near)});
  MlirValue condition = anyLane(b, isFar);
  condition = buildBinary(b, "llvm.intr.expect", condition, buildInteger(b, typeOf(condition), 0));
  return resultAt(
      buildOp(b, "scf.if",
              (OpParts){VALUES(condition), TYPES(typeOf(x)), {0}, BLOCKS(rare.block, usual.block)}),
      0);
}

MlirValue emitFunction(Emitter *e, Builder *b, Term term, const MlirValue *operands) {
  MlirValue x = operands[0];
  if (!mlirTypeIsAF32(term->type)) return callLibrary(e, b, term, operands);
  if (termIs(term, "math.exp")) return exponential(e, b, x);
  if (termIs(term, "math.erf")) return saturatingOdd(b, &ERF, x);
  if (termIs(term, "math.tanh")) return saturatingOdd(b, &TANH, x);
  if (termIs(term, "math.log")) return logarithm(b, x, (MlirValue){0});
  if (termIs(term, "math.log1p")) return logarithmOfOnePlus(b, x);
  bool isPeriodic = termIs(term, "math.sin") || termIs(term, "math.cos");
  if (isPeriodic && mlirTypeIsAVector(typeOf(x)) && hasFeature(e->phase->kernel->target, "fma"))
    return sineOrCosine(e, b, term, x);
  return callLibrary(e, b, term, operands);
}
