// Shape rules of reductions and normalizations.
#include "dialect/infer/infer.h"

DimSet reducedDims(Node *node) {
  int rank = nodeOperand(node, "input")->shape.rank;
  DimSet dims, all = (1U << rank) - 1;
  readDims(node, "dims", rank, &dims);
  return nodeLength(node, "dims") ? dims & all : all;
}

static bool addReduced(Node *node, DType dtype) {
  const Shape *input = &nodeOperand(node, "input")->shape;
  DimSet dims = reducedDims(node);
  Shape shape = {0};
  for (int i = 0; i < input->rank; i++) {
    if (!(dims >> i & 1)) appendSize(node, &shape, input->sizes[i]);
    else if (nodeHas(node, "keepdim")) appendSize(node, &shape, exprConstant(node->pool, 1));
  }
  return !node->error && addResult(node, dtype, shape);
}

static bool requireElements(Node *node) {
  const Shape *input = &nodeOperand(node, "input")->shape;
  DimSet dims = reducedDims(node);
  for (int i = 0; i < input->rank; i++)
    if (dims >> i & 1 && !requireAtMost(node, exprConstant(node->pool, 1), input->sizes[i], FUSE_ERROR_INDEX,
                                        "a reduced dimension is empty, and there is no identity"))
      return false;
  return true;
}

bool inferSum(Node *node) {
  DType input = nodeOperand(node, "input")->dtype;
  return addReduced(node, nodeDType(node, "dtype", isFloat(input) ? input : FUSE_I64));
}

bool inferMean(Node *node) {
  DType dtype = nodeDType(node, "dtype", nodeOperand(node, "input")->dtype);
  if (!isFloat(dtype)) return nodeFail(node, "not defined for %s", dtypeName(dtype));
  return requireRank(node, "correction", 0, 0) && addReduced(node, dtype);
}

bool inferExtreme(Node *node) {
  return requireElements(node) && addReduced(node, nodeOperand(node, "input")->dtype);
}
bool inferPosition(Node *node) { return requireElements(node) && addReduced(node, FUSE_I64); }
bool inferTruth(Node *node) {
  return addReduced(node, nodeOperand(node, "input")->dtype == FUSE_U8 ? FUSE_U8 : FUSE_BOOL);
}

bool inferSoftmax(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  int dim;
  return requireAccepted(node, input->dtype) &&
         wrapDim(node, nodeInt(node, "dim", 0), input->shape.rank, &dim) && inferAlias(node);
}

/// A parameter has the given sizes, and the input's dtype or the one that it computes in.
static bool checkParameter(Node *node, const char *name, const Shape *shape) {
  const ValueType *type = nodeOperand(node, name);
  DType dtype = nodeOperand(node, "input")->dtype;
  if (!type) return true;
  if (!requireRank(node, name, shape->rank, shape->rank)) return false;
  const char *what = arenaFormat(node->arena, "the sizes of '%s' and of the input", name);
  for (int i = 0; i < shape->rank; i++)
    if (!requireEqual(node, type->shape.sizes[i], shape->sizes[i], what)) return false;
  return type->dtype == computeType(dtype) || requireDType(node, name, dtype);
}

bool inferLayerNorm(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  Shape row, statistics = input->shape;
  if (!requireAccepted(node, input->dtype) || !readShape(node, "shape", &row)) return false;
  if (!row.rank) return nodeFail(node, "'shape' is empty");
  if (!requireRank(node, "input", row.rank, MAX_RANK)) return false;
  for (int i = 0; i < row.rank; i++) {
    Expr *size = &statistics.sizes[statistics.rank - row.rank + i];
    if (!requireEqual(node, *size, row.sizes[i], "'shape' and the input's last sizes")) return false;
    *size = exprConstant(node->pool, 1);
  }
  const ValueType *parameter = nodeOperand(node, nodeHas(node, "weight") ? "weight" : "bias");
  DType dtype = parameter ? parameter->dtype : input->dtype;
  return checkParameter(node, "weight", &row) && checkParameter(node, "bias", &row) && inferAlias(node) &&
         addResult(node, dtype, statistics) && addResult(node, dtype, statistics);
}

bool inferBatchNorm(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  if (!requireAccepted(node, input->dtype) || !requireRank(node, "input", 2, MAX_RANK)) return false;
  Shape channels = {1, {input->shape.sizes[1]}};
  return checkParameter(node, "mean", &channels) && checkParameter(node, "variance", &channels) &&
         checkParameter(node, "weight", &channels) && checkParameter(node, "bias", &channels) &&
         inferAlias(node);
}
