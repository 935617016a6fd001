// Dimensions, broadcasting, promotion, and the rules of pointwise ops.
#include "dialect/infer/infer.h"

#include <inttypes.h>

bool addResult(Node *node, DType dtype, Shape shape) {
  PUSH(node->arena, node->results, denseType(dtype, shape));
  return true;
}

bool wrapDim(Node *node, int64_t dim, int rank, int *wrapped) {
  int limit = rank ? rank : 1;
  *wrapped = 0;
  if (dim < -limit || dim >= limit)
    return nodeFail(node, "dimension %" PRId64 " is out of range for rank %d", dim, rank);
  *wrapped = (int)(dim < 0 ? dim + limit : dim);
  return true;
}

int nodeDim(Node *node) {
  int dim;
  wrapDim(node, nodeInt(node, "dim", 0), node->arguments[0].types->shape.rank, &dim);
  return dim;
}

bool readDims(Node *node, const char *name, int rank, DimSet *dims) {
  *dims = 0;
  for (int i = 0, dim; i < nodeLength(node, name); i++) {
    if (!wrapDim(node, nodeIntAt(node, name, i), rank, &dim)) return false;
    if (*dims >> dim & 1) return nodeFail(node, "dimension %d appears twice in '%s'", dim, name);
    *dims |= 1U << dim;
  }
  return true;
}

bool appendSize(Node *node, Shape *shape, Expr size) {
  if (shape->rank == MAX_RANK) return nodeFail(node, "the result's rank is above %d", MAX_RANK);
  shape->sizes[shape->rank++] = size;
  return true;
}

bool readShape(Node *node, const char *name, Shape *shape) {
  shape->rank = 0;
  for (int i = 0; i < nodeLength(node, name); i++)
    if (!appendSize(node, shape, nodeSizeAt(node, name, i))) return false;
  return true;
}

bool broadcastInto(Node *node, Shape *shape, const Shape *other) {
  Shape result = shape->rank < other->rank ? *other : *shape;
  for (int back = 1; back <= shape->rank && back <= other->rank; back++) {
    Expr a = shape->sizes[shape->rank - back], b = other->sizes[other->rank - back];
    if (a != b && !exprIs(a, 1) && !exprIs(b, 1) &&
        !requireEqual(node, a, b,
                      arenaFormat(node->arena, "to broadcast %s with %s, the sizes of dimension -%d",
                                  shapeString(node->arena, shape), shapeString(node->arena, other), back)))
      return false;
    result.sizes[result.rank - back] = exprIs(a, 1) || (exprIsConstant(b) && !exprIs(b, 1)) ? b : a;
  }
  *shape = result;
  return true;
}

bool broadcastsTo(Node *node, const Shape *other, const Shape *shape, const char *name) {
  if (other->rank > shape->rank)
    return nodeFail(node, "'%s' has sizes %s, which do not broadcast to %s", name,
                    shapeString(node->arena, other), shapeString(node->arena, shape));
  for (int back = 1; back <= other->rank; back++) {
    Expr size = other->sizes[other->rank - back], wanted = shape->sizes[shape->rank - back];
    if (size != wanted && !exprIs(size, 1) &&
        !requireEqual(node, size, wanted,
                      arenaFormat(node->arena, "to broadcast '%s' to %s, the sizes of dimension -%d", name,
                                  shapeString(node->arena, shape), back)))
      return false;
  }
  return true;
}

bool requireRank(Node *node, const char *name, int least, int most) {
  const ValueType *type = nodeOperand(node, name);
  if (!type || (type->shape.rank >= least && type->shape.rank <= most)) return true;
  if (least == most) return nodeFail(node, "'%s' must have rank %d, not %d", name, least, type->shape.rank);
  return nodeFail(node, "'%s' must have rank %d to %d, not %d", name, least, most, type->shape.rank);
}

bool requireDType(Node *node, const char *name, DType dtype) {
  const ValueType *type = nodeOperand(node, name);
  return !type || type->dtype == dtype ||
         nodeFail(node, "'%s' must be %s, not %s", name, dtypeName(dtype), dtypeName(type->dtype));
}

bool requireAccepted(Node *node, DType dtype) {
  Accepts accepts = node->info->accepts;
  bool accepted = accepts == ACCEPTS_ANY || (accepts == ACCEPTS_NUMBERS && dtype != FUSE_BOOL) ||
                  (accepts == ACCEPTS_FLOATS && isFloat(dtype)) ||
                  (accepts == ACCEPTS_INTEGERS && !isFloat(dtype));
  return accepted || nodeFail(node, "not defined for %s", dtypeName(dtype));
}

/// Tensors outrank tensors of rank 0, which outrank scalars. A lower rank can raise the category
/// (bool, integer, float) but not the width.
DType commonType(const Node *node) {
  Promotion promotion = node->info->promotion;
  if (promotion == PROMOTE_LOGICAL) return FUSE_BOOL;
  DType byRank[3] = {FUSE_BOOL, FUSE_BOOL, FUSE_BOOL};
  for (int i = promotion == PROMOTE_SELECT; i < node->info->paramCount; i++) {
    const ValueType *type = node->arguments[i].types;
    int rank = type->isScalar ? 2 : type->shape.rank == 0;
    byRank[rank] =
        promoteTypes(byRank[rank], type->isScalar && isFloat(type->dtype) ? FUSE_F32 : type->dtype);
  }
  DType common = byRank[0];
  for (int rank = 1; rank < 3; rank++)
    if (dtypeCategory(byRank[rank]) > dtypeCategory(common)) common = byRank[rank];
  return promotion == PROMOTE_FLOAT && !isFloat(common) ? FUSE_F32 : common;
}

bool inferPointwise(Node *node) {
  Promotion promotion = node->info->promotion;
  Shape shape = {0};
  for (int i = 0; i < node->info->paramCount; i++)
    if (!broadcastInto(node, &shape, &node->arguments[i].types->shape)) return false;
  if (promotion == PROMOTE_SELECT && !requireDType(node, node->info->params[0].name, FUSE_BOOL)) return false;
  DType common = commonType(node);
  return requireAccepted(node, common) &&
         addResult(node, promotion == PROMOTE_COMPARE ? FUSE_BOOL : common, shape);
}
