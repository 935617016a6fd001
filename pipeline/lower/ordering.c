// Lowerings of sorting, and of running extremes.
#include "pipeline/lower/lowering.h"

/// An i64 that orders as PyTorch does: NaN is greatest, and the two zeros are equal.
static Scalar sortKey(Builder *b, Scalar x) {
  if (!isFloat(x.type)) return scalarCast(b, x, FUSE_I64);
  DType word = x.type == FUSE_F64 ? FUSE_I64 : FUSE_I32;
  Scalar greatest = identityOf(b, word, REDUCE_MIN), zero = scalarInteger(b, word, 0);
  Scalar bits = {buildValue(b, "arith.bitcast", dtypeStorage(b->context, word), VALUES(x.value)), word};
  Scalar magnitude = scalarAnd(b, bits, greatest), negated = scalarNegate(b, magnitude);
  Scalar key = scalarWhere(b, scalarLess(b, bits, zero), negated, magnitude);
  return scalarCast(b, scalarWhere(b, scalarNotEqual(b, x, x), greatest, key), FUSE_I64);
}

/// Moves `dim` to the end of a list of sizes or positions.
static void moveLast(Expr *items, int rank, int dim) {
  for (int i = 0; i < rank - 1; i++) {
    if (i < dim) continue;
    Expr moved = items[i];
    items[i] = items[i + 1];
    items[i + 1] = moved;
  }
}

/// The positions in each row's order, with the rows along the last dimension.
static Tensor sortedPositions(Lowering *l, int dim) {
  const Tensor *input = operand(l, "input");
  Shape rows = input->shape, wanted = resultType(l, 0)->shape;
  moveLast(rows.sizes, rows.rank, dim);
  moveLast(wanted.sizes, rows.rank, dim);
  Nest nest = beginNest(l->function, rows);
  Expr index[MAX_RANK];
  for (int i = 0, next = 0; i < rows.rank; i++) index[i] = nest.index[i == dim ? rows.rank - 1 : next++];
  Scalar key = sortKey(&nest.b, readAt(&nest, input, index, computeType(input->dtype)));
  Tensor keys = mapResult(&nest, nodeHas(l->node, "descending") ? scalarNot(&nest.b, key) : key);
  Builder *b = &l->function->b;
  MlirType type = builtinTensorType(integerType(b, 64), &wanted);
  MlirValue destination = emptyTensor(l->function, type, &wanted);
  return (Tensor){.value = buildValue(b, "fuse.order", type, VALUES(keys.value, destination)),
                  .dtype = FUSE_I64,
                  .shape = wanted};
}

static Scalar readPosition(Nest *nest, const Tensor *positions, int dim) {
  Expr index[MAX_RANK] = {0};
  for (int i = 0; i < nest->shape.rank; i++) index[i] = nest->index[i];
  moveLast(index, nest->shape.rank, dim);
  return readAt(nest, positions, index, FUSE_I64);
}

/// For a tensor of rank 0, which is in order as it is.
static void yieldOnlyElement(Lowering *l) {
  lowerAlias(l);
  Nest nest = beginResult(l);
  yieldElement(l, &nest, scalarInteger(&nest.b, FUSE_I64, 0));
}

void lowerSort(Lowering *l) {
  if (!operand(l, "input")->shape.rank) {
    yieldOnlyElement(l);
    return;
  }
  int dim = nodeDim(l->node);
  Tensor positions = sortedPositions(l, dim);
  Nest nest = beginResult(l);
  MlirValue position = readPosition(&nest, &positions, dim).value;
  nest.index[nodeDim(l->node)] =
      dataIndex(&nest, buildValue(&nest.b, "arith.index_cast", indexType(&nest.b), VALUES(position)));
  yieldInputAt(l, &nest, nest.index);
  if (dim == positions.shape.rank - 1) {
    yieldTensor(l, positions);
    return;
  }
  nest = beginResult(l);
  yieldElement(l, &nest, readPosition(&nest, &positions, dim));
}

/// The position is the last so far at which the element is the running extreme, or NaN.
static void lowerRunningExtreme(Lowering *l, Reducer reducer) {
  const Tensor *input = operand(l, "input");
  if (!input->shape.rank) {
    yieldOnlyElement(l);
    return;
  }
  DType dtype = computeType(input->dtype);
  int dim = nodeDim(l->node);
  Nest nest = beginResult(l);
  Builder *b = &nest.b;
  Tensor extremes = scanResult(&nest, readHere(&nest, input, dtype), dim, reducer, input->dtype);
  yieldTensor(l, extremes);

  nest = beginResult(l);
  Scalar x = readHere(&nest, input, dtype), here = readIndex(&nest, nest.index[dim], FUSE_I64);
  Scalar leads = scalarEqual(b, x, readHere(&nest, &extremes, dtype));
  leads = scalarOr(b, leads, scalarNotEqual(b, x, x));
  yieldTensor(l, scanResult(&nest, scalarWhere(b, leads, here, scalarInteger(b, FUSE_I64, 0)), dim,
                            REDUCE_MAX, FUSE_I64));
}

void lowerCummax(Lowering *l) { lowerRunningExtreme(l, REDUCE_MAX); }
void lowerCummin(Lowering *l) { lowerRunningExtreme(l, REDUCE_MIN); }
