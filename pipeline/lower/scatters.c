// Lowerings of ops that replace some elements of a tensor, and of running totals.
#include "pipeline/lower/in_place.h"

#include <string.h>

Tensor scatterResult(Nest *nest, const Tensor *destination, const Expr *index, Scalar element, DimSet ordered,
                     const Reducer *reducer) {
  Builder *b = &nest->function->b;
  int rank = destination->shape.rank, count = 0;
  MlirValue operands[2 + MAX_RANK] = {destination->value,
                                      scalarCast(&nest->b, element, destination->dtype).value};
  for (int i = 0; i < rank; i++) operands[2 + i] = indexValue(nest, index[i]);
  MlirOperation maps = finishMaps(nest, (Values){1 + rank, operands + 1});
  for (int i = 0; i <= rank; i++) operands[1 + i] = resultAt(maps, i);
  int64_t dims[MAX_RANK] = {0};
  for (int i = 0; i < nest->shape.rank; i++)
    if (ordered >> i & 1) dims[count++] = i;
  Fields fields =
      FIELDS({"ordered", mlirDenseI64ArrayGet(b->context, count, dims)},
             {"combiner", stringAttribute(b, reducer ? combinerName(destination->dtype, *reducer) : NULL)});
  MlirValue result =
      buildValueWith(b, "fuse.insert", typeOf(destination->value), (Values){2 + rank, operands}, fields);
  return (Tensor){.value = result, .dtype = destination->dtype, .shape = destination->shape};
}

Tensor scanResult(Nest *nest, Scalar element, int dim, Reducer reducer, DType dtype) {
  Builder *b = &nest->function->b;
  Tensor values = mapResult(nest, element);
  if (!nest->shape.rank) return values;
  MlirType type = builtinTensorType(dtypeStorage(b->context, dtype), &nest->shape);
  MlirValue destination = emptyTensor(nest->function, type, &nest->shape);
  Fields fields = FIELDS({"dim", integerAttribute(b, dim)},
                         {"combiner", stringAttribute(b, combinerName(element.type, reducer))});
  MlirValue totals = buildValueWith(b, "fuse.scan", type, VALUES(values.value, destination), fields);
  return (Tensor){.value = totals, .dtype = dtype, .shape = nest->shape};
}

/// PyTorch keeps running totals of floats in f64, but those of 16-bit floats in f32.
static void lowerRunning(Lowering *l, Reducer reducer) {
  DType dtype = resultType(l, 0)->dtype;
  Nest nest = beginResult(l);
  Scalar element = readHere(&nest, operand(l, "input"), dtype);
  element = scalarCast(&nest.b, element, dtype == FUSE_F32 ? FUSE_F64 : computeType(dtype));
  yieldTensor(l, scanResult(&nest, element, nodeDim(l->node), reducer, dtype));
}

void lowerCumsum(Lowering *l) { lowerRunning(l, REDUCE_SUM); }
void lowerCumprod(Lowering *l) { lowerRunning(l, REDUCE_PRODUCT); }

/// Scatters all of `source` to `index`, which is by the loops of a nest over it.
static void scatterSource(Lowering *l, const Expr *index, DimSet ordered) {
  if (yieldIfInPlace(l, index)) return;
  const Tensor *source = operand(l, "source");
  Nest nest = beginNest(l->function, source->shape);
  yieldScatter(l, &nest, index, readHere(&nest, source, source->dtype), ordered, NULL);
}

/// Puts `source` at every `step`th position from `start`. Unless it is to be done in place, each element of
/// the result chooses between the two operands, which fuses with consumers too.
static void replaceAlong(Lowering *l, Expr start, Expr step) {
  const Tensor *input = operand(l, "input"), *source = operand(l, "source");
  int dim = nodeDim(l->node), hasDim = source->shape.rank == input->shape.rank;
  Expr index[MAX_RANK] = {0};
  if (l->isUpdate) {
    for (int i = 0, next = 0; i < input->shape.rank; i++) {
      index[i] = i == dim && !hasDim ? exprConstant(l->pool, 0) : exprLoop(next, source->shape.sizes[next]);
      next += i != dim || hasDim;
    }
    index[dim] = exprAdd(start, exprMultiply(index[dim], step));
    scatterSource(l, index, 0);
    return;
  }
  Nest nest = beginResult(l);
  Expr distance = exprSubtract(nest.index[dim], start), position = exprFloorDivide(distance, step);
  Expr length = hasDim ? source->shape.sizes[dim] : exprConstant(l->pool, 1);
  for (int i = 0, next = 0; i < input->shape.rank; i++)
    if (i != dim || hasDim) index[next++] = i == dim ? position : nest.index[i];
  Scalar element = readHere(&nest, input, input->dtype);
  if (!exprIs(length, 0)) {
    Guard inside = beginGuard(&nest, 3,
                              (Expr[]){distance, exprSubtract(exprOffset(length, -1), position),
                                       exprSubtract(exprMultiply(position, step), distance)});
    element.value = endGuard(&nest, inside, readAt(&nest, source, index, input->dtype).value, element.value);
  }
  yieldElement(l, &nest, element);
}

void lowerSliceScatter(Lowering *l) {
  const Shape *source = &operand(l, "source")->shape;
  bool steps = nodeHas(l->node, "step") && source->sizes[nodeDim(l->node)]->high > 1;
  replaceAlong(l, sliceStart(l->node), steps ? nodeSize(l->node, "step") : exprConstant(l->pool, 1));
}

void lowerSelectScatter(Lowering *l) {
  Expr size = operand(l, "input")->shape.sizes[nodeDim(l->node)];
  replaceAlong(l, wrapPosition(nodeSize(l->node, "index"), size), exprConstant(l->pool, 1));
}

void lowerDiagonalScatter(Lowering *l) {
  const Shape *source = &operand(l, "source")->shape;
  Expr loops[MAX_RANK] = {0}, index[MAX_RANK] = {0};
  for (int i = 0; i < source->rank; i++) loops[i] = exprLoop(i, source->sizes[i]);
  diagonalPosition(l, loops, index);
  scatterSource(l, index, 0);
}

void lowerAsStridedScatter(Lowering *l) {
  ValueType view = denseType(resultType(l, 0)->dtype, operand(l, "source")->shape);
  Expr loops[MAX_RANK] = {0}, strides[MAX_RANK] = {0}, index[MAX_RANK] = {0};
  for (int i = 0; i < view.shape.rank; i++) {
    loops[i] = exprLoop(i, view.shape.sizes[i]);
    strides[i] = nodeSizeAt(l->node, "strides", i);
  }
  setStrides(&view, strides);
  stridedPosition(l, loops, index);
  int order[MAX_RANK];
  scatterSource(l, index, memoryOrder(&view, order) ? 0 : ~0U);
}

static void scatterByElement(Lowering *l, const Reducer *reducer) {
  const Tensor *positions = operand(l, "index"), *source = operand(l, "source");
  int dim = nodeDim(l->node);
  Nest nest = beginNest(l->function, positions->shape);
  Expr zero = exprConstant(l->pool, 0), index[MAX_RANK] = {zero};
  for (int i = 0; i < nest.shape.rank; i++) index[i] = nest.index[i];
  Scalar element = readAt(&nest, source, index, resultType(l, 0)->dtype);
  index[dim] = checkedPosition(l, &nest, readHere(&nest, positions, FUSE_I64), dim, false);
  yieldScatter(l, &nest, index, element, 1U << dim, reducer);
}

void lowerScatter(Lowering *l) { scatterByElement(l, NULL); }
void lowerScatterAdd(Lowering *l) { scatterByElement(l, &(Reducer){REDUCE_SUM}); }

void lowerScatterReduce(Lowering *l) {
  const char *name = nodeString(l->node, "reduce", "sum");
  Reducer reducer = strcmp(name, "sum") == 0    ? REDUCE_SUM
                    : strcmp(name, "prod") == 0 ? REDUCE_PRODUCT
                    : strcmp(name, "amax") == 0 ? REDUCE_MAX
                                                : REDUCE_MIN;
  scatterByElement(l, &reducer);
}

static void scatterBySlice(Lowering *l, const Reducer *reducer) {
  const Tensor *source = operand(l, "source");
  DType dtype = resultType(l, 0)->dtype;
  int dim = nodeDim(l->node);
  Nest nest = beginNest(l->function, source->shape);
  Scalar element = readHere(&nest, source, reducer ? computeType(dtype) : dtype);
  if (operand(l, "alpha"))
    element = scalarMultiply(&nest.b, element, readHere(&nest, operand(l, "alpha"), element.type));
  Expr which = nest.shape.rank ? nest.index[dim] : exprConstant(l->pool, 0);
  nest.index[dim] =
      checkedPosition(l, &nest, readAt(&nest, operand(l, "index"), &which, FUSE_I64), dim, false);
  yieldScatter(l, &nest, nest.index, element, 1U << dim, reducer);
}

void lowerIndexCopy(Lowering *l) { scatterBySlice(l, NULL); }
void lowerIndexAdd(Lowering *l) { scatterBySlice(l, &(Reducer){REDUCE_SUM}); }

void lowerIndexPut(Lowering *l) {
  Indexing indexing;
  readIndexing(l->node, &indexing);
  Shape shape;
  indexedShape(l->node, &indexing, &shape);
  Nest nest = beginNest(l->function, shape);
  Scalar element = readHere(&nest, operand(l, "source"), resultType(l, 0)->dtype);
  Expr index[MAX_RANK];
  indexedPosition(l, &nest, &indexing, index);
  DimSet ordered = ((1U << indexing.indexShape.rank) - 1) << indexing.position;
  yieldScatter(l, &nest, index, element, ordered,
               nodeHas(l->node, "accumulate") ? &(Reducer){REDUCE_SUM} : NULL);
}
