// Shape rules of matrix products and attention.
#include "dialect/infer/infer.h"

static Shape leadingSizes(const Shape *shape) {
  Shape leading = *shape;
  leading.rank -= 2;
  return leading;
}

bool inferMatmul(Node *node) {
  const ValueType *left = nodeOperand(node, "left"), *right = nodeOperand(node, "right");
  const ValueType *bias = nodeOperand(node, "bias");
  if (!requireAccepted(node, left->dtype) || !requireDType(node, "right", left->dtype) ||
      !requireDType(node, "bias", left->dtype) || !requireRank(node, "left", 2, MAX_RANK) ||
      !requireRank(node, "right", 2, MAX_RANK))
    return false;
  Shape shape = leadingSizes(&left->shape), batch = leadingSizes(&right->shape);
  const Expr *rows = left->shape.sizes + shape.rank, *columns = right->shape.sizes + batch.rank;
  return requireEqual(node, rows[1], columns[0], "the columns of 'left' and the rows of 'right'") &&
         broadcastInto(node, &shape, &batch) && appendSize(node, &shape, rows[0]) &&
         appendSize(node, &shape, columns[1]) &&
         (!bias || broadcastsTo(node, &bias->shape, &shape, "bias")) && addResult(node, left->dtype, shape);
}

bool inferAttention(Node *node) {
  DType dtype = nodeOperand(node, "query")->dtype;
  const ValueType *mask = nodeOperand(node, "mask");
  if (!requireAccepted(node, dtype) || !requireDType(node, "key", dtype) ||
      !requireDType(node, "value", dtype) || !requireRank(node, "query", 4, 4) ||
      !requireRank(node, "key", 4, 4) || !requireRank(node, "value", 4, 4) ||
      !requireRank(node, "scale", 0, 0))
    return false;
  const Expr *query = nodeOperand(node, "query")->shape.sizes, *key = nodeOperand(node, "key")->shape.sizes;
  const Expr *value = nodeOperand(node, "value")->shape.sizes;
  Shape scores = {4, {query[0], query[1], query[2], key[2]}};
  if (mask && mask->dtype != FUSE_BOOL && !isFloat(mask->dtype))
    return nodeFail(node, "'mask' must be bool or float");
  for (int i = 0; i < 3; i++)
    if (!requireEqual(node, key[i], value[i], "the leading sizes of 'key' and 'value'")) return false;
  Expr groupedHeads = exprMultiply(exprFloorDivide(query[1], key[1]), key[1]);
  return requireEqual(node, query[0], key[0], "the batch sizes of 'query' and 'key'") &&
         requireEqual(node, query[1], groupedHeads,
                      "the heads of 'query' and a multiple of those of 'key'") &&
         requireEqual(node, query[3], key[3], "the features of 'query' and 'key'") &&
         (!mask || broadcastsTo(node, &mask->shape, &scores, "mask")) &&
         addResult(node, dtype, (Shape){4, {query[0], query[1], query[2], value[3]}}) &&
         addResult(node, computeType(dtype), (Shape){3, {query[0], query[1], query[2]}});
}
