// Lowerings of pooling over the last two dimensions.
#include "pipeline/linalg/analysis.h"
#include "pipeline/lower/lowering.h"

/// Adds a reduced loop along each axis, and points the nest's index at the input's element.
static void enterWindow(Lowering *l, Nest *nest) {
  for (int axis = 0; axis < 2; axis++) {
    Window window;
    readWindow(l->node, axis, 2, &window);
    Expr *position = &nest->index[nest->shape.rank - 2 + axis];
    *position = windowPosition(&window, *position, addReducedLoop(nest, window.size));
  }
}

/// Large windows that overlap are reduced down the columns first, which the neighbours in a row then share.
/// That includes the columns of padding, so the second pass needs no mask.
static Tensor reduceWindows(Lowering *l, Reducer reducer) {
  const Tensor *input = operand(l, "input");
  DType dtype = computeType(input->dtype);
  Window rows, columns;
  readWindow(l->node, 0, 2, &rows);
  readWindow(l->node, 1, 2, &columns);
  Nest nest = beginResult(l);
  if (exprEstimate(rows.size) * exprEstimate(columns.size) <= SHORT_TOTAL ||
      exprEstimate(columns.size) < 2.0 * (double)columns.stride ||
      nest.shape.sizes[nest.shape.rank - 1]->high < 4) {
    enterWindow(l, &nest);
    return reduceResult(&nest, readInside(&nest, input, nest.index, identityOf(&nest.b, dtype, reducer)),
                        reducer);
  }
  int last = nest.shape.rank - 1;
  Shape padded = nest.shape;
  Window unpadded = {columns.size, columns.stride, 0, columns.dilation};
  padded.sizes[last] = exprOffset(
      windowPosition(&unpadded, exprOffset(padded.sizes[last], -1), exprOffset(columns.size, -1)), 1);
  Nest down = beginNest(l->function, padded);
  down.index[last - 1] = windowPosition(&rows, down.index[last - 1], addReducedLoop(&down, rows.size));
  down.index[last] = exprOffset(down.index[last], -columns.padding);
  Tensor totals =
      reduceResult(&down, readInside(&down, input, down.index, identityOf(&down.b, dtype, reducer)), reducer);
  noteMemoryOrder(&l->function->b, totals.value, resultType(l, 0));
  nest.index[last] = windowPosition(&unpadded, nest.index[last], addReducedLoop(&nest, columns.size));
  return reduceResult(&nest, readAt(&nest, &totals, nest.index, dtype), reducer);
}

/// PyTorch gives the last NaN, or else the first maximum. As keys, NaNs count down from -1, and the
/// least key wins.
static void yieldMaxPositions(Lowering *l, const Tensor *maxima) {
  const Tensor *input = operand(l, "input");
  int rank = input->shape.rank;
  Nest nest = beginResult(l);
  Builder *b = &nest.b;
  Scalar maximum = readHere(&nest, maxima, maxima->dtype), none = identityOf(b, FUSE_I64, REDUCE_MIN);
  enterWindow(l, &nest);
  Expr position =
      exprAdd(exprMultiply(nest.index[rank - 2], input->shape.sizes[rank - 1]), nest.index[rank - 1]);
  Guard inside = beginBoundsGuard(&nest, &input->shape, nest.index);
  Scalar x = readAt(&nest, input, nest.index, maximum.type), here = readIndex(&nest, position, FUSE_I64);
  Scalar key = scalarWhere(b, scalarEqual(b, x, maximum), here, none), flipped = scalarNot(b, here);
  key = scalarWhere(b, scalarNotEqual(b, x, x), flipped, key);
  key.value = endGuard(&nest, inside, key.value, none.value);
  Tensor keys = reduceResult(&nest, key, REDUCE_MIN);

  nest = beginResult(l);
  key = readHere(&nest, &keys, FUSE_I64);
  yieldElement(l, &nest, scalarMaximum(b, key, scalarNot(b, key)));
}

void lowerMaxPool(Lowering *l) {
  Tensor maxima = reduceWindows(l, REDUCE_MAX);
  yieldTensor(l, maxima);
  yieldMaxPositions(l, &maxima);
}

static void yieldQuotient(Lowering *l, Nest *nest, const Tensor *sums, Expr count) {
  Scalar sum = readHere(nest, sums, sums->dtype);
  yieldElement(l, nest, scalarDivide(&nest->b, sum, readIndex(nest, count, sums->dtype)));
}

void lowerAvgPool(Lowering *l) {
  const Tensor *input = operand(l, "input");
  Tensor sums = reduceWindows(l, REDUCE_SUM);
  Nest nest = beginResult(l);
  Expr count = exprConstant(l->pool, 1);
  for (int axis = 0, dim = nest.shape.rank - 2; axis < 2; axis++, dim++) {
    Window window;
    readWindow(l->node, axis, 2, &window);
    // The overhang of ceil_mode never counts.
    int64_t counted = nodeHas(l->node, "count_padding") ? window.padding : 0;
    Expr start = windowPosition(&window, nest.index[dim], exprConstant(l->pool, 0));
    Expr end = exprMin(exprAdd(start, window.size), exprOffset(input->shape.sizes[dim], counted));
    count = exprMultiply(count, exprSubtract(end, exprMax(start, exprConstant(l->pool, -counted))));
  }
  yieldQuotient(l, &nest, &sums,
                nodeHas(l->node, "divisor") ? exprConstant(l->pool, nodeInt(l->node, "divisor", 1)) : count);
}

typedef struct {
  Expr start, length, longest;
} Span;

static Span adaptiveSpan(Lowering *l, const Nest *nest, int dim) {
  Expr size = operand(l, "input")->shape.sizes[dim], windows = nest->shape.sizes[dim];
  Expr start = exprFloorDivide(exprMultiply(nest->index[dim], size), windows);
  Expr end = exprCeilDivide(exprMultiply(exprOffset(nest->index[dim], 1), size), windows);
  Expr even = exprExactQuotient(size, windows);
  if (even) return (Span){start, even, even};
  return (Span){start, exprSubtract(end, start), exprOffset(exprCeilDivide(size, windows), 1)};
}

void lowerAdaptiveAvgPool(Lowering *l) {
  const Tensor *input = operand(l, "input");
  int first = input->shape.rank - 2;
  Nest nest = beginResult(l);
  Span spans[] = {adaptiveSpan(l, &nest, first), adaptiveSpan(l, &nest, first + 1)};
  Expr within[2];
  for (int axis = 0; axis < 2; axis++) {
    Expr step = addReducedLoop(&nest, spans[axis].longest);
    nest.index[first + axis] = exprAdd(spans[axis].start, step);
    within[axis] = exprSubtract(exprOffset(spans[axis].length, -1), step);
  }
  Scalar x = scalarLiteral(&nest.b, computeType(input->dtype), 0);
  Guard guard = beginGuard(&nest, 2, within);
  x.value = endGuard(&nest, guard, readAt(&nest, input, nest.index, x.type).value, x.value);
  Tensor sums = reduceResult(&nest, x, REDUCE_SUM);
  nest = beginResult(l);
  yieldQuotient(l, &nest, &sums, exprMultiply(spans[0].length, spans[1].length));
}
