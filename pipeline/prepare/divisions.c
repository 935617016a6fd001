#include "pipeline/prepare/divisions.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

static bool isDivision(MlirOperation op, bool signedOnly) {
  static const char *const NAMES[] = {"arith.divsi",     "arith.remsi", "arith.ceildivsi", "arith.floordivsi",
                                      "arith.ceildivui", "arith.divui", "arith.remui"};
  enum { SIGNED_COUNT = 4 };
  for (int i = 0; i < (signedOnly ? SIGNED_COUNT : LENGTH(NAMES)); i++)
    if (opIs(op, NAMES[i])) return isScalarOrRow(typeOf(operandAt(op, 1)));
  return false;
}

static bool mayBe(MlirValue value, int64_t number) {
  MlirAttribute constant = constantOf(value);
  return !constant.ptr || !mlirAttributeIsAInteger(constant) || typeBits(typeOf(value)) > 64 ||
         constant.ptr == wrappedInteger(typeOf(value), number).ptr;
}

static void assertDivisor(Builder *b, MlirOperation op, IntPredicate predicate, MlirValue divisor) {
  MlirValue holds = compareIntegers(b, predicate, divisor, buildZero(b, typeOf(divisor)));
  if (mlirTypeIsAVector(typeOf(holds)))
    holds = buildValueWith(b, "vector.reduction", integerType(b, 1), VALUES(holds),
                           FIELDS({"kind", parseAttribute(b, "#vector.kind<and>")}));
  buildAssert(b, holds, FUSE_ERROR_ZERO_DIVISION,
              arenaFormat(b->arena, "%s: %s", opName(op),
                          predicate == INT_NE ? "integer division by zero" : "a divisor is not positive"));
}

static void checkAffineDivisors(Builder *b, MlirOperation op, MlirAffineMap map, MlirAffineExpr e) {
  if (!mlirAffineExprIsABinary(e)) return;
  MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(e);
  checkAffineDivisors(b, op, map, mlirAffineBinaryOpExprGetLHS(e));
  checkAffineDivisors(b, op, map, right);
  if (mlirAffineExprIsAAdd(e) || mlirAffineExprIsAMul(e) ||
      (mlirAffineExprIsAConstant(right) && mlirAffineConstantExprGetValue(right) > 0))
    return;
  MlirAffineMap part =
      mlirAffineMapGet(b->context, mlirAffineMapGetNumDims(map), mlirAffineMapGetNumSymbols(map), 1, &right);
  ValueList operands = operandsOf(b->arena, op);
  assertDivisor(b, op, INT_SGT,
                buildValueWith(b, "affine.apply", indexType(b), (Values)ALL(operands),
                               FIELDS({"map", mlirAffineMapAttrGet(part)})));
}

void checkDivisors(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  EACH(op, ops) {
    bool isAffine = opIs(*op, "affine.apply") || opIs(*op, "affine.min") || opIs(*op, "affine.max");
    if (!isAffine && !(isDivision(*op, false) && mayBe(operandAt(*op, 1), 0))) continue;
    Builder b = builderBefore(arena, *op);
    if (!isAffine) {
      assertDivisor(&b, *op, INT_NE, operandAt(*op, 1));
      continue;
    }
    MlirAffineMap map = mlirAffineMapAttrGetValue(attributeOf(*op, "map"));
    for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++)
      checkAffineDivisors(&b, *op, map, mlirAffineMapGetResult(map, i));
  }
}

void wrapQuotients(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  EACH(op, ops) {
    if (!isDivision(*op, true) || !mayBe(operandAt(*op, 1), -1)) continue;
    Builder b = builderBefore(arena, *op);
    MlirValue x = operandAt(*op, 0), y = operandAt(*op, 1), zero = buildZero(&b, typeOf(x));
    // Only 0 and the least integer double to 0.
    MlirValue one = buildInteger(&b, typeOf(x), 1), doubled = buildBinary(&b, "arith.addi", x, x);
    MlirValue traps = buildBinary(&b, "arith.ori", doubled, buildBinary(&b, "arith.addi", y, one));
    mlirOperationSetOperand(*op, 1, buildSelect(&b, compareIntegers(&b, INT_EQ, traps, zero), one, y));
  }
}
