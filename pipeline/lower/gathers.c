// Lowerings of ops that read positions given by a tensor.
#include "pipeline/lower/lowering.h"

Expr checkedPosition(Lowering *l, Nest *nest, Scalar position, int dim, bool wraps) {
  Builder *b = &nest->b;
  const Shape *input = &operand(l, "input")->shape;
  Expr extent = input->rank ? input->sizes[dim] : exprConstant(l->pool, 1);
  Scalar size = readIndex(nest, extent, FUSE_I64);
  if (wraps) {
    Scalar negative = scalarLess(b, position, scalarInteger(b, FUSE_I64, 0));
    position = scalarWhere(b, negative, scalarAdd(b, position, size), position);
  }
  const char *message = arenaFormat(b->arena, "%s: an index is out of range for dimension %d, of size %s",
                                    l->node->info->name, dim, exprString(extent));
  buildAssert(b, compareIntegers(b, INT_ULT, position.value, size.value), FUSE_ERROR_INDEX, message);
  return dataIndex(nest, buildValue(b, "arith.index_cast", indexType(b), VALUES(position.value)));
}

void lowerGather(Lowering *l) {
  int dim = nodeDim(l->node);
  Nest nest = beginResult(l);
  nest.index[dim] = checkedPosition(l, &nest, readHere(&nest, operand(l, "index"), FUSE_I64), dim, false);
  yieldInputAt(l, &nest, nest.index);
}

void lowerIndexSelect(Lowering *l) {
  int dim = nodeDim(l->node);
  Nest nest = beginResult(l);
  Expr which = nest.shape.rank ? nest.index[dim] : exprConstant(l->pool, 0);
  nest.index[dim] =
      checkedPosition(l, &nest, readAt(&nest, operand(l, "index"), &which, FUSE_I64), dim, false);
  yieldInputAt(l, &nest, nest.index);
}

void lowerEmbedding(Lowering *l) {
  Nest nest = beginResult(l);
  Expr row = checkedPosition(l, &nest, readAt(&nest, operand(l, "index"), nest.index, FUSE_I64), 0, false);
  yieldInputAt(l, &nest, (Expr[]){row, nest.index[nest.shape.rank - 1]});
}

void indexedPosition(Lowering *l, Nest *nest, const Indexing *indexing, Expr *index) {
  int rank = operand(l, "input")->shape.rank;
  for (int i = 0, next = 0; i < rank; i++) {
    if (i == indexing->position) next += indexing->indexShape.rank;
    if (!(indexing->dims >> i & 1)) index[i] = nest->index[next++];
  }
  const Expr *end = nest->index + indexing->position + indexing->indexShape.rank;
  for (int i = 0, dim;
       operandItem(l, "indices", i) && wrapDim(l->node, nodeIntAt(l->node, "dims", i), rank, &dim); i++) {
    Scalar position = readBroadcast(nest, operandItem(l, "indices", i), end, FUSE_I64);
    index[dim] = checkedPosition(l, nest, position, dim, true);
  }
}

void lowerIndex(Lowering *l) {
  Indexing indexing;
  readIndexing(l->node, &indexing);
  Nest nest = beginResult(l);
  Expr index[MAX_RANK];
  indexedPosition(l, &nest, &indexing, index);
  yieldInputAt(l, &nest, index);
}
