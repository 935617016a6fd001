// Shape rules of ops that replace some elements of a tensor, and of running totals.
#include "dialect/infer/infer.h"

#include <string.h>

/// `rule` gives the shape of the elements that are replaced, which `source` must have.
static bool inferLike(Node *node, bool (*rule)(Node *)) {
  const Shape *source = &nodeOperand(node, "source")->shape;
  if (!rule(node)) return false;
  Shape part = node->results.items[--node->results.count].shape;
  if (!requireRank(node, "source", part.rank, part.rank)) return false;
  for (int i = 0; i < part.rank; i++)
    if (!requireEqual(node, source->sizes[i], part.sizes[i], "the sizes of 'source' and of what it replaces"))
      return false;
  return inferAlias(node);
}

static bool requireSourceDType(Node *node) {
  return nodeOperand(node, "source")->isScalar ||
         requireDType(node, "source", nodeOperand(node, "input")->dtype);
}

bool inferSliceScatter(Node *node) { return inferLike(node, inferSlice); }
bool inferSelectScatter(Node *node) { return inferLike(node, inferSelect); }
bool inferDiagonalScatter(Node *node) { return inferLike(node, inferDiagonal); }
bool inferAsStridedScatter(Node *node) { return inferLike(node, inferAsStrided); }
bool inferIndexCopy(Node *node) {
  return requireSourceDType(node) && requireRank(node, "alpha", 0, 0) && inferLike(node, inferIndexSelect);
}

bool inferScatter(Node *node) {
  const ValueType *source = nodeOperand(node, "source");
  const Shape *index = &nodeOperand(node, "index")->shape;
  if (!requireSourceDType(node) || !inferGather(node)) return false;
  node->results.count = 0;
  if (!source->isScalar &&
      !requireRank(node, "source", index->rank > 1 ? index->rank : 0, index->rank > 1 ? index->rank : 1))
    return false;
  Expr one = exprConstant(node->pool, 1);
  for (int i = 0; !source->isScalar && i < (index->rank ? index->rank : 1); i++)
    if (!requireAtMost(node, index->rank ? index->sizes[i] : one,
                       source->shape.rank ? source->shape.sizes[i] : one, FUSE_ERROR_ARGUMENT,
                       "'index' is larger than 'source'"))
      return false;
  return inferAlias(node);
}

bool inferScatterReduce(Node *node) {
  static const char *const NAMES[] = {"sum", "prod", "amax", "amin"};
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (strcmp(nodeString(node, "reduce", ""), NAMES[i]) == 0) return inferScatter(node);
  return nodeFail(node, "'reduce' must be sum, prod, amax or amin");
}

bool inferIndexPut(Node *node) {
  if (!requireSourceDType(node) || !inferIndex(node)) return false;
  Shape part = node->results.items[--node->results.count].shape, source = nodeOperand(node, "source")->shape;
  return broadcastsTo(node, &source, &part, "source") && inferAlias(node);
}

bool inferCumsum(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  int dim;
  return wrapDim(node, nodeInt(node, "dim", 0), input->shape.rank, &dim) &&
         addResult(node, nodeDType(node, "dtype", isFloat(input->dtype) ? input->dtype : FUSE_I64),
                   input->shape);
}
