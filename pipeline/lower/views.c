// Lowerings of ops that move elements to other positions. Each is a copy with an index formula, which
// fusion folds into whatever reads it.
#include "pipeline/lower/lowering.h"

void yieldInputAt(Lowering *l, Nest *nest, const Expr *index) {
  const Tensor *input = operand(l, "input");
  yieldElement(l, nest, readAt(nest, input, index, input->dtype));
}

void lowerReshape(Lowering *l) {
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  reshapeIndex(nest.shape.rank, nest.shape.sizes, nest.index, &operand(l, "input")->shape, index);
  yieldViewAt(l, &nest, index);
}

void lowerPermute(Lowering *l) {
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  for (int i = 0, dim;
       i < nest.shape.rank && wrapDim(l->node, nodeIntAt(l->node, "dims", i), nest.shape.rank, &dim); i++)
    index[dim] = nest.index[i];
  yieldViewAt(l, &nest, index);
}

static void yieldSlice(Lowering *l, Expr start, Expr step) {
  Nest nest = beginResult(l);
  Expr *position = &nest.index[nodeDim(l->node)];
  *position = exprAdd(start, step ? exprMultiply(*position, step) : *position);
  yieldViewAt(l, &nest, nest.index);
}

void lowerSlice(Lowering *l) { yieldSlice(l, sliceStart(l->node), nodeSize(l->node, "step")); }

void lowerSplit(Lowering *l) {
  Expr start = exprConstant(l->pool, 0);
  for (int i = 0; i < l->node->results.count; i++) {
    yieldSlice(l, start, NULL);
    start = exprAdd(start, nodeSizeAt(l->node, "lengths", i));
  }
}

void lowerSelect(Lowering *l) {
  const Shape *input = &operand(l, "input")->shape;
  int dim = nodeDim(l->node);
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  for (int i = 0, next = 0; i < input->rank; i++)
    index[i] = i == dim ? wrapPosition(nodeSize(l->node, "index"), input->sizes[i]) : nest.index[next++];
  yieldViewAt(l, &nest, index);
}

void diagonalPosition(Lowering *l, const Expr *at, Expr *index) {
  int first, second, next = 0;
  readDiagonal(l->node, &first, &second);
  Expr offset = nodeSize(l->node, "offset");
  for (int i = 0; i < operand(l, "input")->shape.rank; i++)
    if (i != first && i != second) index[i] = at[next++];
  index[second] = exprAdd(at[next], exprMax(offset, exprConstant(l->pool, 0)));
  index[first] = exprSubtract(index[second], offset);
}

void lowerDiagonal(Lowering *l) {
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  diagonalPosition(l, nest.index, index);
  yieldViewAt(l, &nest, index);
}

void lowerUnfold(Lowering *l) {
  Nest nest = beginResult(l);
  Expr *position = &nest.index[nodeDim(l->node)], tap = nest.index[operand(l, "input")->shape.rank];
  *position = exprAdd(exprMultiply(*position, nodeSize(l->node, "step")), tap);
  yieldInputAt(l, &nest, nest.index);
}

/// Each position sums over the few windows that can hold it, so nothing is scattered.
void lowerFold(Lowering *l) {
  const Tensor *input = operand(l, "input");
  Nest nest = beginResult(l);
  int rank = nest.shape.rank, dim;
  wrapDim(l->node, nodeInt(l->node, "dim", 0), rank, &dim);
  Expr step = nodeSize(l->node, "step"), position = nest.index[dim];
  Expr earlier = addReducedLoop(&nest, exprCeilDivide(input->shape.sizes[rank], step));
  nest.index[dim] = exprSubtract(exprFloorDivide(position, step), earlier);
  nest.index[rank] = exprSubtract(position, exprMultiply(nest.index[dim], step));
  Scalar x = readInside(&nest, input, nest.index, scalarLiteral(&nest.b, computeType(input->dtype), 0));
  yieldTensor(l, reduceResult(&nest, x, REDUCE_SUM));
}

void stridedPosition(Lowering *l, const Expr *at, Expr *index) {
  const ValueType *input = nodeOperand(l->node, "input");
  Expr position = nodeHas(l->node, "offset") ? nodeSize(l->node, "offset") : exprConstant(l->pool, 0);
  for (int i = 0; i < nodeLength(l->node, "strides"); i++)
    position = exprAdd(position, exprMultiply(at[i], nodeSizeAt(l->node, "strides", i)));
  int order[MAX_RANK];
  memoryOrder(input, order);
  Shape stored = input->shape;
  Expr inMemory[MAX_RANK];
  for (int i = 0; i < stored.rank; i++) stored.sizes[i] = input->shape.sizes[order[i]];
  unflattenIndex(&stored, position, inMemory);
  for (int i = 0; i < stored.rank; i++) index[order[i]] = inMemory[i];
}

void lowerAsStrided(Lowering *l) {
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  stridedPosition(l, nest.index, index);
  yieldInputAt(l, &nest, index);
}

void lowerFlip(Lowering *l) {
  Nest nest = beginResult(l);
  DimSet dims;
  readDims(l->node, "dims", nest.shape.rank, &dims);
  for (int i = 0; i < nest.shape.rank; i++)
    if (dims >> i & 1) nest.index[i] = exprSubtract(exprOffset(nest.shape.sizes[i], -1), nest.index[i]);
  yieldInputAt(l, &nest, nest.index);
}

Scalar readInside(Nest *nest, const Tensor *tensor, const Expr *index, Scalar otherwise) {
  if (exprIs(elementTotal(nest->function->pool, &tensor->shape), 0)) return otherwise;
  Guard guard = beginBoundsGuard(nest, &tensor->shape, index);
  Scalar inside = readAt(nest, tensor, index, otherwise.type);
  return (Scalar){endGuard(nest, guard, inside.value, otherwise.value), otherwise.type};
}

void lowerCat(Lowering *l) {
  Nest nest = beginResult(l);
  int dim;
  wrapDim(l->node, nodeInt(l->node, "dim", 0), nest.shape.rank, &dim);
  Scalar element = scalarLiteral(&nest.b, resultType(l, 0)->dtype, 0);
  for (int i = 0; operandItem(l, "inputs", i); i++) {
    const Tensor *piece = operandItem(l, "inputs", i);
    if (piece->shape.rank != nest.shape.rank) continue;
    element = readInside(&nest, piece, nest.index, element);
    nest.index[dim] = exprSubtract(nest.index[dim], piece->shape.sizes[dim]);
  }
  yieldElement(l, &nest, element);
}

void lowerPad(Lowering *l) {
  const Tensor *input = operand(l, "input");
  Nest nest = beginResult(l);
  for (int i = 0; i < nodeLength(l->node, "margins"); i += 2) {
    Expr *position = &nest.index[nest.shape.rank - 1 - i / 2];
    *position = exprSubtract(*position, nodeSizeAt(l->node, "margins", i));
  }
  Scalar margin = readHere(&nest, operand(l, "value"), input->dtype);
  yieldElement(l, &nest, readInside(&nest, input, nest.index, margin));
}
