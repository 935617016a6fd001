// Lowerings of convolutions, as sums of products over a padded input. fuse-arrange chooses their layouts.
#include "pipeline/lower/lowering.h"

typedef struct {
  int axes;
  Window windows[MAX_RANK];
  Expr positions[MAX_RANK];       ///< Of the window, along each axis.
  Expr groups, filters, channels; ///< The last two are those of one group.
} Convolution;

static Convolution readConvolution(Lowering *l) {
  const Shape *input = &operand(l, "input")->shape, *result = &resultType(l, 0)->shape;
  Convolution c = {.axes = input->rank - 2, .groups = exprConstant(l->pool, nodeInt(l->node, "groups", 1))};
  c.filters = exprFloorDivide(result->sizes[1], c.groups);
  c.channels = exprFloorDivide(input->sizes[1], c.groups);
  for (int axis = 0; axis < c.axes; axis++) {
    readWindow(l->node, axis, c.axes, &c.windows[axis]);
    c.positions[axis] = result->sizes[2 + axis];
  }
  return c;
}

static Expr inGroup(Expr group, Expr size, Expr position) {
  return exprAdd(exprMultiply(group, size), position);
}

/// The input with `margins[axis]` zeros before each axis, and with as many after it as the windows reach.
static Tensor padInput(Lowering *l, const Convolution *c, const Expr *margins, bool isTransposed) {
  const Tensor *input = operand(l, "input");
  Shape shape = input->shape;
  bool isInside = true;
  for (int axis = 0; axis < c->axes; axis++) {
    Window window = c->windows[axis];
    window.padding = 0;
    Expr last = exprOffset(c->positions[axis], -1);
    shape.sizes[2 + axis] = exprOffset(windowPosition(&window, last, exprOffset(window.size, -1)), 1);
    isInside &=
        exprIs(margins[axis], 0) && (!isTransposed || shape.sizes[2 + axis] == input->shape.sizes[2 + axis]);
  }
  if (isInside) return *input;
  Nest nest = beginNest(l->function, shape);
  for (int axis = 0; axis < c->axes; axis++)
    nest.index[2 + axis] = exprSubtract(nest.index[2 + axis], margins[axis]);
  return mapResult(&nest, readInside(&nest, input, nest.index, scalarLiteral(&nest.b, input->dtype, 0)));
}

/// A nest over `[group, filter, channel, taps...]`.
static Nest beginWeights(Lowering *l, const Convolution *c) {
  Shape shape = {3 + c->axes, {c->groups, c->filters, c->channels}};
  for (int axis = 0; axis < c->axes; axis++) shape.sizes[3 + axis] = c->windows[axis].size;
  return beginNest(l->function, shape);
}

/// The sums as `[batch, group, filter, positions...]`.
static Tensor convolve(Lowering *l, const Convolution *c, const Tensor *input, const Tensor *weights) {
  DType dtype = computeType(input->dtype);
  Shape grouped = {3 + c->axes, {input->shape.sizes[0], c->groups, c->filters}};
  for (int axis = 0; axis < c->axes; axis++) grouped.sizes[3 + axis] = c->positions[axis];
  Nest nest = beginNest(l->function, grouped);
  Expr channel = addReducedLoop(&nest, c->channels);
  Expr source[MAX_RANK] = {nest.index[0], inGroup(nest.index[1], c->channels, channel)};
  Expr tap[MAX_RANK] = {nest.index[1], nest.index[2], channel};
  for (int axis = 0; axis < c->axes; axis++) {
    Window window = c->windows[axis];
    window.padding = 0;
    tap[3 + axis] = addReducedLoop(&nest, window.size);
    source[2 + axis] = windowPosition(&window, nest.index[3 + axis], tap[3 + axis]);
  }
  Scalar x = readAt(&nest, input, source, dtype);
  return reduceResult(&nest, scalarMultiply(&nest.b, x, readAt(&nest, weights, tap, dtype)), REDUCE_SUM);
}

void lowerConvolution(Lowering *l) {
  const Tensor *weight = operand(l, "weight");
  Convolution c = readConvolution(l);
  Expr margins[MAX_RANK] = {0}, index[MAX_RANK];
  for (int axis = 0; axis < c.axes; axis++) margins[axis] = exprConstant(l->pool, c.windows[axis].padding);
  Tensor input = padInput(l, &c, margins, false);
  Nest nest = beginWeights(l, &c);
  nest.index[1] = inGroup(nest.index[0], c.filters, nest.index[1]);
  Tensor weights = mapResult(&nest, readAt(&nest, weight, nest.index + 1, weight->dtype));
  Tensor sums = convolve(l, &c, &input, &weights);
  nest = beginResult(l);
  reshapeIndex(nest.shape.rank, nest.shape.sizes, nest.index, &sums.shape, index);
  yieldWithBias(l, mapResult(&nest, readAt(&nest, &sums, index, sums.dtype)), 2);
}

/// Outputs that are a stride apart take the same taps. So a convolution with flipped weights, and with
/// filters for each such phase, gives them all.
static void yieldPhases(Lowering *l, const Convolution *transposed) {
  const Tensor *weight = operand(l, "weight");
  Convolution c = *transposed;
  Shape phases = {.rank = c.axes + 1};
  Expr margins[MAX_RANK] = {0}, digits[MAX_RANK], index[MAX_RANK];
  phases.sizes[c.axes] = c.filters;
  for (int axis = 0; axis < c.axes; axis++) {
    Window *window = &c.windows[axis];
    Expr stride = phases.sizes[axis] = exprConstant(l->pool, window->stride);
    window->size = exprExactQuotient(window->size, stride);
    margins[axis] = exprOffset(exprScale(exprOffset(window->size, -1), window->dilation),
                               -(window->padding / window->stride));
    c.positions[axis] =
        exprCeilDivide(exprOffset(c.positions[axis], window->padding % window->stride), stride);
    window->stride = 1;
  }
  c.filters = elementTotal(l->pool, &phases);
  Tensor input = padInput(l, &c, margins, true);
  Nest nest = beginWeights(l, &c);
  unflattenIndex(&phases, nest.index[1], digits);
  index[0] = inGroup(nest.index[0], c.channels, nest.index[2]);
  index[1] = digits[c.axes];
  for (int axis = 0; axis < c.axes; axis++) {
    Expr flipped = exprSubtract(exprOffset(c.windows[axis].size, -1), nest.index[3 + axis]);
    index[2 + axis] = inGroup(flipped, phases.sizes[axis], digits[axis]);
  }
  Tensor weights = mapResult(&nest, readAt(&nest, weight, index, weight->dtype));
  Tensor sums = convolve(l, &c, &input, &weights);

  nest = beginResult(l);
  for (int axis = 0; axis < c.axes; axis++) {
    const Window *window = &transposed->windows[axis];
    Expr position = exprOffset(nest.index[2 + axis], window->padding % window->stride);
    index[3 + axis] = exprFloorDivide(position, phases.sizes[axis]);
    digits[axis] = exprModulo(position, phases.sizes[axis]);
  }
  digits[c.axes] = exprIs(c.groups, 1) ? nest.index[1] : exprModulo(nest.index[1], transposed->filters);
  index[0] = nest.index[0];
  index[1] =
      exprIs(c.groups, 1) ? exprScale(c.groups, 0) : exprFloorDivide(nest.index[1], transposed->filters);
  index[2] = flattenIndex(l->pool, &phases, digits);
  yieldWithBias(l, mapResult(&nest, readAt(&nest, &sums, index, sums.dtype)), 2);
}

/// What each position of the input adds to each tap's output: `[batch, positions..., group, taps * filters]`.
static Tensor spreadTaps(Lowering *l, const Convolution *c, const Shape *taps) {
  const Tensor *input = operand(l, "input"), *weight = operand(l, "weight");
  DType dtype = computeType(input->dtype);
  Nest nest = beginNest(l->function, (Shape){3, {c->groups, c->channels, elementTotal(l->pool, taps)}});
  Expr digits[MAX_RANK], index[MAX_RANK] = {inGroup(nest.index[0], c->channels, nest.index[1])};
  unflattenIndex(taps, nest.index[2], digits);
  for (int i = 0; i <= c->axes; i++) index[1 + i] = digits[i ? i - 1 : c->axes];
  Tensor weights = mapResult(&nest, readAt(&nest, weight, index, weight->dtype));

  Shape shape = {3 + c->axes, {input->shape.sizes[0]}};
  for (int axis = 0; axis < c->axes; axis++) shape.sizes[1 + axis] = input->shape.sizes[2 + axis];
  shape.sizes[1 + c->axes] = c->groups;
  shape.sizes[2 + c->axes] = weights.shape.sizes[2];
  nest = beginNest(l->function, shape);
  Expr group = nest.index[1 + c->axes], channel = addReducedLoop(&nest, c->channels);
  index[0] = nest.index[0];
  index[1] = inGroup(group, c->channels, channel);
  for (int axis = 0; axis < c->axes; axis++) index[2 + axis] = nest.index[1 + axis];
  Scalar x = readAt(&nest, input, index, dtype);
  Scalar w = readAt(&nest, &weights, (Expr[]){group, channel, nest.index[2 + c->axes]}, dtype);
  return reduceResult(&nest, scalarMultiply(&nest.b, x, w), REDUCE_SUM);
}

/// Where phases differ in their numbers of taps, the products are made for each input, and then collected.
static void yieldCollectedTaps(Lowering *l, const Convolution *c) {
  Shape taps = {.rank = c->axes + 1};
  for (int axis = 0; axis <= c->axes; axis++)
    taps.sizes[axis] = axis < c->axes ? c->windows[axis].size : c->filters;
  Tensor spread = spreadTaps(l, c, &taps);
  Nest nest = beginResult(l);
  Expr index[MAX_RANK] = {nest.index[0]}, tap[MAX_RANK], conditions[4 * MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < c->axes; axis++) {
    const Window *window = &c->windows[axis];
    Expr stride = exprConstant(l->pool, window->stride),
         position = exprOffset(nest.index[2 + axis], window->padding);
    if (window->dilation == 1)
      tap[axis] = inGroup(addReducedLoop(&nest, exprCeilDivide(window->size, stride)), stride,
                          exprModulo(position, stride));
    else tap[axis] = addReducedLoop(&nest, window->size);
    Expr reach = exprSubtract(position, exprScale(tap[axis], window->dilation));
    index[1 + axis] = exprFloorDivide(reach, stride);
    conditions[count++] = exprScale(exprModulo(reach, stride), -1);
    conditions[count++] = index[1 + axis];
    conditions[count++] = exprSubtract(exprOffset(spread.shape.sizes[1 + axis], -1), index[1 + axis]);
    if (!exprExactQuotient(window->size, stride))
      conditions[count++] = exprSubtract(exprOffset(window->size, -1), tap[axis]);
  }
  index[1 + c->axes] = exprFloorDivide(nest.index[1], c->filters);
  tap[c->axes] = exprModulo(nest.index[1], c->filters);
  index[2 + c->axes] = flattenIndex(l->pool, &taps, tap);
  Scalar part = scalarLiteral(&nest.b, spread.dtype, 0);
  Guard hits = beginGuard(&nest, count, conditions);
  part.value = endGuard(&nest, hits, readAt(&nest, &spread, index, part.type).value, part.value);
  yieldWithBias(l, reduceResult(&nest, part, REDUCE_SUM), 2);
}

void lowerTransposedConvolution(Lowering *l) {
  Convolution c = readConvolution(l);
  bool isEven = true;
  for (int axis = 0; axis < c.axes; axis++) {
    const Window *window = &c.windows[axis];
    isEven &= window->stride == 1 || (window->dilation == 1 &&
                                      exprExactQuotient(window->size, exprConstant(l->pool, window->stride)));
  }
  (isEven ? yieldPhases : yieldCollectedTaps)(l, &c);
}
