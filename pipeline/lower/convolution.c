// Lowerings of convolutions, as sums of products over a padded input. fuse-arrange chooses their layouts.
#include "pipeline/lower/lowering.h"

typedef struct {
  int axes;
  Window windows[MAX_RANK];
  Expr groups, filters, channels; ///< The last two are those of one group.
} Convolution;

static Convolution readConvolution(Lowering *l) {
  const Shape *input = &operand(l, "input")->shape;
  Convolution c = {.axes = input->rank - 2, .groups = exprConstant(l->pool, nodeInt(l->node, "groups", 1))};
  c.filters = exprFloorDivide(resultType(l, 0)->shape.sizes[1], c.groups);
  c.channels = exprFloorDivide(input->sizes[1], c.groups);
  for (int axis = 0; axis < c.axes; axis++) readWindow(l->node, axis, c.axes, &c.windows[axis]);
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
    Expr last = exprOffset(resultType(l, 0)->shape.sizes[2 + axis], -1);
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

/// The weights as `[group, filter, channel, taps...]`. Those of a transposed convolution are flipped too.
static Tensor groupWeights(Lowering *l, const Convolution *c, bool isTransposed) {
  const Tensor *weight = operand(l, "weight");
  Shape shape = {3 + c->axes, {c->groups, c->filters, c->channels}};
  for (int axis = 0; axis < c->axes; axis++) shape.sizes[3 + axis] = c->windows[axis].size;
  Nest nest = beginNest(l->function, shape);
  const Expr *at = nest.index;
  Expr index[MAX_RANK] = {inGroup(at[0], shape.sizes[1 + isTransposed], at[1 + isTransposed]),
                          at[2 - isTransposed]};
  for (int axis = 0; axis < c->axes; axis++)
    index[2 + axis] =
        isTransposed ? exprSubtract(exprOffset(shape.sizes[3 + axis], -1), at[3 + axis]) : at[3 + axis];
  return mapResult(&nest, readAt(&nest, weight, index, weight->dtype));
}

static void yieldSums(Lowering *l, const Convolution *c, const Tensor *input, const Tensor *weights) {
  const Shape *result = &resultType(l, 0)->shape;
  DType dtype = computeType(input->dtype);
  Shape grouped = {3 + c->axes, {result->sizes[0], c->groups, c->filters}};
  for (int axis = 0; axis < c->axes; axis++) grouped.sizes[3 + axis] = result->sizes[2 + axis];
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
  Tensor sums =
      reduceResult(&nest, scalarMultiply(&nest.b, x, readAt(&nest, weights, tap, dtype)), REDUCE_SUM);

  nest = beginResult(l);
  Expr index[MAX_RANK];
  reshapeIndex(result->rank, result->sizes, nest.index, &grouped, index);
  yieldWithBias(l, mapResult(&nest, readAt(&nest, &sums, index, dtype)), 2);
}

void lowerConvolution(Lowering *l) {
  Convolution c = readConvolution(l);
  Expr margins[MAX_RANK];
  for (int axis = 0; axis < c.axes; axis++) margins[axis] = exprConstant(l->pool, c.windows[axis].padding);
  Tensor input = padInput(l, &c, margins, false), weights = groupWeights(l, &c, false);
  yieldSums(l, &c, &input, &weights);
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

/// With a stride, most taps miss an output. So the products are made for each input, and then collected.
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
  Expr margins[MAX_RANK];
  for (int axis = 0; axis < c.axes; axis++) {
    const Window *window = &c.windows[axis];
    margins[axis] = exprOffset(exprScale(exprOffset(window->size, -1), window->dilation), -window->padding);
    if (window->stride == 1) continue;
    yieldCollectedTaps(l, &c);
    return;
  }
  Tensor input = padInput(l, &c, margins, true), weights = groupWeights(l, &c, true);
  yieldSums(l, &c, &input, &weights);
}
