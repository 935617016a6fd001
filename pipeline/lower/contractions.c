// Lowerings of matrix products, convolution and attention, as plain sums of products.
#include "pipeline/lower/lowering.h"

#include <math.h>
#include <string.h>

static void yieldWithBias(Lowering *l, Tensor sums, int biasEnd) {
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

void lowerConvolution(Lowering *l) {
  const Tensor *input = operand(l, "input"), *weight = operand(l, "weight");
  DType dtype = computeType(input->dtype);
  int axes = input->shape.rank - 2;
  Nest nest = beginResult(l);
  Expr filter = nest.index[1], channel = addReducedLoop(&nest, weight->shape.sizes[1]);
  int64_t groups = nodeInt(l->node, "groups", 1);
  Expr groupFilters = exprFloorDivide(weight->shape.sizes[0], exprConstant(l->pool, groups));
  Expr groupStart = exprMultiply(exprFloorDivide(filter, groupFilters), weight->shape.sizes[1]);
  Expr source[MAX_RANK] = {nest.index[0], groups == 1 ? channel : exprAdd(groupStart, channel)};
  Expr tap[MAX_RANK] = {filter, channel};
  for (int axis = 0; axis < axes; axis++) {
    Window window;
    readWindow(l->node, axis, axes, &window);
    tap[2 + axis] = addReducedLoop(&nest, window.size);
    source[2 + axis] = windowPosition(&window, nest.index[2 + axis], tap[2 + axis]);
  }
  Scalar x = readInside(&nest, input, source, scalarLiteral(&nest.b, dtype, 0));
  Scalar product = scalarMultiply(&nest.b, x, readAt(&nest, weight, tap, dtype));
  yieldWithBias(l, reduceResult(&nest, product, REDUCE_SUM), 2);
}

/// The head of the keys and values that a head of the queries attends to.
static Expr sharedHead(Lowering *l, Expr head) {
  Expr group = exprFloorDivide(operand(l, "query")->shape.sizes[1], operand(l, "key")->shape.sizes[1]);
  return exprFloorDivide(head, group);
}

static Tensor attentionScores(Lowering *l, DType dtype) {
  const Tensor *query = operand(l, "query"), *key = operand(l, "key"), *mask = operand(l, "mask");
  const Expr *sizes = query->shape.sizes;
  Nest nest = beginNest(l->function, (Shape){4, {sizes[0], sizes[1], sizes[2], key->shape.sizes[2]}});
  Builder *b = &nest.b;
  const Expr *at = nest.index;
  Expr feature = addReducedLoop(&nest, sizes[3]);
  Scalar q = readAt(&nest, query, (Expr[]){at[0], at[1], at[2], feature}, dtype);
  Scalar k = readAt(&nest, key, (Expr[]){at[0], sharedHead(l, at[1]), at[3], feature}, dtype);
  Tensor products = reduceResult(&nest, scalarMultiply(b, q, k), REDUCE_SUM);

  nest = beginNest(l->function, products.shape);
  Scalar hidden = scalarLiteral(b, dtype, -INFINITY), score = readHere(&nest, &products, dtype);
  if (operand(l, "scale")) score = scalarMultiply(b, score, readHere(&nest, operand(l, "scale"), dtype));
  else score = scalarDivide(b, score, scalarMath(b, "math.sqrt", readIndex(&nest, sizes[3], dtype)));
  if (mask && mask->dtype == FUSE_BOOL)
    score = scalarWhere(b, readHere(&nest, mask, FUSE_BOOL), score, hidden);
  else if (mask) score = scalarAdd(b, score, readHere(&nest, mask, dtype));
  if (nodeHas(l->node, "causal")) {
    Guard past = beginGuard(&nest, 1, (Expr[]){exprSubtract(at[2], at[3])});
    score.value = endGuard(&nest, past, score.value, hidden.value);
  }
  return mapResult(&nest, score);
}

static Tensor replaceValue(Lowering *l, Tensor tensor, double old, double replacement) {
  Nest nest = beginNest(l->function, tensor.shape);
  Scalar x = readHere(&nest, &tensor, tensor.dtype);
  Scalar matches = scalarEqual(&nest.b, x, scalarLiteral(&nest.b, x.type, old));
  return mapResult(&nest, scalarWhere(&nest.b, matches, scalarLiteral(&nest.b, x.type, replacement), x));
}

void lowerAttention(Lowering *l) {
  const Tensor *value = operand(l, "value");
  DType dtype = computeType(value->dtype);
  const DimSet keys = 1U << 3;
  Tensor scores = attentionScores(l, dtype);
  // A row that is all masked gives zeros.
  Tensor greatest = replaceValue(l, reduceTensor(l, &scores, keys, dtype, REDUCE_MAX), -INFINITY, 0);
  Softmax parts = softmaxParts(l, &scores, keys, &greatest);
  Tensor total = replaceValue(l, parts.total, 0, 1);

  Nest nest = beginResult(l);
  const Expr *at = nest.index;
  Expr token = addReducedLoop(&nest, value->shape.sizes[2]);
  Scalar weight = readAt(&nest, &parts.weights, (Expr[]){at[0], at[1], at[2], token}, dtype);
  Scalar v = readAt(&nest, value, (Expr[]){at[0], sharedHead(l, at[1]), token, at[3]}, dtype);
  Tensor sums = reduceResult(&nest, scalarMultiply(&nest.b, weight, v), REDUCE_SUM);

  nest = beginResult(l);
  Scalar sum = readHere(&nest, &sums, dtype);
  yieldElement(l, &nest, scalarDivide(&nest.b, sum, readHere(&nest, &total, dtype)));

  nest = beginNest(l->function, total.shape);
  Scalar logarithm = scalarMath(&nest.b, "math.log", readHere(&nest, &total, dtype));
  yieldTensor(l, mapResult(&nest, scalarAdd(&nest.b, logarithm, readHere(&nest, &greatest, dtype))));
}
