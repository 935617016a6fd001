// The lowering of matrix products.
#include "pipeline/lower/lowering.h"

#include <string.h>

void yieldWithBias(Lowering *l, Tensor sums, int biasEnd) {
  const Tensor *bias = operand(l, "bias");
  if (!bias) {
    yieldTensor(l, sums);
    return;
  }
  Nest nest = beginResult(l);
  Scalar sum = readHere(&nest, &sums, sums.dtype);
  yieldElement(l, &nest,
               scalarAdd(&nest.b, sum, readBroadcast(&nest, bias, nest.index + biasEnd, sums.dtype)));
}

void lowerMatmul(Lowering *l) {
  const Tensor *left = operand(l, "left"), *right = operand(l, "right");
  DType dtype = computeType(left->dtype);
  Nest nest = beginResult(l);
  int rank = nest.shape.rank;
  Expr row[MAX_RANK], column[MAX_RANK];
  memcpy(row, nest.index, sizeof row);
  memcpy(column, nest.index, sizeof column);
  row[rank - 1] = column[rank - 2] = addReducedLoop(&nest, left->shape.sizes[left->shape.rank - 1]);
  Scalar x = readBroadcast(&nest, left, row + rank, dtype);
  Scalar y = readBroadcast(&nest, right, column + rank, dtype);
  yieldWithBias(l, reduceResult(&nest, scalarMultiply(&nest.b, x, y), REDUCE_SUM), rank);
}
