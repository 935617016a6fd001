#include "pipeline/prepare/formulas.h"

#include "pipeline/lower/scalar.h"

#include <math.h>

static MlirValue expandIndexOp(Builder *b, MlirOperation op) {
  static const char *const NAMES[][2] = {
      {"index.add", "arith.addi"},           {"index.sub", "arith.subi"},
      {"index.mul", "arith.muli"},           {"index.divs", "arith.divsi"},
      {"index.divu", "arith.divui"},         {"index.rems", "arith.remsi"},
      {"index.remu", "arith.remui"},         {"index.maxs", "arith.maxsi"},
      {"index.maxu", "arith.maxui"},         {"index.mins", "arith.minsi"},
      {"index.minu", "arith.minui"},         {"index.ceildivs", "arith.ceildivsi"},
      {"index.ceildivu", "arith.ceildivui"}, {"index.floordivs", "arith.floordivsi"},
      {"index.casts", "arith.index_cast"},   {"index.castu", "arith.index_castui"}};
  if (!opInDialect(op, "index")) return (MlirValue){0};
  MlirType type = typeOf(resultAt(op, 0));
  if (opIs(op, "index.constant")) return buildConstant(b, type, attributeOf(op, "value"));
  ValueList operands = operandsOf(b->arena, op);
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (opIs(op, NAMES[i][0])) return buildValue(b, NAMES[i][1], type, (Values)ALL(operands));
  return (MlirValue){0};
}

/// A float may not hold the exponent, and so lose whether it is odd.
static Scalar integerPowerOfFloat(Builder *b, Scalar x, Scalar n) {
  double known;
  Scalar exponent = scalarCast(b, n, x.type);
  if (scalarConstant(n, &known) && fabs(known) <= 0x1p24) return scalarPower(b, x, exponent, x.type);
  Scalar power = scalarMath2(b, "math.powf", scalarAbsolute(b, x), exponent),
         one = scalarInteger(b, n.type, 1);
  Scalar isOdd = scalarEqual(b, scalarAnd(b, n, one), one);
  return scalarWhere(b, isOdd, scalarMath2(b, "math.copysign", power, x), power);
}

static Scalar integerPower(Builder *b, Scalar x, Scalar n) {
  double known;
  if (!scalarConstant(n, &known) || known < 0) {
    Scalar zero = scalarInteger(b, x.type, 0), isPositive = scalarAtLeast(b, n, zero);
    buildAssert(b, scalarOr(b, isPositive, scalarNotEqual(b, x, zero)).value, FUSE_ERROR_ZERO_DIVISION,
                "math.ipowi: zero has no negative power");
  }
  return scalarPower(b, x, n, x.type);
}

static Scalar applyFormula(Builder *b, MlirOperation op, const Scalar *x) {
  if (opIs(op, "math.fpowi")) return integerPowerOfFloat(b, x[0], x[1]);
  if (opIs(op, "math.ipowi")) return integerPower(b, x[0], x[1]);
  if (opIs(op, "math.isnan")) return scalarNotEqual(b, x[0], x[0]);
  if (opIs(op, "math.isinf")) return scalarIsInfinite(b, x[0]);
  if (opIs(op, "math.clampf"))
    return scalarMath2(b, "arith.maximumf", scalarMath2(b, "arith.minimumf", x[0], x[2]), x[1]);
  Scalar magnitude = scalarAbsolute(b, x[0]);
  return scalarLess(b, magnitude, scalarLiteral(b, magnitude.type, INFINITY));
}

static MlirValue expandFormula(Builder *b, MlirOperation op) {
  static const char *const NAMES[] = {"math.fpowi", "math.ipowi",  "math.isnan",
                                      "math.isinf", "math.clampf", "math.isfinite"};
  bool isKnown = false;
  for (int i = 0; i < LENGTH(NAMES); i++) isKnown |= opIs(op, NAMES[i]);
  Scalar x[3] = {0};
  DType result;
  if (!isKnown || !dtypeOf(typeOf(resultAt(op, 0)), &result)) return (MlirValue){0};
  for (int i = 0; i < operandCount(op); i++) {
    x[i].value = operandAt(op, i);
    if (mlirTypeIsAIndex(typeOf(x[i].value)) || !dtypeOf(typeOf(x[i].value), &x[i].type) ||
        x[i].type == FUSE_BOOL)
      return (MlirValue){0};
  }
  for (int i = 0; i < operandCount(op); i++) x[i] = scalarCast(b, x[i], computeType(x[i].type));
  return scalarCast(b, applyFormula(b, op, x), result).value;
}

static MlirValue expandScalarOp(Builder *b, MlirOperation op) {
  MlirType type = typeOf(resultAt(op, 0));
  if (!isScalarOrRow(type) || !(opInDialect(op, "arith") || opInDialect(op, "math"))) return (MlirValue){0};
  MlirValue rounded = expandRounding(b, op);
  return rounded.ptr ? rounded : expandFormula(b, op);
}

static void expandEach(Arena *arena, MlirOperation root, MlirValue (*expand)(Builder *, MlirOperation)) {
  OpList ops = opsWithin(arena, root);
  EACH(op, ops) {
    if (resultCount(*op) != 1) continue;
    Builder b = builderBefore(arena, *op);
    MlirValue replacement = expand(&b, *op);
    if (!replacement.ptr) continue;
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), replacement);
    mlirOperationDestroy(*op);
  }
}

void expandIndexOps(Arena *arena, MlirOperation root) { expandEach(arena, root, expandIndexOp); }
void expandScalarOps(Arena *arena, MlirOperation root) { expandEach(arena, root, expandScalarOp); }
