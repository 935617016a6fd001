// The lowering of attention to its plain formula, which fuse-match-attention finds as it does any other.
#include "pipeline/lower/lowering.h"

#include <math.h>

/// The head of the keys and values that a head of the queries attends to.
static Expr sharedHead(Lowering *l, Expr head) {
  Expr group = exprFloorDivide(operand(l, "query")->shape.sizes[1], operand(l, "key")->shape.sizes[1]);
  return exprFloorDivide(head, group);
}

static Scalar reciprocal(Builder *b, Scalar x) { return scalarDivide(b, scalarLiteral(b, x.type, 1), x); }

static Tensor attentionProducts(Lowering *l, DType dtype) {
  const Tensor *query = operand(l, "query"), *key = operand(l, "key");
  const Expr *sizes = query->shape.sizes;
  Nest nest = beginNest(l->function, (Shape){4, {sizes[0], sizes[1], sizes[2], key->shape.sizes[2]}});
  Builder *b = &nest.b;
  const Expr *at = nest.index;
  Expr feature = addReducedLoop(&nest, sizes[3]);
  Scalar q = readAt(&nest, query, (Expr[]){at[0], at[1], at[2], feature}, dtype);
  Scalar k = readAt(&nest, key, (Expr[]){at[0], sharedHead(l, at[1]), at[3], feature}, dtype);
  return reduceResult(&nest, scalarMultiply(b, q, k), REDUCE_SUM);
}

static Tensor attentionScores(Lowering *l, const Tensor *products) {
  const Tensor *mask = operand(l, "mask");
  DType dtype = products->dtype;
  Nest nest = beginNest(l->function, products->shape);
  Builder *b = &nest.b;
  const Expr *at = nest.index, *sizes = operand(l, "query")->shape.sizes;
  Scalar scale = operand(l, "scale")
                     ? readHere(&nest, operand(l, "scale"), dtype)
                     : reciprocal(b, scalarMath(b, "math.sqrt", readIndex(&nest, sizes[3], dtype)));
  Scalar score = scalarMultiply(b, readHere(&nest, products, dtype), scale);
  Scalar hidden = scalarLiteral(b, dtype, -INFINITY);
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

static Tensor logSumExp(Lowering *l, const Tensor *total, const Tensor *greatest) {
  Nest nest = beginNest(l->function, resultType(l, 1)->shape);
  nest.index[3] = exprConstant(l->pool, 0);
  Scalar logarithm = scalarMath(&nest.b, "math.log", readAt(&nest, total, nest.index, total->dtype));
  return mapResult(&nest, scalarAdd(&nest.b, logarithm, readAt(&nest, greatest, nest.index, total->dtype)));
}

void lowerAttention(Lowering *l) {
  const Tensor *value = operand(l, "value");
  DType dtype = computeType(value->dtype);
  const DimSet keys = 1U << 3;
  Tensor products = attentionProducts(l, dtype), scores = attentionScores(l, &products);
  // A row that is all masked gives zeros.
  Tensor greatest = replaceValue(l, reduceTensor(l, &scores, keys, dtype, REDUCE_MAX), -INFINITY, 0);
  Softmax parts = softmaxParts(l, &scores, keys, &greatest);
  Tensor total = replaceValue(l, parts.total, 0, 1), statistic = logSumExp(l, &total, &greatest);

  Nest nest = beginResult(l);
  const Expr *at = nest.index;
  Expr token = addReducedLoop(&nest, value->shape.sizes[2]);
  Scalar weight = readAt(&nest, &parts.weights, (Expr[]){at[0], at[1], at[2], token}, dtype);
  Scalar v = readAt(&nest, value, (Expr[]){at[0], sharedHead(l, at[1]), token, at[3]}, dtype);
  Tensor sums = reduceResult(&nest, scalarMultiply(&nest.b, weight, v), REDUCE_SUM);

  nest = beginResult(l);
  Scalar share = reciprocal(&nest.b, readHere(&nest, &total, dtype));
  yieldElement(l, &nest, scalarMultiply(&nest.b, readHere(&nest, &sums, dtype), share));
  yieldTensor(l, statistic);
}
