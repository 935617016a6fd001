// Shape rules of ops that create, copy and gather elements.
#include "dialect/infer/infer.h"

bool inferFull(Node *node) {
  Shape shape;
  return readShape(node, "sizes", &shape) &&
         broadcastsTo(node, &nodeOperand(node, "value")->shape, &shape, "value") &&
         addResult(node, nodeDType(node, "dtype", FUSE_F32), shape);
}

bool inferArange(Node *node) {
  Shape shape;
  if (!readShape(node, "sizes", &shape)) return false;
  if (shape.rank != 1) return nodeFail(node, "'sizes' must hold one size");
  return requireRank(node, "start", 0, 0) && requireRank(node, "step", 0, 0) &&
         addResult(node, nodeDType(node, "dtype", FUSE_I64), shape);
}

bool inferCast(Node *node) {
  return addResult(node, nodeDType(node, "dtype", FUSE_F32), nodeOperand(node, "input")->shape);
}

bool inferFlip(Node *node) {
  DimSet dims;
  return readDims(node, "dims", nodeOperand(node, "input")->shape.rank, &dims) && inferAlias(node);
}

/// PyTorch lets a tensor of sizes [0] join tensors of any rank.
static bool isPlaceholder(const Shape *shape) { return shape->rank == 1 && exprIs(shape->sizes[0], 0); }

bool inferCat(Node *node) {
  const Argument *inputs = nodeArgument(node, "inputs");
  Shape shape = inputs->types[0].shape;
  DType dtype = FUSE_BOOL;
  for (int i = 0; i < inputs->count; i++) {
    dtype = promoteTypes(dtype, inputs->types[i].dtype);
    if (isPlaceholder(&shape)) shape = inputs->types[i].shape;
  }
  int dim;
  if (shape.rank == 0) return nodeFail(node, "tensors of rank 0 cannot be joined");
  if (!wrapDim(node, nodeInt(node, "dim", 0), shape.rank, &dim)) return false;
  shape.sizes[dim] = exprConstant(node->pool, 0);
  for (int i = 0; i < inputs->count; i++) {
    const Shape *piece = &inputs->types[i].shape;
    if (isPlaceholder(piece)) continue;
    if (piece->rank != shape.rank)
      return nodeFail(node, "input %d has rank %d, not %d", i, piece->rank, shape.rank);
    for (int d = 0; d < shape.rank; d++) {
      if (d == dim) shape.sizes[d] = exprAdd(shape.sizes[d], piece->sizes[d]);
      else if (!requireEqual(node, shape.sizes[d], piece->sizes[d], "sizes beside the joined dimension"))
        return false;
    }
  }
  return addResult(node, dtype, shape);
}

bool inferPad(Node *node) {
  Shape shape = nodeOperand(node, "input")->shape;
  int margins = nodeLength(node, "margins");
  if (margins % 2 || margins > 2 * shape.rank)
    return nodeFail(node, "'margins' must hold a pair for each of at most %d dimensions", shape.rank);
  for (int i = 0; i < margins; i++) {
    Expr *size = &shape.sizes[shape.rank - 1 - i / 2];
    *size = exprAdd(*size, nodeSizeAt(node, "margins", i));
  }
  return requireRank(node, "value", 0, 0) && addResult(node, nodeOperand(node, "input")->dtype, shape);
}

static bool requireIndices(Node *node, const char *name) {
  const Argument *indices = nodeArgument(node, name);
  for (int i = 0; i < indices->count; i++)
    if (indices->types[i].dtype != FUSE_I64 && indices->types[i].dtype != FUSE_I32)
      return nodeFail(node, "'%s' must be i64 or i32, not %s", name, dtypeName(indices->types[i].dtype));
  return true;
}

bool inferGather(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  const Shape *index = &nodeOperand(node, "index")->shape;
  int rank = input->shape.rank, dim;
  if (!requireIndices(node, "index") ||
      !requireRank(node, "index", rank > 1 ? rank : 0, rank > 1 ? rank : 1) ||
      !wrapDim(node, nodeInt(node, "dim", 0), rank, &dim))
    return false;
  for (int i = 0; i < rank; i++)
    if (i != dim && !requireAtMost(node, index->sizes[i], input->shape.sizes[i], FUSE_ERROR_ARGUMENT,
                                   "'index' is larger than the input beside the gathered dimension"))
      return false;
  return addResult(node, input->dtype, *index);
}

bool inferIndexSelect(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  Shape shape = input->shape;
  int dim;
  if (!requireIndices(node, "index") || !requireRank(node, "index", 0, 1) ||
      !wrapDim(node, nodeInt(node, "dim", 0), shape.rank, &dim))
    return false;
  Expr count = elementTotal(node->pool, &nodeOperand(node, "index")->shape);
  shape.sizes[dim] = count;
  return (shape.rank ||
          requireEqual(node, count, exprConstant(node->pool, 1), "the numbers of indices and elements")) &&
         addResult(node, input->dtype, shape);
}

bool inferEmbedding(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  Shape shape = nodeOperand(node, "index")->shape;
  return requireIndices(node, "index") && requireRank(node, "input", 2, 2) &&
         appendSize(node, &shape, input->shape.sizes[1]) && addResult(node, input->dtype, shape);
}

static bool inferBags(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  if (!requireAccepted(node, input->dtype) || !requireRank(node, "input", 2, 2) ||
      !requireIndices(node, "index") || !requireRank(node, "index", 1, 1) ||
      !requireIndices(node, "bounds") || !requireRank(node, "bounds", 1, 1))
    return false;
  Expr bounds = nodeOperand(node, "bounds")->shape.sizes[0];
  return requireAtMost(node, exprConstant(node->pool, 1), bounds, FUSE_ERROR_ARGUMENT,
                       "'bounds' must not be empty") &&
         addResult(node, input->dtype, (Shape){2, {exprOffset(bounds, -1), input->shape.sizes[1]}});
}

bool inferBagSum(Node *node) {
  const ValueType *weights = nodeOperand(node, "weights");
  if (!inferBags(node)) return false;
  return !weights || (requireDType(node, "weights", nodeOperand(node, "input")->dtype) &&
                      requireRank(node, "weights", 1, 1) &&
                      requireEqual(node, weights->shape.sizes[0], nodeOperand(node, "index")->shape.sizes[0],
                                   "the sizes of 'weights' and 'index'"));
}

bool inferBagMax(Node *node) {
  return inferBags(node) && addResult(node, FUSE_I64, node->results.items[0].shape);
}

bool readIndexing(Node *node, Indexing *indexing) {
  const Argument *indices = nodeArgument(node, "indices");
  *indexing = (Indexing){0};
  if (nodeLength(node, "dims") != indices->count)
    return nodeFail(node, "there must be one of 'dims' for each index");
  if (!readDims(node, "dims", nodeOperand(node, "input")->shape.rank, &indexing->dims)) return false;
  for (int i = 0; i < indices->count; i++)
    if (!broadcastInto(node, &indexing->indexShape, &indices->types[i].shape)) return false;
  int first = __builtin_ctz(indexing->dims);
  DimSet run = indexing->dims >> first;
  bool adjacent = (run & (run + 1)) == 0;
  indexing->position = adjacent ? first : 0;
  return true;
}

bool indexedShape(Node *node, const Indexing *indexing, Shape *shape) {
  const Shape *input = &nodeOperand(node, "input")->shape;
  *shape = (Shape){0};
  for (int i = 0; i < input->rank; i++) {
    for (int j = 0; i == indexing->position && j < indexing->indexShape.rank; j++)
      appendSize(node, shape, indexing->indexShape.sizes[j]);
    if (!(indexing->dims >> i & 1)) appendSize(node, shape, input->sizes[i]);
  }
  return !node->error;
}

bool inferIndex(Node *node) {
  Indexing indexing;
  Shape shape;
  return requireRank(node, "input", 1, MAX_RANK) && requireIndices(node, "indices") &&
         readIndexing(node, &indexing) && indexedShape(node, &indexing, &shape) &&
         addResult(node, nodeOperand(node, "input")->dtype, shape);
}
