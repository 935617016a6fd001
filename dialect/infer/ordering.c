// Shape rules of ops that give elements by their order, with their positions.
#include "dialect/infer/infer.h"

static bool addWithPositions(Node *node, Shape shape) {
  return addResult(node, nodeOperand(node, "input")->dtype, shape) && addResult(node, FUSE_I64, shape);
}

bool inferCummax(Node *node) {
  const Shape *shape = &nodeOperand(node, "input")->shape;
  int dim;
  return wrapDim(node, nodeInt(node, "dim", 0), shape->rank, &dim) && addWithPositions(node, *shape);
}

bool inferSort(Node *node) {
  Shape shape = nodeOperand(node, "input")->shape;
  int dim;
  if (!wrapDim(node, nodeInt(node, "dim", 0), shape.rank, &dim)) return false;
  Expr count = nodeSize(node, "count"), length = shape.rank ? shape.sizes[dim] : exprConstant(node->pool, 1);
  if (count) shape.sizes[dim] = count;
  return (!count || requireAtMost(node, count, length, FUSE_ERROR_ARGUMENT,
                                  "'count' is more than there are elements")) &&
         addWithPositions(node, shape);
}
