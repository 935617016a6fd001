// Shape rules of views.
#include "dialect/infer/infer.h"

/// Positions beyond this, such as the INT64_MAX that stands for an open end, are past any tensor.
static const int64_t FAR = INT64_C(1) << 60;

static const ValueType *inputOf(const Node *node) { return nodeOperand(node, "input"); }

bool inferAlias(Node *node) { return addResult(node, inputOf(node)->dtype, inputOf(node)->shape); }

bool inferReshape(Node *node) {
  Shape shape;
  if (!readShape(node, "sizes", &shape)) return false;
  Expr total = elementTotal(node->pool, &inputOf(node)->shape);
  int open = -1;
  for (int i = 0; i < shape.rank; i++) {
    if (!exprIs(shape.sizes[i], -1)) continue;
    if (open >= 0) return nodeFail(node, "only one size may be -1");
    open = i;
    shape.sizes[i] = exprConstant(node->pool, 1);
  }
  if (open >= 0) {
    Expr others = elementTotal(node->pool, &shape);
    if (exprIs(others, 0)) return nodeFail(node, "-1 is ambiguous beside a size of 0");
    shape.sizes[open] = exprFloorDivide(total, others);
  }
  return requireEqual(node, total, elementTotal(node->pool, &shape), "the old and new numbers of elements") &&
         addResult(node, inputOf(node)->dtype, shape);
}

bool inferPermute(Node *node) {
  const Shape *input = &inputOf(node)->shape;
  Shape shape = *input;
  DimSet dims;
  if (nodeLength(node, "dims") != input->rank)
    return nodeFail(node, "'dims' must list all %d dimensions", input->rank);
  if (!readDims(node, "dims", input->rank, &dims)) return false;
  for (int i = 0, dim; i < input->rank && wrapDim(node, nodeIntAt(node, "dims", i), input->rank, &dim); i++)
    shape.sizes[i] = input->sizes[dim];
  return addResult(node, inputOf(node)->dtype, shape);
}

bool inferExpand(Node *node) {
  const Shape *input = &inputOf(node)->shape;
  Shape shape;
  if (!readShape(node, "sizes", &shape)) return false;
  for (int back = 1; back <= shape.rank && back <= input->rank; back++)
    if (exprIs(shape.sizes[shape.rank - back], -1))
      shape.sizes[shape.rank - back] = input->sizes[input->rank - back];
  return broadcastsTo(node, input, &shape, "input") && addResult(node, inputOf(node)->dtype, shape);
}

bool inferUnsqueeze(Node *node) {
  const Shape *input = &inputOf(node)->shape;
  Shape shape = {0};
  int dim;
  if (!wrapDim(node, nodeInt(node, "dim", 0), input->rank + 1, &dim)) return false;
  for (int i = 0, next = 0; i <= input->rank; i++)
    if (!appendSize(node, &shape, i == dim ? exprConstant(node->pool, 1) : input->sizes[next++]))
      return false;
  return addResult(node, inputOf(node)->dtype, shape);
}

bool inferSqueeze(Node *node) {
  const Shape *input = &inputOf(node)->shape;
  Shape shape = {0};
  DimSet dims;
  if (!readDims(node, "dims", input->rank, &dims)) return false;
  for (int i = 0; i < input->rank; i++)
    if (!(dims >> i & 1) || !exprIs(input->sizes[i], 1)) appendSize(node, &shape, input->sizes[i]);
  return addResult(node, inputOf(node)->dtype, shape);
}

Expr wrapPosition(Expr position, Expr size) {
  ExprPool *pool = size->pool;
  Expr isNegative = exprMin(exprMax(exprScale(position, -1), exprConstant(pool, 0)), exprConstant(pool, 1));
  return exprAdd(position, exprMultiply(isNegative, size));
}

static Expr sliceBound(Node *node, const char *name, Expr absent) {
  Expr size = inputOf(node)->shape.sizes[nodeDim(node)], zero = exprConstant(node->pool, 0);
  Expr bound = nodeSize(node, name);
  if (!bound) return absent;
  if (bound->low > FAR) return size;
  return bound->high < -FAR ? zero : exprMax(wrapPosition(bound, size), zero);
}

// A start past the end leaves nothing to read, so it needs no upper limit.
Expr sliceStart(Node *node) { return sliceBound(node, "start", exprConstant(node->pool, 0)); }

static bool readDim(Node *node, int *dim) {
  return requireRank(node, "input", 1, MAX_RANK) &&
         wrapDim(node, nodeInt(node, "dim", 0), inputOf(node)->shape.rank, dim);
}

bool inferSlice(Node *node) {
  Shape shape = inputOf(node)->shape;
  Expr one = exprConstant(node->pool, 1), step = nodeHas(node, "step") ? nodeSize(node, "step") : one;
  int dim;
  if (!readDim(node, &dim) || !requireAtMost(node, one, step, FUSE_ERROR_ARGUMENT, "'step' must be positive"))
    return false;
  Expr end = exprMin(sliceBound(node, "end", shape.sizes[dim]), shape.sizes[dim]);
  Expr length = exprMax(exprSubtract(end, sliceStart(node)), exprConstant(node->pool, 0));
  shape.sizes[dim] = step->low > FAR ? exprMin(length, one) : exprCeilDivide(length, step);
  return addResult(node, inputOf(node)->dtype, shape);
}

bool inferSelect(Node *node) {
  const Shape *input = &inputOf(node)->shape;
  Shape shape = {0};
  int dim;
  if (!readDim(node, &dim)) return false;
  Expr index = nodeSize(node, "index"), size = input->sizes[dim];
  const char *outside =
      arenaFormat(node->arena, "index %s is out of range for size %s", exprString(index), exprString(size));
  for (int i = 0; i < input->rank; i++)
    if (i != dim) appendSize(node, &shape, input->sizes[i]);
  return requireAtMost(node, exprScale(size, -1), index, FUSE_ERROR_INDEX, outside) &&
         requireAtMost(node, index, exprOffset(size, -1), FUSE_ERROR_INDEX, outside) &&
         addResult(node, inputOf(node)->dtype, shape);
}

bool inferSplit(Node *node) {
  Shape shape = inputOf(node)->shape;
  int dim;
  if (!readDim(node, &dim)) return false;
  Expr size = shape.sizes[dim], total = exprConstant(node->pool, 0);
  for (int i = 0; i < nodeLength(node, "lengths"); i++) {
    shape.sizes[dim] = nodeSizeAt(node, "lengths", i);
    total = exprAdd(total, shape.sizes[dim]);
    addResult(node, inputOf(node)->dtype, shape);
  }
  return requireEqual(node, total, size, "the sum of 'lengths' and the size of the dimension");
}

bool readDiagonal(Node *node, int *first, int *second) {
  int rank = inputOf(node)->shape.rank;
  return requireRank(node, "input", 2, MAX_RANK) && wrapDim(node, nodeInt(node, "first", 0), rank, first) &&
         wrapDim(node, nodeInt(node, "second", 0), rank, second) &&
         (*first != *second || nodeFail(node, "'first' and 'second' are the same dimension"));
}

bool inferDiagonal(Node *node) {
  const Shape *input = &inputOf(node)->shape;
  Shape shape = {0};
  int first, second;
  if (!readDiagonal(node, &first, &second)) return false;
  for (int i = 0; i < input->rank; i++)
    if (i != first && i != second) appendSize(node, &shape, input->sizes[i]);
  Expr offset = nodeSize(node, "offset"), zero = exprConstant(node->pool, 0);
  Expr length = exprMin(exprAdd(input->sizes[first], exprMin(offset, zero)),
                        exprSubtract(input->sizes[second], exprMax(offset, zero)));
  return appendSize(node, &shape, exprMax(length, zero)) && addResult(node, inputOf(node)->dtype, shape);
}

/// Turns `shape` into that of its windows. A tensor of rank 0 has one window, and no dimension that counts
/// it.
static bool unfoldShape(Node *node, Shape *shape, Expr length) {
  Expr one = exprConstant(node->pool, 1), step = nodeSize(node, "step");
  int dim;
  if (!wrapDim(node, nodeInt(node, "dim", 0), shape->rank, &dim)) return false;
  Expr size = shape->rank ? shape->sizes[dim] : one;
  if (!requireAtMost(node, one, step, FUSE_ERROR_ARGUMENT, "'step' must be positive") ||
      !requireAtMost(node, length, size, FUSE_ERROR_ARGUMENT, "a window is longer than the dimension"))
    return false;
  shape->sizes[dim] = exprOffset(exprFloorDivide(exprSubtract(size, length), step), 1);
  return appendSize(node, shape, length);
}

bool inferUnfold(Node *node) {
  Shape shape = inputOf(node)->shape;
  return unfoldShape(node, &shape, nodeSize(node, "length")) && addResult(node, inputOf(node)->dtype, shape);
}

bool inferFold(Node *node) {
  const ValueType *input = inputOf(node);
  Shape shape;
  if (!requireAccepted(node, input->dtype) || !readShape(node, "sizes", &shape)) return false;
  if (!shape.rank) return nodeFail(node, "'sizes' is empty");
  Shape windows = shape;
  if (!requireRank(node, "input", shape.rank + 1, shape.rank + 1) ||
      !unfoldShape(node, &windows, input->shape.sizes[shape.rank]))
    return false;
  for (int i = 0; i < shape.rank; i++)
    if (!requireEqual(node, input->shape.sizes[i], windows.sizes[i],
                      "the sizes of the input and of the windows"))
      return false;
  return addResult(node, input->dtype, shape);
}

bool inferAsStrided(Node *node) {
  Shape shape;
  int order[MAX_RANK];
  if (!readShape(node, "sizes", &shape)) return false;
  if (nodeLength(node, "strides") != shape.rank)
    return nodeFail(node, "there must be a stride for each size");
  if (!memoryOrder(inputOf(node), order)) return nodeFail(node, "the input must be dense");
  Expr zero = exprConstant(node->pool, 0), last = nodeHas(node, "offset") ? nodeSize(node, "offset") : zero;
  if (!requireAtMost(node, zero, last, FUSE_ERROR_ARGUMENT, "'offset' must not be negative")) return false;
  for (int i = 0; i < shape.rank; i++) {
    Expr stride = nodeSizeAt(node, "strides", i);
    if (!requireAtMost(node, zero, stride, FUSE_ERROR_ARGUMENT, "a stride must not be negative"))
      return false;
    last = exprAdd(last, exprMultiply(exprOffset(shape.sizes[i], -1), stride));
  }
  Expr limit = exprOffset(elementTotal(node->pool, &inputOf(node)->shape), -1);
  return (exprIs(elementTotal(node->pool, &shape), 0) ||
          requireAtMost(node, last, limit, FUSE_ERROR_ARGUMENT,
                        "the view reaches past the end of the input")) &&
         addResult(node, inputOf(node)->dtype, shape);
}

bool inferBitcast(Node *node) {
  DType from = inputOf(node)->dtype, to = nodeDType(node, "dtype", from);
  if (dtypeBytes(from) != dtypeBytes(to) || (to == FUSE_BOOL && from != FUSE_BOOL))
    return nodeFail(node, "cannot view %s as %s", dtypeName(from), dtypeName(to));
  return addResult(node, to, inputOf(node)->shape);
}
