// Winograd's minimal filtering for 3x3 convolutions. A tile of m x m outputs follows from
// (m + 2)^2 products of matrices, between transforms of the input's tile and of the weights: with m = 4 a
// quarter of the multiplications, for four times the weights. A call whose input is not fit for it takes
// the other side of a branch, with the direct convolution.
#include "pipeline/arrange/winograd.h"

#include "pipeline/linalg/layouts.h"
#include "pipeline/machine/tile_shape.h"

#include <math.h>

/// Transformed tensors beyond this would leave the caches, and take more memory than the layer is worth.
static const double MAX_TRANSFORMED_ELEMENTS = 1 << 23;
/// A chain keeps only windows of them, but the arena has room for the whole.
static const double MAX_CHAINED_ELEMENTS = 1 << 26;
/// A transform takes so much longer if its tensor leaves the cache.
static const double UNCHAINED = 2.5;

static Expr onlyLoop(const Structured *s, LoopSet loops) {
  if (!loops) return exprConstant(s->extents[0]->pool, 0);
  return loops & (loops - 1) ? NULL : exprLoop(__builtin_ctzll(loops), s->extents[__builtin_ctzll(loops)]);
}

static bool isPlainSumOfProducts(const Structured *s) {
  MlirValue element;
  MlirOperation combiner = combinerOf(s, 0, &element), product = definerOf(element);
  if (!opIs(combiner, "arith.addf") || !opIs(product, "arith.mulf") || !mlirTypeIsAF32(typeOf(element)))
    return false;
  for (int i = 0; i < 2; i++) {
    MlirOperation source = definerOf(operandAt(product, i));
    if (source.ptr && !opIs(source, "tensor.extract")) return false;
  }
  return s->cost == 2 && s->reads.count == 3 && operandAt(product, 0).ptr != operandAt(product, 1).ptr;
}

static bool findLoops(Convolution *c) {
  const ContractionOp *product = c->product;
  const Structured *s = product->s;
  LoopSet windows = 0;
  int axes = 0;
  for (int dim = 0; dim < product->left.rank; dim++) {
    Expr index = product->left.index[dim];
    if (index->kind == EXPR_LOOP || exprIs(index, 0)) continue;
    Expr position = onlyLoop(s, index->loops & ~s->reduced), tap = onlyLoop(s, index->loops & s->reduced);
    Expr dilation = tap && tap->loops ? exprStride(index, tap) : NULL;
    if (axes == 2 || !position || !dilation || !exprIsConstant(dilation) || dilation->value < 1 ||
        index != exprAdd(position, exprMultiply(tap, dilation)) || !exprIs(lengthOf(tap), TAPS) ||
        !position->loops || (windows & index->loops))
      return false;
    c->positions[axes] = position;
    c->dilations[axes] = dilation->value;
    c->sides[axes] = exprCeilDivide(lengthOf(position), dilation);
    c->taps[axes++] = tap;
    windows |= index->loops;
  }
  c->images = onlyLoop(s, product->rows & ~windows);
  c->channel = onlyLoop(s, s->reduced & ~windows);
  c->filter = onlyLoop(s, product->columns);
  for (int dim = 0; dim < product->left.rank; dim++)
    if (product->left.index[dim]->kind == EXPR_LOOP && (product->left.index[dim]->loops & windows))
      return false;
  if (axes < 2 || product->batches || product->left.guarded || !c->images || !c->channel || !c->filter)
    return false;
  c->grids = exprScale(lengthOf(c->images), c->dilations[0] * c->dilations[1]);
  return true;
}

/// The side of a tile of outputs, or 1 if the direct convolution is about as quick.
static int chooseOutputs(const Machine *machine, const Convolution *c, bool areFrozen) {
  const Costs *costs = &machine->costs;
  double channels = exprEstimate(lengthOf(c->channel)), filters = exprEstimate(lengthOf(c->filter));
  bool isChained = machine->target.hasRuntime && exprIsConstant(lengthOf(c->positions[0])) &&
                   exprIsConstant(lengthOf(c->positions[1]));
  double least = INFINITY;
  int best = 1;
  for (int outputs = 1; outputs <= 4; outputs *= 2) {
    double tiles = exprEstimate(c->grids), products = pow(outputs + TAPS - 1, 2);
    for (int axis = 0; axis < 2; axis++) tiles *= ceil(exprEstimate(c->sides[axis]) / outputs);
    if (outputs == 1) tiles = tripsOfLoops(c->product->s, c->product->rows);
    double moved = outputs > 1 ? products * tiles * (channels + filters) : 0;
    double weights = products * channels * filters;
    // Weights are fetched while the tiles multiply. What is not in a chain goes through memory.
    double cost =
        weights * hypot(tiles, costs->weightRead) + costs->transform * moved * (isChained ? 1 : UNCHAINED);
    if (!areFrozen && outputs > 1) cost += costs->transform * weights * 1.5;
    if (cost >= 0.9 * least || moved > (isChained ? MAX_CHAINED_ELEMENTS : MAX_TRANSFORMED_ELEMENTS))
      continue;
    least = cost;
    best = outputs;
  }
  return best;
}

/// The access with new values for some loops, and 0 for the others.
static void indexWith(const Access *access, int count, const Expr *loops, const Expr *values, Expr *index) {
  Expr byLoop[MAX_LOOPS];
  for (int i = 0; i < MAX_LOOPS; i++) byLoop[i] = exprScale(values[0], 0);
  for (int i = 0; i < count; i++)
    if (loops[i]->kind == EXPR_LOOP) byLoop[loops[i]->value] = values[i];
  for (int i = 0; i < access->rank; i++) index[i] = exprSubstitute(access->index[i], ~(LoopSet)0, byLoop);
}

/// The panels are as wide as those of the products.
static void transposeWeights(Arranger *r, Convolution *c) {
  const Access *given = &c->product->right;
  double tiles = exprEstimate(c->grids) * exprEstimate(c->tiles[0]) * exprEstimate(c->tiles[1]);
  Expr filters = lengthOf(c->filter), index[MAX_RANK];
  Expr width = exprConstant(filters->pool, chooseTileShape(r->machine, sizeof(float),
                                                           isFrozen(r, given->tensor) ? ENDLESS_ROWS : tiles,
                                                           exprEstimate(filters), exprIsConstant(filters))
                                               .nr);
  c->weightShape = (Shape){5,
                           {exprCeilDivide(filters, width), lengthOf(c->channel), lengthOf(c->taps[0]),
                            lengthOf(c->taps[1]), width}};
  Nest nest = beginNest(r->function, c->weightShape);
  const Expr *at = nest.index, filter = exprAdd(exprMultiply(at[0], width), at[4]);
  indexWith(given, 4, (Expr[]){c->channel, c->filter, c->taps[0], c->taps[1]},
            (Expr[]){at[1], filter, at[2], at[3]}, index);
  MlirValue zero = buildZero(&nest.b, elementOf(typeOf(given->tensor)));
  Guard inside = beginGuard(&nest, 1, (Expr[]){exprSubtract(exprOffset(filters, -1), filter)});
  MlirValue weight = endGuard(
      &nest, inside, readElement(&nest, given->tensor, shapeOf(r->analysis, given->tensor), index), zero);
  c->weights = storeOperand(r, noteNew(r, finishMap(&nest, weight)));
}

static void weightIndex(const Convolution *c, Expr channel, Expr filter, Expr y, Expr x, Expr *index) {
  Expr width = c->weightShape.sizes[4];
  index[0] = exprFloorDivide(filter, width);
  index[1] = channel;
  index[2] = y;
  index[3] = x;
  index[4] = exprModulo(filter, width);
}

static void padToTiles(Arranger *r, Convolution *c) {
  c->inputShape = (Shape){4, {c->grids, NULL, NULL, lengthOf(c->channel)}};
  for (int axis = 0; axis < 2; axis++) {
    c->tiles[axis] = exprCeilDivide(c->sides[axis], exprConstant(r->function->pool, c->outputs));
    c->inputShape.sizes[1 + axis] = exprOffset(exprScale(c->tiles[axis], c->outputs), TAPS - 1);
  }
  MlirValue input = withInnermost(r, c->product, c->channel->loops);
  Nest nest = beginNest(r->function, c->inputShape);
  Expr index[MAX_RANK], inside[2], *at = nest.index, grid = at[0];
  at[0] = exprFloorDivide(grid, exprConstant(grid->pool, c->dilations[0] * c->dilations[1]));
  for (int axis = 0; axis < 2; axis++) {
    at[1 + axis] = positionInImage(c, grid, axis, at[1 + axis]);
    inside[axis] = exprSubtract(exprOffset(lengthOf(c->positions[axis]), (TAPS - 1) * c->dilations[axis] - 1),
                                at[1 + axis]);
  }
  indexWith(&c->product->left, 4, (Expr[]){c->images, c->positions[0], c->positions[1], c->channel}, at,
            index);
  MlirValue zero = buildZero(&nest.b, elementOf(typeOf(input)));
  Guard guard = beginGuard(&nest, 2, inside);
  MlirValue value =
      endGuard(&nest, guard, readElement(&nest, input, shapeOf(r->analysis, input), index), zero);
  c->input = storeOperand(r, finishMap(&nest, value));
}

/// Threads divide a tensor along its outermost dimensions. Dividing the tiles keeps each in one core's cache
/// from transform to transform, but has every core read all the weights.
static MlirValue storeTransformed(Arranger *r, const Convolution *c, MlirValue tensor) {
  static const int64_t TILES_FIRST[] = {2, 3, 4, 0, 1, 5}, TILES_LAST[] = {0, 1, 2, 3, 4, 5};
  double channels = exprEstimate(lengthOf(c->channel)), filters = exprEstimate(lengthOf(c->filter));
  double count = exprEstimate(c->grids) * exprEstimate(c->tiles[0]) * exprEstimate(c->tiles[1]);
  bool dividesTiles =
      isFrozen(r, c->weights) ? channels * filters < 2 * count * (channels + filters) : filters <= count;
  setAttribute(definerOf(tensor), ORDER_ATTRIBUTE,
               mlirDenseI64ArrayGet(r->function->b.context, LENGTH(TILES_LAST),
                                    dividesTiles ? TILES_FIRST : TILES_LAST));
  setAttribute(definerOf(tensor), SKEW_ATTRIBUTE, integerAttribute(&r->function->b, 1));
  return storeOperand(r, tensor);
}

static MlirValue finishProduct(Arranger *r, Nest *nest, MlirValue x, MlirValue weight) {
  Builder after = r->function->b;
  MlirValue sums = finishReduction(nest, buildBinary(&nest->b, "arith.mulf", x, weight), "arith.addf",
                                   mlirFloatAttrDoubleGet(after.context, typeOf(x), 0));
  ContractionOp product;
  r->function->b.before = definerOf(sums);
  if (matchContraction(r, definerOf(sums), &product)) {
    product.isTransformed = true;
    arrangeContraction(r, &product);
  }
  r->function->b = after;
  return sums;
}

static MlirValue transformWeights(Arranger *r, const Convolution *c, const Matrix *m, const Shape *shape) {
  Nest nest = beginNest(r->function, *shape);
  Expr corner[MAX_RANK], none = exprConstant(r->function->pool, 0);
  weightIndex(c, nest.index[2], nest.index[3], none, none, corner);
  return noteNew(r, finishMap(&nest, transformTile(&nest, m, c->weights, &c->weightShape, corner,
                                                   (int[]){2, 3}, nest.index)));
}

/// The sums over the channels of the transformed input and weights: `[i, j, image, tile, tile, filter]`.
static MlirValue multiplyTransformed(Arranger *r, const Convolution *c, const Transforms *t) {
  Function *f = r->function;
  Expr side = exprConstant(f->pool, t->input.rows), images = c->grids;
  Expr channels = lengthOf(c->channel), filters = lengthOf(c->filter);
  Shape weightShape = {4, {side, side, channels, filters}},
        inputShape = {6, {side, side, images, c->tiles[0], c->tiles[1], channels}};
  MlirValue weights = transformWeights(r, c, &t->weights, &weightShape);

  Nest nest = beginNest(f, inputShape);
  const Expr *at = nest.index;
  MlirValue input = transformTile(
      &nest, &t->input, c->input, &c->inputShape,
      (Expr[]){at[2], exprScale(at[3], c->outputs), exprScale(at[4], c->outputs), at[5]}, (int[]){1, 2}, at);
  input = storeTransformed(r, c, finishMap(&nest, input));

  nest = beginNest(f, (Shape){6, {side, side, images, c->tiles[0], c->tiles[1], filters}});
  Expr channel = addReducedLoop(&nest, channels);
  MlirValue x = readElement(&nest, input, &inputShape, (Expr[]){at[0], at[1], at[2], at[3], at[4], channel});
  MlirValue w = readElement(&nest, weights, &weightShape, (Expr[]){at[0], at[1], channel, at[5]});
  return storeTransformed(r, c, finishProduct(r, &nest, x, w));
}

// The two ways to the result, which is `[image, tile, y, tile, x, filter]`.

static MlirValue convolveTransformed(Arranger *r, const Convolution *c, const Shape *tiled) {
  Transforms t = transformsFor(c->outputs == 4);
  MlirValue sums = multiplyTransformed(r, c, &t);
  Nest nest = beginNest(r->function, *tiled);
  const Expr *at = nest.index, none = exprConstant(r->function->pool, 0);
  return finishMap(&nest, transformTile(&nest, &t.output, sums, shapeOf(r->analysis, sums),
                                        (Expr[]){none, none, at[0], at[1], at[3], at[5]}, (int[]){0, 1},
                                        (Expr[]){at[2], at[4]}));
}

static MlirValue convolveDirectly(Arranger *r, const Convolution *c, const Shape *tiled) {
  Shape filters = {4,
                   {lengthOf(c->channel), lengthOf(c->filter), lengthOf(c->taps[0]), lengthOf(c->taps[1])}};
  Nest nest = beginNest(r->function, filters);
  const Expr *at = nest.index;
  Expr taps[2], index[MAX_RANK];
  weightIndex(c, at[0], at[1], at[2], at[3], index);
  MlirValue weights = noteNew(r, finishMap(&nest, readElement(&nest, c->weights, &c->weightShape, index)));

  nest = beginNest(r->function, *tiled);
  index[0] = at[0];
  for (int axis = 0; axis < 2; axis++) {
    taps[axis] = addReducedLoop(&nest, lengthOf(c->taps[axis]));
    index[1 + axis] = exprAdd(exprAdd(exprScale(at[1 + 2 * axis], c->outputs), at[2 + 2 * axis]), taps[axis]);
  }
  index[3] = addReducedLoop(&nest, lengthOf(c->channel));
  MlirValue x = readElement(&nest, c->input, &c->inputShape, index);
  return finishProduct(r, &nest, x,
                       readElement(&nest, weights, &filters, (Expr[]){index[3], at[5], taps[0], taps[1]}));
}

static MlirValue convolveEitherWay(Arranger *r, const Convolution *c, const Shape *tiled) {
  Builder *b = &r->function->b;
  MlirValue isSafe = hasNoOutliers(r, c);
  Builder outer = *b, sides[] = {builderInNewBlock(b, 0, NULL), builderInNewBlock(b, 0, NULL)};
  MlirType type = builtinTensorType(elementOf(typeOf(c->input)), tiled);
  MlirOperation branch = buildOp(
      b, "scf.if", (OpParts){VALUES(isSafe), TYPES(type), {0}, BLOCKS(sides[0].block, sides[1].block)});
  for (int side = 0; side < 2; side++) {
    *b = sides[side];
    MlirValue result = (side ? convolveDirectly : convolveTransformed)(r, c, tiled);
    buildOp(b, "scf.yield", (OpParts){.operands = VALUES(result)});
  }
  *b = outer;
  setLayouts(r->analysis, branch, operandsOf(b->arena, terminatorOf(branch, 0)));
  return resultAt(branch, 0);
}

bool useWinograd(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  Convolution c = {.product = product};
  if (!r->machine->hasFma || !product->slides || !isPlainSumOfProducts(s) || !findLoops(&c) ||
      (c.outputs = chooseOutputs(r->machine, &c, isFrozen(r, product->right.tensor))) == 1)
    return false;
  padToTiles(r, &c);
  transposeWeights(r, &c);
  Expr outputs = exprConstant(r->function->pool, c.outputs);
  Shape tiled = {6, {c.grids, c.tiles[0], outputs, c.tiles[1], outputs, lengthOf(c.filter)}};
  MlirValue result = convolveEitherWay(r, &c, &tiled);

  // The op's destination holds what the sums start from.
  Access written = s->operands[s->inputCount];
  const Shape *shape = shapeOf(r->analysis, written.tensor);
  Nest nest = beginNest(r->function, *shape);
  nest.type = typeOf(written.tensor);
  Expr byLoop[MAX_LOOPS], index[6];
  loopsAtResult(s, 0, nest.index, byLoop);
  index[0] = exprSubstitute(c.images, ~(LoopSet)0, byLoop);
  index[5] = exprSubstitute(c.filter, ~(LoopSet)0, byLoop);
  for (int axis = 0; axis < 2; axis++) {
    Expr position = byLoop[c.positions[axis]->value],
         dilation = exprConstant(outputs->pool, c.dilations[axis]);
    index[0] = exprAdd(exprMultiply(index[0], dilation), exprModulo(position, dilation));
    index[1 + 2 * axis] = exprFloorDivide(exprFloorDivide(position, dilation), outputs);
    index[2 + 2 * axis] = exprModulo(exprFloorDivide(position, dilation), outputs);
  }
  MlirValue start = readElement(&nest, written.tensor, shape, nest.index);
  written.tensor =
      finishMap(&nest, buildBinary(&nest.b, "arith.addf", start, readElement(&nest, result, &tiled, index)));
  chooseLayout(r, &written, 0, product->columns);
  mlirValueReplaceAllUsesOfWith(resultAt(s->op, 0), written.tensor);
  return true;
}
