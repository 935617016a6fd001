#include "pipeline/lower/lowering.h"

#include <math.h>

const Tensor *operandItem(const Lowering *l, const char *name, int index) {
  const Argument *argument = nodeArgument(l->node, name);
  return index < argument->count ? tableGet(&l->tensors, argument->values[index].ptr) : NULL;
}

const Tensor *operand(const Lowering *l, const char *name) { return operandItem(l, name, 0); }
const ValueType *resultType(const Lowering *l, int index) { return &l->node->results.items[index]; }

Nest beginResult(Lowering *l) { return beginNest(l->function, resultType(l, l->results.count)->shape); }

void yieldElement(Lowering *l, Nest *nest, Scalar element) {
  Scalar converted = scalarCast(&nest->b, element, resultType(l, l->results.count)->dtype);
  PUSH(l->pool->arena, l->results, mapResult(nest, converted));
}

void yieldTensor(Lowering *l, Tensor tensor) {
  const ValueType *type = resultType(l, l->results.count);
  bool sameShape = tensor.shape.rank == type->shape.rank;
  for (int i = 0; sameShape && i < type->shape.rank; i++)
    sameShape = tensor.shape.sizes[i] == type->shape.sizes[i];
  if (sameShape && tensor.dtype == type->dtype) {
    PUSH(l->pool->arena, l->results, tensor);
    return;
  }
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  reshapeIndex(nest.shape.rank, nest.shape.sizes, nest.index, &tensor.shape, index);
  yieldElement(l, &nest, readAt(&nest, &tensor, index, tensor.dtype));
}

Nest beginReduction(Lowering *l, const Shape *shape, DimSet dims) {
  Shape kept = *shape;
  for (int i = 0; i < shape->rank; i++)
    if (dims >> i & 1) kept.sizes[i] = exprConstant(l->pool, 1);
  Nest nest = beginNest(l->function, kept);
  for (int i = 0; i < shape->rank; i++)
    if (dims >> i & 1) nest.index[i] = addReducedLoop(&nest, shape->sizes[i]);
  return nest;
}

Scalar readIndex(Nest *nest, Expr index, DType as) {
  Builder *b = &nest->b;
  if (exprIsConstant(index)) return scalarInteger(b, as, index->value);
  MlirValue value = buildValue(b, "arith.index_cast", integerType(b, 64), VALUES(indexValue(nest, index)));
  return scalarCast(b, (Scalar){value, FUSE_I64}, as);
}

Scalar readAt(Nest *nest, const Tensor *tensor, const Expr *index, DType as) {
  if (tensor->size) return readIndex(nest, tensor->size, as);
  MlirValue value = tensor->value;
  if (tensor->constant.ptr)
    value = buildConstant(&nest->b, mlirAttributeGetType(tensor->constant), tensor->constant);
  else if (isTensor(value)) value = readElement(nest, value, &tensor->shape, index);
  return scalarCast(&nest->b, (Scalar){value, tensor->dtype}, as);
}

Scalar readBroadcast(Nest *nest, const Tensor *tensor, const Expr *end, DType as) {
  Expr index[MAX_RANK];
  for (int i = 0; i < tensor->shape.rank; i++) {
    Expr position = end[i - tensor->shape.rank];
    index[i] = exprIs(tensor->shape.sizes[i], 1) ? exprScale(position, 0) : position;
  }
  return readAt(nest, tensor, index, as);
}

Scalar readHere(Nest *nest, const Tensor *tensor, DType as) {
  return readBroadcast(nest, tensor, nest->index + nest->shape.rank, as);
}

Tensor mapResult(Nest *nest, Scalar element) {
  return (Tensor){.value = finishMap(nest, element.value), .dtype = element.type, .shape = nest->shape};
}

static MlirAttribute identityAttribute(const Builder *b, DType dtype, Reducer reducer) {
  static const double REALS[] = {
      [REDUCE_SUM] = 0, [REDUCE_PRODUCT] = 1, [REDUCE_MAX] = -INFINITY, [REDUCE_MIN] = INFINITY};
  MlirType type = dtypeStorage(b->context, dtype);
  if (isFloat(dtype)) return mlirFloatAttrDoubleGet(b->context, type, REALS[reducer]);
  int64_t greatest = isUnsigned(dtype) ? -1 : (int64_t)((UINT64_C(1) << (8 * dtypeBytes(dtype) - 1)) - 1);
  return wrappedInteger(type, reducer == REDUCE_MIN   ? greatest
                              : reducer == REDUCE_MAX ? ~greatest
                                                      : (int64_t)REALS[reducer]);
}

Scalar identityOf(Builder *b, DType dtype, Reducer reducer) {
  return (Scalar){buildConstant(b, dtypeStorage(b->context, dtype), identityAttribute(b, dtype, reducer)),
                  dtype};
}

const char *combinerName(DType dtype, Reducer reducer) {
  // For floats, signed integers, unsigned integers and bool.
  static const char *const COMBINERS[][4] = {
      [REDUCE_SUM] = {"arith.addf", "arith.addi", "arith.addi", "arith.ori"},
      [REDUCE_PRODUCT] = {"arith.mulf", "arith.muli", "arith.muli", "arith.andi"},
      [REDUCE_MAX] = {"arith.maximumf", "arith.maxsi", "arith.maxui", "arith.ori"},
      [REDUCE_MIN] = {"arith.minimumf", "arith.minsi", "arith.minui", "arith.andi"},
  };
  return COMBINERS[reducer][isFloat(dtype) ? 0 : 1 + isUnsigned(dtype) + (dtype == FUSE_BOOL)];
}

Tensor reduceResult(Nest *nest, Scalar element, Reducer reducer) {
  DType dtype = element.type;
  MlirValue value = finishReduction(nest, element.value, combinerName(dtype, reducer),
                                    identityAttribute(&nest->b, dtype, reducer));
  return (Tensor){.value = value, .dtype = dtype, .shape = nest->shape};
}

Tensor reduceTensor(Lowering *l, const Tensor *tensor, DimSet dims, DType as, Reducer reducer) {
  Nest nest = beginReduction(l, &tensor->shape, dims);
  return reduceResult(&nest, scalarCast(&nest.b, readHere(&nest, tensor, as), computeType(as)), reducer);
}

Expr reducedCount(const Lowering *l, const Shape *shape, DimSet dims) {
  Expr count = exprConstant(l->pool, 1);
  for (int i = 0; i < shape->rank; i++)
    if (dims >> i & 1) count = exprMultiply(count, shape->sizes[i]);
  return count;
}

void noteMemoryOrder(Builder *b, MlirValue value, const ValueType *type) {
  int order[MAX_RANK];
  int64_t dims[MAX_RANK];
  if (!type->hasStrides || !definerOf(value).ptr || !memoryOrder(type, order)) return;
  for (int i = 0; i < type->shape.rank; i++) dims[i] = order[i];
  setAttribute(definerOf(value), ORDER_ATTRIBUTE, mlirDenseI64ArrayGet(b->context, type->shape.rank, dims));
}
