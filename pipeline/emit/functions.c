// Elementary functions. Those that models spend time in are inlined for f32; the others are calls,
// to Sleef for vectors and to libm for scalars.
#include "pipeline/emit/functions.h"

#include <math.h>

/// (sin(r) - r) / r^3, in r^2, for |r| <= pi/2.
static const Polynomial SINE = {4, {-0.166666597, 0.00833306368, -0.000198094232, 2.60536058e-06}};

MlirValue evaluatePolynomial(Builder *b, const Polynomial *polynomial, MlirValue x) {
  MlirValue sum = real(b, x, polynomial->coefficients[polynomial->count - 1]);
  for (int i = polynomial->count - 2; i >= 0; i--)
    sum = multiplyAdd(b, sum, x, real(b, x, polynomial->coefficients[i]));
  return sum;
}

MlirValue atMost(Builder *b, MlirValue x, double limit) {
  MlirValue bound = real(b, x, limit);
  return buildSelect(b, compareFloats(b, FLOAT_OLT, bound, x), bound, x);
}

MlirValue atLeast(Builder *b, MlirValue x, double limit) {
  MlirValue least = real(b, x, limit);
  return buildSelect(b, compareFloats(b, FLOAT_OGT, least, x), least, x);
}

static MlirValue callLibrary(Emitter *e, Builder *b, const char *function, Values arguments);

static MlirValue callForEachLane(Emitter *e, Builder *b, const char *function, Values arguments) {
  MlirValue all = arguments.items[0], lanes[3] = {0};
  for (int lane = 0; lane < widthOf(all); lane++) {
    MlirValue position = buildInteger(b, integerType(b, 32), lane);
    for (int i = 0; i < arguments.count; i++)
      lanes[i] =
          buildValue(b, "llvm.extractelement", elementOf(typeOf(all)), VALUES(arguments.items[i], position));
    MlirValue value = callLibrary(e, b, function, (Values){arguments.count, lanes});
    all = buildValue(b, "llvm.insertelement", typeOf(all), VALUES(all, value, position));
  }
  return all;
}

static MlirValue callLibrary(Emitter *e, Builder *b, const char *function, Values arguments) {
  MlirType type = typeOf(arguments.items[0]);
  bool isSingle = mlirTypeIsAF32(elementOf(type));
  const ScalarOp *op = findScalarOp(function);
  if (!op->function) return buildValue(b, function, type, arguments);
  if (!mlirTypeIsAVector(type))
    return callExternal(b, e->externals, arenaFormat(b->arena, "%s%s", op->function, isSingle ? "f" : ""),
                        type, arguments);
  if (!e->machine->target.hasRuntime) return callForEachLane(e, b, function, arguments);
  int lanes = isSingle ? e->lanes : e->lanes / 2;
  const char *name =
      arenaFormat(b->arena, "Sleef_%s%c%d_%s", op->function, isSingle ? 'f' : 'd', lanes, op->accuracy);
  return callByRegister(e, b, name, lanes, arguments, (Values){0});
}

MlirValue unlessRare(Emitter *e, Builder *b, Term term, const MlirValue *operands, MlirValue rare,
                     MlirValue usual) {
  Builder some = builderInNewBlock(b, 0, NULL), none = builderInNewBlock(b, 0, NULL);
  buildOp(&some, "scf.yield",
          (OpParts){
              .operands = VALUES(buildSelect(
                  &some, rare, callLibrary(e, &some, term->name, (Values){term->count, operands}), usual))});
  buildOp(&none, "scf.yield", (OpParts){.operands = VALUES(usual)});
  MlirValue condition = anyLane(b, rare);
  condition = buildBinary(b, "llvm.intr.expect", condition, buildInteger(b, typeOf(condition), 0));
  return resultAt(
      buildOp(b, "scf.if",
              (OpParts){VALUES(condition), TYPES(typeOf(usual)), {0}, BLOCKS(some.block, none.block)}),
      0);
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
  MlirValue value = buildBinary(
      b, "math.copysign", atMost(b, multiplyAdd(b, cube, evaluatePolynomial(b, &SINE, square), size), 1), r);
  MlirValue sign = bitsOfFloat(b, biased);
  sign = buildBinary(b, "arith.shli", sign, buildInteger(b, whole, 31));
  if (!isCosine) {
    MlirValue bits = bitsOfFloat(b, x);
    sign = buildBinary(b, "arith.xori", sign,
                       buildBinary(b, "arith.andi", bits, buildInteger(b, whole, INT32_MIN)));
  }
  value = buildBinary(b, "arith.xori", bitsOfFloat(b, value), sign);
  return buildValue(b, "arith.bitcast", typeOf(x), VALUES(value));
}

/// The reduction is exact only with FMA, and only so far; lanes beyond that take the library's value.
static MlirValue sineOrCosine(Emitter *e, Builder *b, Term term, MlirValue x) {
  static const double REDUCIBLE = 0x1p14;
  MlirValue magnitude = buildUnary(b, "math.absf", x),
            near = reducedSine(b, x, magnitude, termIs(term, "math.cos"));
  return unlessRare(e, b, term, &x, compareFloats(b, FLOAT_UGE, magnitude, real(b, x, REDUCIBLE)), near);
}

/// Sleef's sinh and cosh overflow where exp does, a little too soon. Out there, f(x) is f(x - 1) * e.
static MlirValue hyperbolic(Emitter *e, Builder *b, Term term, MlirValue x) {
  MlirValue isFar = compareFloats(b, FLOAT_OGT, buildUnary(b, "math.absf", x),
                                  real(b, x, mlirTypeIsAF32(term->type) ? 88 : 709));
  MlirValue nearer = buildBinary(b, "arith.subf", x, buildBinary(b, "math.copysign", real(b, x, 1), x));
  MlirValue value = callLibrary(e, b, term->name, VALUES(buildSelect(b, isFar, nearer, x)));
  return buildSelect(b, isFar, buildBinary(b, "arith.mulf", value, real(b, x, M_E)), value);
}

/// Sleef's asinh and acosh overflow where the square does. Long before that, both are log(2x).
static MlirValue inverseHyperbolic(Emitter *e, Builder *b, Term term, MlirValue x) {
  MlirValue size = termIs(term, "math.asinh") ? buildUnary(b, "math.absf", x) : x;
  MlirValue far =
      buildBinary(b, "arith.addf", callLibrary(e, b, "math.log", VALUES(size)), real(b, x, M_LN2));
  return buildSelect(b, compareFloats(b, FLOAT_OGT, size, real(b, x, 0x1p40)),
                     buildBinary(b, "math.copysign", far, x), callLibrary(e, b, term->name, VALUES(x)));
}

/// While the quotient is a whole number with no bits lost, it is right or one too large, and an FMA gives the
/// rest exactly.
MlirValue emitRemainder(Emitter *e, Builder *b, Term term, const MlirValue *operands) {
  MlirValue x = buildUnary(b, "math.absf", operands[0]), y = buildUnary(b, "math.absf", operands[1]);
  MlirValue quotient = buildUnary(b, "math.trunc", buildBinary(b, "arith.divf", x, y));
  MlirValue rest = buildValue(b, "math.fma", typeOf(x), VALUES(buildUnary(b, "arith.negf", quotient), y, x));
  MlirValue rare = buildBinary(
      b, "arith.ori", compareFloats(b, FLOAT_UNO, rest, rest),
      compareFloats(b, FLOAT_OGT, quotient, real(b, x, mlirTypeIsAF32(term->type) ? 0x1p23 : 0x1p52)));
  rest = buildSelect(b, compareFloats(b, FLOAT_OLT, rest, real(b, x, 0)),
                     buildBinary(b, "arith.addf", rest, y), rest);
  return unlessRare(e, b, term, operands, rare, buildBinary(b, "math.copysign", rest, operands[0]));
}

MlirValue emitFunction(Emitter *e, Builder *b, Term term, const MlirValue *operands) {
  static const struct {
    const char *name;
    MlirValue (*emit)(Emitter *, Builder *, MlirValue);
  } INLINED[] = {{"math.exp", emitExp}, {"math.exp2", emitExp2}, {"math.expm1", emitExpm1},
                 {"math.log", emitLog}, {"math.log2", emitLog2}, {"math.log1p", emitLog1p},
                 {"math.erf", emitErf}, {"math.tanh", emitTanh}};
  MlirValue x = operands[0];
  if (termIs(term, "math.sinh") || termIs(term, "math.cosh")) return hyperbolic(e, b, term, x);
  if (termIs(term, "math.asinh") || termIs(term, "math.acosh")) return inverseHyperbolic(e, b, term, x);
  if (!mlirTypeIsAF32(term->type)) return callLibrary(e, b, term->name, (Values){term->count, operands});
  if (termIs(term, "math.exp") && term->detail != EXP_EXACT)
    return emitNormalExp(b, x, (ExpKind)term->detail);
  for (int i = 0; i < LENGTH(INLINED); i++)
    if (termIs(term, INLINED[i].name)) return INLINED[i].emit(e, b, x);
  bool isVector = mlirTypeIsAVector(typeOf(x)),
       isPeriodic = termIs(term, "math.sin") || termIs(term, "math.cos");
  if (isVector && termIs(term, "math.powf")) return emitPow(e, b, term, operands);
  if (isVector && isPeriodic && e->machine->hasFma) return sineOrCosine(e, b, term, x);
  return callLibrary(e, b, term->name, (Values){term->count, operands});
}
