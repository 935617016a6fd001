// Buffers as tensors. Each write gives the whole of a buffer new contents, by undoing the views in between.
// Loops and branches pass on the buffers that they write. Arguments count as separate memory.
#include "pipeline/linalg/function.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/slice_lists.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

typedef struct {
  Builder b;
  Table contents; ///< From a whole buffer to the tensor that it holds.
  OpList replaced;
} Tensorizer;

static bool isMemref(MlirValue value) {
  return mlirTypeIsAMemRef(typeOf(value)) || mlirTypeIsAUnrankedMemRef(typeOf(value));
}

static MlirType tensorTypeOf(MlirValue buffer) {
  MlirType type = typeOf(buffer);
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < mlirShapedTypeGetRank(type); i++) sizes[i] = mlirShapedTypeGetDimSize(type, i);
  return mlirRankedTensorTypeGet(mlirShapedTypeGetRank(type), sizes, elementOf(type), (MlirAttribute){0});
}

static MlirValue cast(Builder *b, MlirValue tensor, MlirType type) {
  return mlirTypeEqual(typeOf(tensor), type) ? tensor : buildValue(b, "tensor.cast", type, VALUES(tensor));
}

static MlirValue transposed(Builder *b, MlirValue tensor, MlirType type, MlirOperation view, bool undoes) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(attributeOf(view, "permutation"));
  int rank = (int)mlirShapedTypeGetRank(type);
  int64_t order[MAX_RANK];
  for (int i = 0; i < rank; i++) {
    int source = (int)mlirAffineDimExprGetPosition(mlirAffineMapGetResult(map, i));
    order[undoes ? source : i] = undoes ? i : source;
  }
  ValueList sizes = {0};
  for (int i = 0; i < rank; i++)
    if (mlirShapedTypeIsDynamicDim(type, i))
      PUSH(
          b->arena, sizes,
          buildValue(b, "tensor.dim", indexType(b), VALUES(tensor, buildInteger(b, indexType(b), order[i]))));
  Builder body = builderInNewBlock(b, 2, (MlirType[]){elementOf(type), elementOf(type)});
  buildOp(&body, "linalg.yield", (OpParts){.operands = VALUES(argumentAt(body.block, 0))});
  Values operands = VALUES(tensor, buildValue(b, "tensor.empty", type, (Values)ALL(sizes)));
  Fields fields = FIELDS({"permutation", mlirDenseI64ArrayGet(b->context, rank, order)});
  return resultAt(
      buildOp(b, "linalg.transpose", (OpParts){operands, TYPES(type), fields, BLOCKS(body.block)}), 0);
}

static MlirValue readBuffer(Tensorizer *z, MlirValue buffer) {
  MlirOperation view = definerOf(buffer);
  if (!isMemrefView(view)) return (MlirValue){tableGet(&z->contents, buffer.ptr)};
  MlirType type = tensorTypeOf(buffer);
  ValueList operands = operandsOf(z->b.arena, view);
  MlirValue source = operands.items[0] = readBuffer(z, operands.items[0]);
  if (opIs(view, "memref.subview")) return buildSliceLike(&z->b, type, (MlirValue){0}, source, view, 1);
  if (opIs(view, "memref.transpose")) return transposed(&z->b, source, type, view, false);
  if (!attributeOf(view, "reassociation").ptr) return cast(&z->b, source, type);
  const char *name = opIs(view, "memref.expand_shape") ? "tensor.expand_shape" : "tensor.collapse_shape";
  return resultAt(buildLike(&z->b, name, view, (Values)ALL(operands), TYPES(type)), 0);
}

static MlirValue undoView(Tensorizer *z, MlirOperation view, MlirValue part) {
  Builder *b = &z->b;
  MlirType type = tensorTypeOf(operandAt(view, 0));
  Field groups = {"reassociation", attributeOf(view, "reassociation")};
  if (opIs(view, "memref.transpose")) return transposed(b, part, type, view, true);
  if (opIs(view, "memref.expand_shape"))
    return buildValueWith(b, "tensor.collapse_shape", type, VALUES(part), FIELDS(groups));
  if (!opIs(view, "memref.subview") && !groups.value.ptr) return cast(b, part, type);
  MlirValue whole = readBuffer(z, operandAt(view, 0));
  if (opIs(view, "memref.subview")) {
    whole = buildSliceLike(b, type, part, whole, view, 1);
    setAttribute(definerOf(whole), IN_PLACE_ATTRIBUTE, mlirUnitAttrGet(b->context));
    return whole;
  }
  MixedList sizes = sizesOfTensor(b, whole);
  ValueList operands = {0};
  PUSH(b->arena, operands, part);
  EACH(size, sizes.values) PUSH(b->arena, operands, *size);
  return buildValueWith(b, "tensor.expand_shape", type, (Values)ALL(operands),
                        FIELDS(groups, {"static_output_shape", constantsOf(b, &sizes)}));
}

static void writeBuffer(Tensorizer *z, MlirValue buffer, MlirValue tensor) {
  for (; isMemrefView(definerOf(buffer)); buffer = operandAt(definerOf(buffer), 0))
    tensor = undoView(z, definerOf(buffer), tensor);
  tableSet(&z->contents, buffer.ptr, tensor.ptr);
}

static bool isCopy(MlirOperation op) {
  return opIs(op, "memref.copy") || opIs(op, "bufferization.materialize_in_destination");
}

static bool writesOperand(MlirOperation op, int position) {
  if (!isMemref(operandAt(op, position))) return false;
  return opInDialect(op, "linalg") ? position >= linalgInputCount(op)
                                   : position == 1 && (isCopy(op) || opIs(op, "memref.store"));
}

/// The whole buffers from outside `op` that it writes.
static ValueList writtenBuffers(Arena *arena, MlirOperation op) {
  OpList ops = opsWithin(arena, op);
  Table seen = {.arena = arena};
  ValueList written = {0};
  EACH(inner, ops) {
    for (int i = 0; i < operandCount(*inner); i++) {
      MlirValue root = writesOperand(*inner, i) ? rootBuffer(operandAt(*inner, i)) : (MlirValue){0};
      if (!root.ptr || tableGet(&seen, root.ptr) || (definerOf(root).ptr && isWithin(definerOf(root), op)))
        continue;
      tableSet(&seen, root.ptr, root.ptr);
      PUSH(arena, written, root);
    }
  }
  return written;
}

static void rewriteBlock(Tensorizer *z, MlirBlock block);

static void passOn(Tensorizer *z, MlirOperation user, ValueList buffers) {
  ValueList operands = operandsOf(z->b.arena, user);
  EACH(buffer, buffers) PUSH(z->b.arena, operands, readBuffer(z, *buffer));
  mlirOperationSetOperands(user, operands.count, operands.items);
}

static void rewriteControlFlow(Tensorizer *z, MlirOperation op) {
  Arena *arena = z->b.arena;
  ValueList written = writtenBuffers(arena, op), before = {0};
  TypeList types = typesOf(arena, resultsOf(arena, op));
  bool isLoop = !opIs(op, "scf.if");
  EACH(buffer, written) {
    PUSH(arena, before, readBuffer(z, *buffer));
    PUSH(arena, types, tensorTypeOf(*buffer));
  }
  if (isLoop) passOn(z, op, written);
  if (!isLoop && written.count && !blockOf(op, 1).ptr) {
    Builder otherwise = builderInNewBlock(&z->b, 0, NULL);
    buildOp(&otherwise, "scf.yield", (OpParts){0});
    mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, 1), otherwise.block);
  }
  for (int region = 0; region < regionCount(op) && blockOf(op, region).ptr; region++) {
    for (int i = 0; i < written.count; i++) {
      MlirValue start = before.items[i];
      if (isLoop) start = mlirBlockAddArgument(blockOf(op, region), typeOf(start), locationOf(op));
      tableSet(&z->contents, written.items[i].ptr, start.ptr);
    }
    rewriteBlock(z, blockOf(op, region));
    passOn(z, terminatorOf(op, region), written);
  }
  z->b = builderBefore(arena, op);
  ValueList operands = operandsOf(arena, op);
  MlirOperation wider = buildLike(&z->b, opName(op), op, (Values)ALL(operands), (Types)ALL(types));
  for (int i = 0; i < resultCount(op); i++)
    mlirValueReplaceAllUsesOfWith(resultAt(op, i), resultAt(wider, i));
  for (int i = 0; i < written.count; i++)
    tableSet(&z->contents, written.items[i].ptr, resultAt(wider, resultCount(op) + i).ptr);
  mlirOperationDestroy(op);
}

static void rewriteLinalg(Tensorizer *z, MlirOperation op, ValueList operands) {
  TypeList types = {0};
  int inputs = linalgInputCount(op);
  for (int i = inputs; i < operands.count; i++) PUSH(z->b.arena, types, typeOf(operands.items[i]));
  MlirOperation onTensors = buildLike(&z->b, opName(op), op, (Values)ALL(operands), (Types)ALL(types));
  for (int i = 0; i < types.count; i++) writeBuffer(z, operandAt(op, inputs + i), resultAt(onTensors, i));
}

/// A `linalg.copy` checks that the sizes agree.
static MlirValue copied(Builder *b, MlirValue source, MlirValue target) {
  MlirType element = elementOf(typeOf(target));
  Builder body = builderInNewBlock(b, 2, (MlirType[]){element, element});
  buildOp(&body, "linalg.yield", (OpParts){.operands = VALUES(argumentAt(body.block, 0))});
  OpParts parts = {VALUES(source, target), TYPES(typeOf(target)),
                   FIELDS(segmentsField(b, 2, (int32_t[]){1, 1})), BLOCKS(body.block)};
  return resultAt(buildOp(b, "linalg.copy", parts), 0);
}

/// The tensor or the scalar that stands for the op's result, if it has one.
static MlirValue rewriteOp(Tensorizer *z, MlirOperation op, ValueList operands) {
  Builder *b = &z->b;
  if (opIs(op, "memref.alloc") || opIs(op, "memref.alloca"))
    return buildValue(b, "tensor.empty", tensorTypeOf(resultAt(op, 0)),
                      (Values){segmentSize(op, 0), operands.items});
  if (opIs(op, "memref.load") || opIs(op, "memref.dim"))
    return buildValue(b, opIs(op, "memref.dim") ? "tensor.dim" : "tensor.extract", typeOf(resultAt(op, 0)),
                      (Values)ALL(operands));
  if (opIs(op, "memref.store"))
    writeBuffer(z, operandAt(op, 1),
                buildValue(b, "tensor.insert", typeOf(operands.items[1]), (Values)ALL(operands)));
  else if (isCopy(op)) writeBuffer(z, operandAt(op, 1), copied(b, operands.items[0], operands.items[1]));
  else if (opInDialect(op, "linalg")) rewriteLinalg(z, op, operands);
  return resultCount(op) ? operands.items[0] : (MlirValue){0};
}

static bool touchesBuffers(MlirOperation op) {
  for (int i = 0; i < operandCount(op); i++)
    if (isMemref(operandAt(op, i))) return true;
  return resultCount(op) && isMemref(resultAt(op, 0));
}

static bool isControlFlow(MlirOperation op) {
  return opIs(op, "scf.for") || opIs(op, "scf.while") || opIs(op, "scf.if");
}

static void rewriteBlock(Tensorizer *z, MlirBlock block) {
  Arena *arena = z->b.arena;
  EACH_OP(op, block) {
    z->b = builderBefore(arena, op);
    if (isControlFlow(op) && writtenBuffers(arena, op).count) {
      rewriteControlFlow(z, op);
      continue;
    }
    for (int region = 0; region < regionCount(op) && blockOf(op, region).ptr; region++)
      rewriteBlock(z, blockOf(op, region));
    if (!touchesBuffers(op)) continue;
    z->b = builderBefore(arena, op);
    ValueList operands = operandsOf(arena, op);
    EACH(operand, operands)
      if (isMemref(*operand) && !isMemrefView(op)) *operand = readBuffer(z, *operand);
    if (opIs(op, "func.return")) {
      mlirOperationSetOperands(op, operands.count, operands.items);
      continue;
    }
    PUSH(arena, z->replaced, op);
    MlirValue value = isMemrefView(op) ? (MlirValue){0} : rewriteOp(z, op, operands);
    if (value.ptr && isMemref(resultAt(op, 0))) tableSet(&z->contents, resultAt(op, 0).ptr, value.ptr);
    else if (value.ptr) mlirValueReplaceAllUsesOfWith(resultAt(op, 0), value);
  }
}

static bool hasRule(MlirOperation op) {
  static const char *const NAMES[] = {
      "memref.alloc", "memref.alloca",           "memref.dealloc",          "memref.load", "memref.store",
      "memref.dim",   "bufferization.to_buffer", "bufferization.to_tensor", "func.return"};
  bool writes = false;
  for (int i = 0; i < operandCount(op) + resultCount(op); i++) {
    MlirValue value = i < operandCount(op) ? operandAt(op, i) : resultAt(op, i - operandCount(op));
    if (isMemref(value) &&
        (!mlirTypeIsAMemRef(typeOf(value)) || mlirShapedTypeGetRank(typeOf(value)) > MAX_RANK))
      return false;
    writes |= i < operandCount(op) && writesOperand(op, i);
  }
  for (MlirOperation parent = op;
       writes && !opIs(parent = mlirOperationGetParentOperation(parent), "func.func");)
    if (!isControlFlow(parent)) return false;
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (opIs(op, NAMES[i])) return true;
  return isMemrefView(op) || isCopy(op) ||
         (opInDialect(op, "linalg") && !resultCount(op) && (regionCount(op) || opIs(op, "linalg.softmax")));
}

/// The first op on buffers that has no equal on tensors, or null.
static MlirOperation findObstacle(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops)
    if (touchesBuffers(*op) && (!hasRule(*op) || clashOf(arena, *op))) return *op;
  return (MlirOperation){0};
}

/// The row-major type that can be cast to this one, or null.
static MlirType denseBufferType(MlirType type) {
  int64_t sizes[MAX_RANK], strides[MAX_RANK], wanted[MAX_RANK], offset, none;
  int rank = (int)mlirShapedTypeGetRank(type);
  for (int i = 0; i < rank; i++) sizes[i] = mlirShapedTypeGetDimSize(type, i);
  MlirType dense =
      mlirMemRefTypeContiguousGet(elementOf(type), rank, sizes, mlirMemRefTypeGetMemorySpace(type));
  mlirMemRefTypeGetStridesAndOffset(dense, wanted, &none);
  mlirMemRefTypeGetStridesAndOffset(type, strides, &offset);
  bool fits = !offset || mlirShapedTypeIsDynamicStrideOrOffset(offset);
  for (int i = 0; i < rank; i++)
    fits &= strides[i] == wanted[i] || mlirShapedTypeIsDynamicStrideOrOffset(strides[i]);
  return fits ? dense : (MlirType){0};
}

/// Where the function cannot be rewritten, it works on copies of its arguments, as one reference kernel.
static bool copyArgument(Tensorizer *z, MlirValue argument, MlirOperation obstacle) {
  Builder *b = &z->b;
  MlirValue tensor = {tableGet(&z->contents, argument.ptr)};
  MlirType type = typeOf(argument), dense = denseBufferType(type);
  if (!dense.ptr)
    return errorAt(b->arena, locationOf(obstacle),
                   "'%s' cannot be compiled in a function whose arguments have fixed strides",
                   opName(obstacle));
  ValueList sizes = sizesOfTensor(b, tensor).values;
  MlirValue buffer = buildValueWith(b, "memref.alloc", dense, (Values)ALL(sizes),
                                    FIELDS(segmentsField(b, 2, (int32_t[]){sizes.count, 0})));
  if (!mlirTypeEqual(dense, type)) buffer = buildValue(b, "memref.cast", type, VALUES(buffer));
  buildOp(b, "bufferization.materialize_in_destination",
          (OpParts){.operands = VALUES(tensor, buffer),
                    .attributes = FIELDS({"writable", mlirUnitAttrGet(b->context)})});
  mlirValueReplaceAllUsesOfWith(argument, buffer);
  tableSet(&z->contents, argument.ptr, buffer.ptr);
  return true;
}

static void returnTensors(Builder *b, MlirOperation end) {
  for (int i = 0; i < operandCount(end); i++)
    if (mlirTypeIsAMemRef(typeOf(operandAt(end, i))) &&
        mlirShapedTypeGetRank(typeOf(operandAt(end, i))) <= MAX_RANK)
      mlirOperationSetOperand(end, i,
                              buildValueWith(b, "bufferization.to_tensor", tensorTypeOf(operandAt(end, i)),
                                             VALUES(operandAt(end, i)),
                                             FIELDS({"restrict", mlirUnitAttrGet(b->context)})));
}

static bool hasAffineAccess(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops)
    if (opIs(*op, "affine.for") || opIs(*op, "affine.parallel") || opIs(*op, "affine.if") ||
        opIs(*op, "affine.load") || opIs(*op, "affine.store"))
      return true;
  return false;
}

bool replaceMemrefs(Arena *arena, MlirOperation function) {
  if (hasAffineAccess(arena, function) && !runPipeline(arena, function, "lower-affine")) return false;
  serializeLoops(arena, function);
  MlirBlock body = blockOf(function, 0);
  MlirOperation obstacle = findObstacle(arena, function), end = mlirBlockGetTerminator(body);
  Tensorizer z = {builderBefore(arena, mlirBlockGetFirstOperation(body)), {.arena = arena}, {0}};
  z.b.origin = locationOf(function);
  ValueList arguments = argumentsOf(arena, body), changed = writtenBuffers(arena, function), written = {0};
  AttributeList positions = {0};
  for (int i = 0; i < arguments.count; i++) {
    MlirValue argument = arguments.items[i];
    if (!isMemref(argument)) continue;
    tableSet(&z.contents, argument.ptr,
             mlirBlockAddArgument(body, tensorTypeOf(argument), mlirValueGetLocation(argument)).ptr);
    bool isWritten = obstacle.ptr;
    EACH(buffer, changed) isWritten |= buffer->ptr == argument.ptr;
    if (obstacle.ptr && !copyArgument(&z, argument, obstacle)) return false;
    if (isWritten) PUSH(arena, written, argument);
    if (isWritten) PUSH(arena, positions, integerAttribute(&z.b, i));
  }
  if (!obstacle.ptr) rewriteBlock(&z, body);
  z.b = builderBefore(arena, end);
  passOn(&z, end, written);
  returnTensors(&z.b, end);
  for (int i = z.replaced.count - 1; i >= 0; i--) mlirOperationDestroy(z.replaced.items[i]);
  // Each argument becomes its tensor, which has so far been one more argument.
  EACH(argument, arguments)
    if (isMemref(*argument)) replaceArgument(*argument, arguments.count);
  if (positions.count) setAttribute(function, WRITES_ATTRIBUTE, arrayAttribute(&z.b, positions));
  return true;
}
