// The verifiers of the dialect's ops, beyond what TableGen's constraints check.
#include "dialect/glue.h"
#include "dialect/node.h"

#include <mlir-c/Diagnostics.h>

#define REJECT(format, ...) errorAt(pool->arena, locationOf(op), "%s: " format, opName(op), ##__VA_ARGS__)

static bool isGraphValue(ExprPool *pool, MlirType type) {
  ValueType value;
  if (!readType(pool, type, &value) || mlirTypeIsAIndex(type)) return false;
  return !value.isScalar || value.dtype == FUSE_F64 || value.dtype == FUSE_I64 || value.dtype == FUSE_BOOL;
}

static bool verifyGraph(ExprPool *pool, MlirOperation op) {
  MlirBlock body = blockOf(op, 0);
  for (int i = 0; i < argumentCount(body); i++)
    if (!isGraphValue(pool, typeOf(argumentAt(body, i))))
      return REJECT("argument %d must be a !fuse.tensor, !fuse.size, !fuse.handle, f64, i64 or i1", i);
  EACH_OP(node, body)
    if (!opInDialect(node, "fuse"))
      return errorAt(pool->arena, locationOf(node), "'%s' cannot be a node of a fuse.graph", opName(node));
  return opIs(mlirBlockGetTerminator(body), "fuse.return") || REJECT("the last op must be fuse.return");
}

static bool verifyReturn(ExprPool *pool, MlirOperation op) {
  MlirType signature = functionTypeOf(mlirOperationGetParentOperation(op));
  if (mlirFunctionTypeGetNumResults(signature) != operandCount(op))
    return REJECT("the graph has %d results, not %d", (int)mlirFunctionTypeGetNumResults(signature),
                  operandCount(op));
  for (int i = 0; i < operandCount(op); i++) {
    MlirType declared = mlirFunctionTypeGetResult(signature, i), given = typeOf(operandAt(op, i));
    ValueType want, got;
    bool same = readType(pool, declared, &want) && readType(pool, given, &got) && !want.isScalar &&
                !got.isScalar && want.dtype == got.dtype && want.shape.rank == got.shape.rank;
    for (int d = 0; same && d < want.shape.rank; d++) same = want.shape.sizes[d] == got.shape.sizes[d];
    if (!same)
      return REJECT(
          "result %d is %s, but the graph declares %s; both must be tensors that differ in strides at most",
          i, typeString(pool->arena, given), typeString(pool->arena, declared));
  }
  return true;
}

static bool verifyLiteral(ExprPool *pool, MlirOperation op) {
  MlirContext context = mlirOperationGetContext(op);
  MlirAttribute value = attributeOf(op, "value");
  ValueType type = valueType(pool, typeOf(resultAt(op, 0)));
  MlirType expected = builtinTensorType(dtypeStorage(context, type.dtype), &type.shape);
  if (!mlirAttributeIsADenseElements(value) && !mlirAttributeIsADenseResourceElements(value))
    return REJECT("the elements must be dense");
  return mlirTypeEqual(mlirAttributeGetType(value), expected) ||
         REJECT("the elements must have type %s", typeString(pool->arena, expected));
}

static bool verifyCallOut(ExprPool *pool, MlirOperation op) {
  MlirAttribute signature = attributeOf(op, "signature");
  MlirType types = signature.ptr ? mlirTypeAttrGetValue(signature) : (MlirType){0};
  if (types.ptr && (mlirFunctionTypeGetNumInputs(types) != operandCount(op) ||
                    mlirFunctionTypeGetNumResults(types) != resultCount(op)))
    return REJECT("the signature must have a type for each operand and result");
  for (int i = 0; i < operandCount(op) + resultCount(op); i++) {
    int result = i - operandCount(op);
    MlirType type = !types.ptr   ? typeOf(result < 0 ? operandAt(op, i) : resultAt(op, result))
                    : result < 0 ? mlirFunctionTypeGetInput(types, i)
                                 : mlirFunctionTypeGetResult(types, result);
    ValueType value;
    if (!readType(pool, type, &value) || value.isScalar)
      return REJECT("operands and results must be tensors or handles, not %s", typeString(pool->arena, type));
  }
  return true;
}

static bool areLoopNumbers(MlirAttribute list, int loops) {
  if (!list.ptr || !mlirAttributeIsADenseI64Array(list)) return false;
  LoopSet seen = 0;
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(list); i++) {
    int64_t loop = mlirDenseI64ArrayGetElement(list, i);
    if (loop < 0 || loop >= loops || (seen & loopBit((int)loop))) return false;
    seen |= loopBit((int)loop);
  }
  return true;
}

static bool verifyKernel(ExprPool *pool, MlirOperation op) {
  int inputs = segmentSize(op, 0), outputs = segmentSize(op, 1);
  MlirOperation yield = terminatorOf(op, 0);
  if (argumentCount(blockOf(op, 0)) != inputs) return REJECT("the body must have an argument for each input");
  if (!opIs(yield, "fuse.yield") || operandCount(yield) != outputs)
    return REJECT("the body must yield a value for each output");
  if (resultCount(op) && resultCount(op) != outputs)
    return REJECT("there must be a result for each output, or none");
  if (attributeOf(op, "reference").ptr) return true;
  MlirAttribute loops = attributeOf(op, "loops"), outputLoops = attributeOf(op, "output_loops");
  int count = elementCount(loops);
  bool valid = loops.ptr && count <= MAX_LOOPS && elementCount(outputLoops) == outputs &&
               areLoopNumbers(attributeOf(op, "shared_loops"), count);
  for (int i = 0; valid && i < count; i++) valid = readSize(pool, elementAt(loops, i));
  for (int i = 0; valid && i < outputs; i++) valid = areLoopNumbers(elementAt(outputLoops, i), count);
  return valid ||
         REJECT("'loops' must hold sizes, and 'shared_loops' and 'output_loops' distinct loop numbers");
}

static bool verifyOp(ExprPool *pool, MlirOperation op) {
  static const struct {
    const char *name;
    bool (*verify)(ExprPool *pool, MlirOperation op);
  } VERIFIERS[] = {{"fuse.graph", verifyGraph},
                   {"fuse.return", verifyReturn},
                   {"fuse.literal", verifyLiteral},
                   {"fuse.call_out", verifyCallOut},
                   {"fuse.kernel", verifyKernel}};
  const OpInfo *info = findOp(opName(op));
  if (info) {
    Node node = nodeFromOp(pool, info, op);
    return !node.error || errorAt(pool->arena, locationOf(op), "%s", node.error);
  }
  for (int i = 0; i < LENGTH(VERIFIERS); i++)
    if (opIs(op, VERIFIERS[i].name)) return VERIFIERS[i].verify(pool, op);
  return true;
}

typedef struct {
  MlirOperation op;
  bool valid;
} Verification;

static void verifyInArena(Arena *arena, void *data) {
  Verification *job = data;
  job->valid = verifyOp(exprPoolCreate(arena), job->op);
}

bool verifyFuseOp(MlirOperation op) {
  Verification job = {op, false};
  if (!withArena(verifyInArena, &job)) mlirEmitError(locationOf(op), "out of memory");
  return job.valid;
}
