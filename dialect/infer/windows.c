// Shape rules of convolution and pooling.
#include "dialect/infer/infer.h"

/// A list of one setting serves all axes.
static bool readSetting(Node *node, const char *name, int axis, int axes, int64_t least, int64_t *setting) {
  int length = nodeLength(node, name);
  if (length > 1 && length != axes) return nodeFail(node, "'%s' must hold 1 or %d numbers", name, axes);
  if (length) *setting = nodeIntAt(node, name, length > 1 ? axis : 0);
  return (*setting >= least && *setting <= INT32_MAX) || nodeFail(node, "'%s' is out of range", name);
}

bool readWindow(Node *node, int axis, int axes, Window *window) {
  const ValueType *weight = nodeOperand(node, "weight");
  int64_t size = 0;
  if (!weight && !readSetting(node, "window", axis, axes, 1, &size)) return false;
  *window = weight ? (Window){weight->shape.sizes[2 + axis], 1, 0, 1}
                   : (Window){exprConstant(node->pool, size), size, 0, 1};
  if (!readSetting(node, "stride", axis, axes, 1, &window->stride) ||
      !readSetting(node, "padding", axis, axes, 0, &window->padding) ||
      !readSetting(node, "dilation", axis, axes, 1, &window->dilation))
    return false;
  return weight || 2 * window->padding <= (size - 1) * window->dilation + 1 ||
         nodeFail(node, "'padding' must be at most half of the window");
}

Expr windowPosition(const Window *window, Expr output, Expr tap) {
  return exprOffset(exprAdd(exprScale(output, window->stride), exprScale(tap, window->dilation)),
                    -window->padding);
}

/// Replaces the last `axes` sizes by the number of windows along each.
static bool slideWindows(Node *node, int axes, Shape *shape) {
  for (int axis = 0; axis < axes; axis++) {
    Window window;
    if (!readWindow(node, axis, axes, &window)) return false;
    Expr *size = &shape->sizes[shape->rank - axes + axis];
    Expr stride = exprConstant(node->pool, window.stride);
    Expr room = exprSubtract(exprOffset(*size, 2 * window.padding - 1),
                             exprScale(exprOffset(window.size, -1), window.dilation));
    // With ceil_mode the last window may overhang, but it must start before the trailing padding.
    *size = nodeHas(node, "ceil_mode") ? exprMin(exprOffset(exprCeilDivide(room, stride), 1),
                                                 exprCeilDivide(exprOffset(*size, window.padding), stride))
                                       : exprOffset(exprFloorDivide(room, stride), 1);
    if (!requireAtMost(node, exprConstant(node->pool, 1), *size, FUSE_ERROR_ARGUMENT,
                       "the window is larger than the padded input"))
      return false;
  }
  return true;
}

/// What both kinds of convolution check. `shape` becomes the input's, with the result's channels.
static bool checkConvolution(Node *node, bool isTransposed, Shape *shape) {
  const ValueType *input = nodeOperand(node, "input"), *bias = nodeOperand(node, "bias");
  const Expr *weight = nodeOperand(node, "weight")->shape.sizes;
  int64_t groups = nodeInt(node, "groups", 1);
  *shape = input->shape;
  if (groups < 1) return nodeFail(node, "'groups' must be positive");
  if (!requireAccepted(node, input->dtype) || !requireDType(node, "weight", input->dtype) ||
      !requireDType(node, "bias", input->dtype) || !requireRank(node, "input", 3, 5) ||
      !requireRank(node, "weight", shape->rank, shape->rank) || !requireRank(node, "bias", 1, 1))
    return false;
  Expr grouped = exprScale(exprFloorDivide(weight[0], exprConstant(node->pool, groups)), groups);
  Expr sizes[] = {weight[0], exprScale(weight[1], groups)};
  shape->sizes[1] = sizes[isTransposed];
  return requireEqual(node, input->shape.sizes[1], sizes[!isTransposed],
                      "the channels of the input and the weight") &&
         requireEqual(node, weight[0], grouped,
                      isTransposed ? "the number of channels and a multiple of 'groups'"
                                   : "the number of filters and a multiple of 'groups'") &&
         (!bias ||
          requireEqual(node, bias->shape.sizes[0], shape->sizes[1], "the numbers of biases and filters"));
}

bool inferConvolution(Node *node) {
  Shape shape;
  return checkConvolution(node, false, &shape) && slideWindows(node, shape.rank - 2, &shape) &&
         addResult(node, nodeOperand(node, "input")->dtype, shape);
}

bool inferTransposedConvolution(Node *node) {
  Shape shape;
  if (!checkConvolution(node, true, &shape)) return false;
  for (int axis = 0, axes = shape.rank - 2; axis < axes; axis++) {
    Window window;
    int64_t extra = 0;
    if (!readWindow(node, axis, axes, &window) || !readSetting(node, "output_padding", axis, axes, 0, &extra))
      return false;
    if (extra >= window.stride && extra >= window.dilation)
      return nodeFail(node, "'output_padding' must be less than the stride or the dilation");
    Expr *size = &shape.sizes[2 + axis];
    *size = exprOffset(windowPosition(&window, exprOffset(*size, -1), exprOffset(window.size, -1)),
                       1 + extra - window.padding);
    if (!requireAtMost(node, exprConstant(node->pool, 1), *size, FUSE_ERROR_ARGUMENT,
                       "the padding leaves no output"))
      return false;
  }
  return addResult(node, nodeOperand(node, "input")->dtype, shape);
}

static bool checkPlanes(Node *node) {
  return requireAccepted(node, nodeOperand(node, "input")->dtype) && requireRank(node, "input", 3, 4);
}

bool inferAvgPool(Node *node) {
  Shape shape = nodeOperand(node, "input")->shape;
  if (!nodeInt(node, "divisor", 1)) return nodeFail(node, "'divisor' must not be 0");
  return checkPlanes(node) && slideWindows(node, 2, &shape) &&
         addResult(node, nodeOperand(node, "input")->dtype, shape);
}

bool inferMaxPool(Node *node) {
  return inferAvgPool(node) && addResult(node, FUSE_I64, node->results.items[0].shape);
}

bool inferAdaptiveAvgPool(Node *node) {
  Shape shape = nodeOperand(node, "input")->shape;
  if (!checkPlanes(node)) return false;
  if (nodeLength(node, "shape") != 2) return nodeFail(node, "'shape' must hold 2 sizes");
  for (int axis = 0; axis < 2; axis++) shape.sizes[shape.rank - 2 + axis] = nodeSizeAt(node, "shape", axis);
  return addResult(node, nodeOperand(node, "input")->dtype, shape);
}
