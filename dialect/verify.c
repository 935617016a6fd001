// The verifiers of the dialect's ops, beyond what TableGen's constraints check.
#include "dialect/verify.h"

#include "dialect/glue.h"
#include "dialect/marks.h"
#include "dialect/node.h"

#include <mlir-c/Diagnostics.h>
#include <string.h>

bool isGraphValue(ExprPool *pool, MlirType type) {
  ValueType value;
  if (!readType(pool, type, &value) || mlirTypeIsAIndex(type)) return false;
  return !value.isScalar || value.dtype == FUSE_F64 || value.dtype == FUSE_I64 || value.dtype == FUSE_BOOL;
}

bool differInStrides(ExprPool *pool, MlirType a, MlirType b) {
  ValueType x, y;
  bool same = readType(pool, a, &x) && readType(pool, b, &y) && !x.isScalar && !y.isScalar &&
              x.dtype == y.dtype && x.shape.rank == y.shape.rank;
  for (int d = 0; same && d < x.shape.rank; d++) same = x.shape.sizes[d] == y.shape.sizes[d];
  return same;
}

static bool hasValidMarks(MlirOperation node) {
  MlirAttribute sequence = attributeOf(node, SEQUENCE_ATTRIBUTE), tags = attributeOf(node, STRICT_ATTRIBUTE);
  bool valid = (!sequence.ptr || isI64(sequence)) && (!tags.ptr || mlirAttributeIsAArray(tags));
  for (int i = 0; i < elementCount(tags); i++) {
    MlirAttribute place = fieldOf(elementAt(tags, i), "at");
    valid &= place.ptr && mlirAttributeIsALocation(place);
  }
  return valid;
}

bool verifyNodes(ExprPool *pool, MlirOperation op, int region, const char *terminator) {
  MlirOperation last = {0};
  EACH_OP(node, blockOf(op, region)) {
    if (!opInDialect(node, "fuse"))
      return errorAt(pool->arena, locationOf(node), "'%s' cannot be a node of a fuse.graph", opName(node));
    if (!hasValidMarks(node))
      return errorAt(pool->arena, locationOf(node),
                     "'" SEQUENCE_ATTRIBUTE "' must be an integer, and '" STRICT_ATTRIBUTE
                     "' as fuse-legalize writes it");
    last = node;
  }
  return opIs(last, terminator) || REJECT("the last op must be %s", terminator);
}

static bool verifyGraph(ExprPool *pool, MlirOperation op) {
  MlirBlock body = blockOf(op, 0);
  for (int i = 0; i < argumentCount(body); i++)
    if (!isGraphValue(pool, typeOf(argumentAt(body, i))))
      return REJECT("argument %d must be a !fuse.tensor, !fuse.size, !fuse.handle, f64, i64 or i1", i);
  return verifyNodes(pool, op, 0, "fuse.return");
}

static bool verifyReturn(ExprPool *pool, MlirOperation op) {
  MlirType signature = functionTypeOf(mlirOperationGetParentOperation(op));
  if (mlirFunctionTypeGetNumResults(signature) != operandCount(op))
    return REJECT("the graph has %d results, not %d", (int)mlirFunctionTypeGetNumResults(signature),
                  operandCount(op));
  for (int i = 0; i < operandCount(op); i++) {
    MlirType declared = mlirFunctionTypeGetResult(signature, i), given = typeOf(operandAt(op, i));
    if (!differInStrides(pool, declared, given))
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
  bool holdsIndices =
      type.dtype == FUSE_I64 &&
      mlirTypeEqual(mlirAttributeGetType(value), builtinTensorType(mlirIndexTypeGet(context), &type.shape));
  return holdsIndices || mlirTypeEqual(mlirAttributeGetType(value), expected) ||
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

static bool haveEqualSizes(MlirValue a, MlirValue b) {
  MlirType x = typeOf(a), y = typeOf(b);
  bool same = mlirShapedTypeGetRank(x) == mlirShapedTypeGetRank(y);
  for (int d = 0; same && d < mlirShapedTypeGetRank(x); d++)
    same = mlirShapedTypeGetDimSize(x, d) == mlirShapedTypeGetDimSize(y, d);
  return same;
}

static bool verifyCombiner(ExprPool *pool, MlirOperation op, MlirValue values) {
  const char *name = stringOf(attributeOf(op, "combiner"));
  return !name ||
         (isCombiner(name) &&
          (name[strlen(name) - 1] == 'f') == mlirTypeIsAFloat(elementOf(typeOf(values)))) ||
         REJECT("'combiner' must name an associative op of the arith dialect on the values' type");
}

static bool verifyInsert(ExprPool *pool, MlirOperation op) {
  MlirValue destination = operandAt(op, 0), values = operandAt(op, 1);
  bool valid = operandCount(op) == 2 + mlirShapedTypeGetRank(typeOf(destination)) &&
               mlirTypeEqual(elementOf(typeOf(destination)), elementOf(typeOf(values)));
  for (int i = 2; valid && i < operandCount(op); i++)
    valid = haveEqualSizes(operandAt(op, i), values) && mlirTypeIsAIndex(elementOf(typeOf(operandAt(op, i))));
  if (!valid)
    return REJECT(
        "the values must have the destination's element type, and an index for each of its dimensions");
  return (areLoopNumbers(attributeOf(op, "ordered"), (int)mlirShapedTypeGetRank(typeOf(values))) ||
          REJECT("'ordered' must hold distinct dimensions of the values")) &&
         verifyCombiner(pool, op, values);
}

static bool verifyScan(ExprPool *pool, MlirOperation op) {
  MlirValue values = operandAt(op, 0), destination = operandAt(op, 1);
  MlirType from = elementOf(typeOf(values)), to = elementOf(typeOf(destination));
  int64_t dim = integerOf(attributeOf(op, "dim"));
  bool converts = mlirTypeEqual(from, to) ||
                  (mlirTypeIsAFloat(from) && mlirTypeIsAFloat(to) && typeBytes(to) < typeBytes(from));
  if (!converts || !haveEqualSizes(values, destination) ||
      !mlirTypeEqual(typeOf(destination), typeOf(resultAt(op, 0))))
    return REJECT("the result must have the destination's type: that of the values, or of narrower floats");
  return ((dim >= 0 && dim < mlirShapedTypeGetRank(typeOf(values))) ||
          REJECT("the values have no such dimension")) &&
         verifyCombiner(pool, op, values);
}

static bool verifyOrder(ExprPool *pool, MlirOperation op) {
  MlirType keys = typeOf(operandAt(op, 0)), positions = typeOf(operandAt(op, 1));
  MlirType word = mlirIntegerTypeGet(mlirOperationGetContext(op), 64);
  int64_t rank = mlirShapedTypeGetRank(keys);
  if (!mlirTypeEqual(elementOf(keys), word) || !mlirTypeEqual(elementOf(positions), word))
    return REJECT("the keys and the destination must be of i64");
  if (rank < 1 || rank > MAX_RANK || rank != mlirShapedTypeGetRank(positions))
    return REJECT("the keys and the destination must have one rank, which is not 0");
  for (int64_t i = 0; i < rank; i++) {
    if (mlirShapedTypeIsDynamicDim(keys, i) || mlirShapedTypeIsDynamicDim(positions, i)) continue;
    int64_t excess = mlirShapedTypeGetDimSize(keys, i) - mlirShapedTypeGetDimSize(positions, i);
    if (i == rank - 1 ? excess < 0 : excess != 0)
      return REJECT("the destination must have the sizes of the keys, though its rows may be shorter");
  }
  return true;
}

static bool verifyOp(ExprPool *pool, MlirOperation op) {
  static const struct {
    const char *name;
    bool (*verify)(ExprPool *pool, MlirOperation op);
  } VERIFIERS[] = {
      {"fuse.graph", verifyGraph},         {"fuse.return", verifyReturn}, {"fuse.literal", verifyLiteral},
      {"fuse.call_out", verifyCallOut},    {"fuse.write", verifyWrite},   {"fuse.item", verifyScalar},
      {"fuse.dim", verifyScalar},          {"fuse.arith", verifyScalar},  {"fuse.assert", verifyAssert},
      {"fuse.constrain", verifyConstrain}, {"fuse.if", verifyIf},         {"fuse.while", verifyWhile},
      {"fuse.strict", verifyWrapper},      {"fuse.group", verifyWrapper}, {"fuse.insert", verifyInsert},
      {"fuse.scan", verifyScan},           {"fuse.order", verifyOrder},   {"fuse.kernel", verifyKernel}};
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
