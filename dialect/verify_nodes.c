// The verifiers of the nodes that are not in the op table: writes, scalars, and those with blocks.
#include "dialect/infer/infer.h"
#include "dialect/scalars.h"
#include "dialect/verify.h"

static bool readOperands(ExprPool *pool, MlirOperation op, int count, ValueType *types) {
  for (int i = 0; i < count; i++) {
    MlirType type = typeOf(operandAt(op, i));
    if (!isGraphValue(pool, type) || valueType(pool, type).dtype == FUSE_HANDLE)
      return REJECT("operand %d must be a tensor or a scalar, not %s", i, typeString(pool->arena, type));
    types[i] = valueType(pool, type);
  }
  return true;
}

bool verifyWrite(ExprPool *pool, MlirOperation op) {
  ValueType types[2] = {0};
  if (!readOperands(pool, op, 2, types)) return false;
  Node node = nodeCreate(pool, &(OpInfo){.name = "fuse.write"});
  return broadcastsTo(&node, &types[1].shape, &types[0].shape, "value") ||
         errorAt(pool->arena, locationOf(op), "%s", node.error);
}

bool verifyScalar(ExprPool *pool, MlirOperation op) {
  ValueType result = {0};
  const char *problem = inferScalar(pool, op, &result);
  if (problem) return REJECT("%s", problem);
  MlirType inferred = writeType(mlirOperationGetContext(op), &result);
  return mlirTypeEqual(inferred, typeOf(resultAt(op, 0))) ||
         REJECT("the result's type must be %s", typeString(pool->arena, inferred));
}

static bool verifyCondition(ExprPool *pool, MlirOperation op, MlirValue condition) {
  return isCondition(pool, typeOf(condition)) ||
         REJECT("the condition must be an i1 or a tensor of one bool, not %s",
                typeString(pool->arena, typeOf(condition)));
}

bool verifyAssert(ExprPool *pool, MlirOperation op) { return verifyCondition(pool, op, operandAt(op, 0)); }

bool verifyConstrain(ExprPool *pool, MlirOperation op) {
  ValueType type = {0};
  return readOperands(pool, op, 1, &type) &&
         ((type.isScalar && type.dtype == FUSE_I64) || REJECT("the operand must be an i64 or a size"));
}

/// Tensors that a branch or a loop passes on are copies, so their strides may differ.
static bool verifyPassed(ExprPool *pool, MlirOperation op, ValueList values, const char *what) {
  if (values.count != resultCount(op))
    return REJECT("there are %d results, but %d %ss", resultCount(op), values.count, what);
  for (int i = 0; i < values.count; i++) {
    MlirType given = typeOf(values.items[i]), declared = typeOf(resultAt(op, i));
    if (!differInStrides(pool, given, declared) || valueType(pool, given).dtype == FUSE_HANDLE)
      return REJECT("%s %d is %s, but the result is %s; both must be tensors that differ in strides at most",
                    what, i, typeString(pool->arena, given), typeString(pool->arena, declared));
  }
  return true;
}

static bool verifyYielded(ExprPool *pool, MlirOperation op, int region) {
  return verifyPassed(pool, op, operandsOf(pool->arena, terminatorOf(op, region)), "yielded value");
}

bool verifyIf(ExprPool *pool, MlirOperation op) {
  for (int region = 0; region < 2; region++) {
    if (argumentCount(blockOf(op, region))) return REJECT("its blocks take no arguments");
    if (!verifyNodes(pool, op, region, "fuse.yield") || !verifyYielded(pool, op, region)) return false;
  }
  return verifyCondition(pool, op, operandAt(op, 0));
}

bool verifyWhile(ExprPool *pool, MlirOperation op) {
  for (int region = 0; region < 2; region++)
    if (!verifyNodes(pool, op, region, "fuse.yield") ||
        !verifyPassed(pool, op, argumentsOf(pool->arena, blockOf(op, region)), "block argument"))
      return false;
  if (operandCount(terminatorOf(op, 0)) != 1) return REJECT("the first block must yield one condition");
  return verifyCondition(pool, op, operandAt(terminatorOf(op, 0), 0)) &&
         verifyPassed(pool, op, operandsOf(pool->arena, op), "input") && verifyYielded(pool, op, 1);
}

bool verifyWrapper(ExprPool *pool, MlirOperation op) {
  if (!verifyNodes(pool, op, 0, "fuse.yield")) return false;
  MlirOperation yield = terminatorOf(op, 0);
  bool same = operandCount(yield) == resultCount(op) && argumentCount(blockOf(op, 0)) == operandCount(op);
  for (int i = 0; same && i < resultCount(op); i++)
    same = mlirTypeEqual(typeOf(operandAt(yield, i)), typeOf(resultAt(op, i)));
  for (int i = 0; same && i < operandCount(op); i++)
    same = mlirTypeEqual(typeOf(operandAt(op, i)), typeOf(argumentAt(blockOf(op, 0), i)));
  return same || REJECT("the block's arguments must have the types of the inputs, and what it yields those "
                        "of the results");
}
