// Winograd's minimal filtering for 3x3 convolutions with frozen weights. A tile of m x m outputs follows from
// (m + 2)^2 products of matrices, between transforms of the input's tile and of the weights: with m = 4 a
// quarter of the multiplications, for four times the weights.
#include "pipeline/arrange/arrange.h"

#include <math.h>

enum { TAPS = 3, MAX_SIDE = 6 };

/// Where the polynomials are evaluated, besides at infinity. These round less than 0, 1 and 2 do.
static const double POINTS[][MAX_SIDE - 1] = {[2] = {0, 1, -1}, [4] = {0, 0.625, -0.625, 1.5, -1.5}};

/// In multiplications: reading a weight from memory, and moving an element through a transform.
static const double WEIGHT_COST = 20, TRANSFORM_COST = 50;
/// Transformed tensors beyond this would leave the caches, and take more memory than the layer is worth.
static const double MAX_TRANSFORMED_ELEMENTS = 1 << 23;

typedef struct {
  int rows, columns;
  double at[MAX_SIDE][MAX_SIDE];
} Matrix;

/// The transforms of the weights, the input and the products, by Toom and Cook's construction.
typedef struct {
  Matrix weights, input, output;
} Transforms;

static Transforms transformsFor(bool isLarge) {
  int outputs = isLarge ? 4 : 2;
  int side = outputs + TAPS - 1, finite = side - 1;
  const double *points = POINTS[outputs];
  Transforms t = {{side, TAPS, {{0}}}, {side, side, {{0}}}, {outputs, side, {{0}}}};
  for (int i = 0; i < side; i++) {
    double *polynomial = t.input.at[i], value = 1;
    polynomial[0] = 1;
    for (int root = 0; root < finite; root++) {
      if (root == i) continue;
      for (int k = finite; k >= 0; k--)
        polynomial[k] = (k ? polynomial[k - 1] : 0) - points[root] * polynomial[k];
      if (i < finite) value *= points[i] - points[root];
    }
    for (int k = 0; k < TAPS; k++)
      t.weights.at[i][k] = i < finite ? pow(points[i], k) / value : k == TAPS - 1;
    for (int k = 0; k < outputs; k++) t.output.at[k][i] = i < finite ? pow(points[i], k) : k == outputs - 1;
  }
  return t;
}

/// A row of a matrix times the values that are `step` apart.
static MlirValue combine(Builder *b, const double *row, int count, const MlirValue *values, int step) {
  MlirValue sum = {0};
  for (int k = count - 1; k >= 0; k--) {
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): no matrix has more than MAX_SIDE rows or columns.
    if (row[k] == 0) continue;
    MlirValue x = values[(ptrdiff_t)k * step], factor = buildReal(b, typeOf(x), row[k]);
    if (sum.ptr) sum = buildValue(b, "math.fma", typeOf(x), VALUES(x, factor, sum));
    else sum = row[k] == 1 ? x : buildBinary(b, "arith.mulf", x, factor);
  }
  return sum;
}

static MlirValue pick(Nest *nest, Expr index, int count, const MlirValue *values) {
  MlirValue picked = values[0], position = indexValue(nest, index);
  for (int i = 1; i < count; i++) {
    MlirValue reached =
        compareIntegers(&nest->b, INT_SGE, position, indexValue(nest, exprConstant(index->pool, i)));
    picked = buildSelect(&nest->b, reached, values[i], picked);
  }
  return picked;
}

/// The element `at` of `m * tile * transpose(m)`. The body computes them all and picks one; the vectorizer
/// unrolls loops that only pick, so that a tile's work is done once.
static MlirValue transform(Nest *nest, const Matrix *m, MlirValue tensor, const Shape *shape,
                           const Expr *corner, const int *dims, const Expr *at) {
  MlirValue half[MAX_SIDE][MAX_SIDE] = {0}, line[MAX_SIDE] = {0}, rows[MAX_SIDE] = {0};
  Expr index[MAX_RANK];
  for (int i = 0; i < shape->rank; i++) index[i] = corner[i];
  for (int y = 0; y < m->columns; y++) {
    index[dims[0]] = exprOffset(corner[dims[0]], y);
    for (int x = 0; x < m->columns; x++) {
      index[dims[1]] = exprOffset(corner[dims[1]], x);
      line[x] = readElement(nest, tensor, shape, index);
    }
    for (int j = 0; j < m->rows; j++) half[y][j] = combine(&nest->b, m->at[j], m->columns, line, 1);
  }
  for (int i = 0; i < m->rows; i++) {
    for (int j = 0; j < m->rows; j++)
      line[j] = combine(&nest->b, m->at[i], m->columns, &half[0][j], MAX_SIDE);
    rows[i] = pick(nest, at[1], m->rows, line);
  }
  return pick(nest, at[0], m->rows, rows);
}

/// The loops of a convolution. `images` may be the constant 0.
typedef struct {
  Expr images, positions[2], taps[2], channel, filter;
  int inputDims[2], weightDims[2];
} Loops;

static Expr onlyLoop(const Structured *s, LoopSet loops) {
  if (!loops) return exprConstant(s->extents[0]->pool, 0);
  return loops & (loops - 1) ? NULL : exprLoop(__builtin_ctzll(loops), s->extents[__builtin_ctzll(loops)]);
}

static Expr lengthOf(Expr loop) { return loop->kind == EXPR_LOOP ? loop->operands[0] : exprOffset(loop, 1); }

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

static bool findLoops(const Product *product, Loops *loops) {
  const Structured *s = product->s;
  LoopSet windows = 0;
  int axes = 0;
  for (int dim = 0; dim < product->left.rank; dim++) {
    Expr index = product->left.index[dim];
    if (index->kind == EXPR_LOOP || exprIs(index, 0)) continue;
    Expr position = onlyLoop(s, index->loops & ~s->reduced), tap = onlyLoop(s, index->loops & s->reduced);
    if (axes == 2 || !position || !tap || index != exprAdd(position, tap) || !exprIs(lengthOf(tap), TAPS) ||
        !position->loops || (windows & index->loops))
      return false;
    for (int i = 0; i < product->right.rank; i++)
      if (product->right.index[i] == tap) loops->weightDims[axes] = i;
    loops->positions[axes] = position;
    loops->taps[axes] = tap;
    loops->inputDims[axes++] = dim;
    windows |= index->loops;
  }
  loops->images = onlyLoop(s, product->rows & ~windows);
  loops->channel = onlyLoop(s, s->reduced & ~windows);
  loops->filter = onlyLoop(s, product->columns);
  for (int dim = 0; dim < product->left.rank; dim++)
    if (product->left.index[dim]->kind == EXPR_LOOP && (product->left.index[dim]->loops & windows))
      return false;
  return axes == 2 && !product->batches && !product->left.guarded && loops->images && loops->channel &&
         loops->filter;
}

/// The side of a tile of outputs, or 1 if the direct convolution is about as quick.
static int chooseOutputs(const Loops *loops) {
  double channels = exprEstimate(lengthOf(loops->channel)), filters = exprEstimate(lengthOf(loops->filter));
  double least = INFINITY;
  int best = 1;
  for (int outputs = 1; outputs <= 4; outputs *= 2) {
    double tiles = exprEstimate(lengthOf(loops->images)), products = pow(outputs + TAPS - 1, 2);
    for (int axis = 0; axis < 2; axis++)
      tiles *= ceil(exprEstimate(lengthOf(loops->positions[axis])) / outputs);
    double moved = outputs > 1 ? products * tiles * (channels + filters) : 0;
    double cost = products * (tiles + WEIGHT_COST) * channels * filters + TRANSFORM_COST * moved;
    if (cost >= 0.9 * least || moved > MAX_TRANSFORMED_ELEMENTS) continue;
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

/// The input as `[image, y, x, channel]`, with zeros up to the end of the last tile.
static MlirValue padToTiles(Arranger *r, const Product *product, const Loops *loops, const Shape *shape) {
  Nest nest = beginNest(r->function, *shape);
  Expr index[MAX_RANK], inside[2];
  indexWith(&product->left, 4,
            (Expr[]){loops->images, loops->positions[0], loops->positions[1], loops->channel}, nest.index,
            index);
  for (int axis = 0; axis < 2; axis++)
    inside[axis] = exprSubtract(exprOffset(lengthOf(loops->positions[axis]), TAPS - 2), nest.index[1 + axis]);
  MlirValue input = product->left.tensor, zero = buildReal(&nest.b, elementOf(typeOf(input)), 0);
  Guard guard = beginGuard(&nest, 2, inside);
  MlirValue value =
      endGuard(&nest, guard, readElement(&nest, input, shapeOf(r->analysis, input), index), zero);
  return storeOperand(r, finishMap(&nest, value));
}

/// Threads divide a tensor along its outermost dimensions. Dividing the tiles keeps each in one core's cache
/// from transform to transform, but has every core read all the weights.
static MlirValue storeTransformed(Arranger *r, const Loops *loops, const Expr *tiles, MlirValue tensor) {
  static const int64_t TILES_FIRST[] = {2, 3, 0, 1, 4, 5}, TILES_LAST[] = {0, 1, 2, 3, 4, 5};
  double channels = exprEstimate(lengthOf(loops->channel)), filters = exprEstimate(lengthOf(loops->filter));
  double count = exprEstimate(lengthOf(loops->images)) * exprEstimate(tiles[0]) * exprEstimate(tiles[1]);
  bool dividesTiles = channels * filters < 2 * count * (channels + filters);
  setAttribute(definerOf(tensor), ORDER_ATTRIBUTE,
               mlirDenseI64ArrayGet(r->function->b.context, LENGTH(TILES_LAST),
                                    dividesTiles ? TILES_FIRST : TILES_LAST));
  return storeOperand(r, tensor);
}

/// The sums over the channels of the transformed input and weights: `[i, j, image, tile, tile, filter]`.
static MlirValue multiplyTransformed(Arranger *r, const Product *product, const Loops *loops,
                                     const Transforms *t, const Expr *tiles) {
  Function *f = r->function;
  int outputs = t->output.rows;
  Expr side = exprConstant(f->pool, t->input.rows), images = lengthOf(loops->images), index[MAX_RANK];
  Expr channels = lengthOf(loops->channel), filters = lengthOf(loops->filter);
  Shape weightShape = {4, {side, side, channels, filters}},
        inputShape = {6, {side, side, images, tiles[0], tiles[1], channels}};
  Nest nest = beginNest(f, weightShape);
  indexWith(&product->right, 2, (Expr[]){loops->channel, loops->filter}, nest.index + 2, index);
  MlirValue weights =
      transform(&nest, &t->weights, product->right.tensor, shapeOf(r->analysis, product->right.tensor), index,
                loops->weightDims, nest.index);
  weights = noteNew(r, finishMap(&nest, weights));

  Shape padded = {4, {images, NULL, NULL, channels}};
  for (int axis = 0; axis < 2; axis++)
    padded.sizes[1 + axis] = exprOffset(exprScale(tiles[axis], outputs), TAPS - 1);
  MlirValue input = padToTiles(r, product, loops, &padded);
  nest = beginNest(f, inputShape);
  const Expr *at = nest.index;
  input = transform(&nest, &t->input, input, &padded,
                    (Expr[]){at[2], exprScale(at[3], outputs), exprScale(at[4], outputs), at[5]},
                    (int[]){1, 2}, at);
  input = storeTransformed(r, loops, tiles, finishMap(&nest, input));

  nest = beginNest(f, (Shape){6, {side, side, images, tiles[0], tiles[1], filters}});
  Expr channel = addReducedLoop(&nest, channels);
  MlirValue x = readElement(&nest, input, &inputShape, (Expr[]){at[0], at[1], at[2], at[3], at[4], channel});
  MlirValue w = readElement(&nest, weights, &weightShape, (Expr[]){at[0], at[1], channel, at[5]});
  MlirValue sums = finishReduction(&nest, buildBinary(&nest.b, "arith.mulf", x, w), "arith.addf",
                                   mlirFloatAttrDoubleGet(f->b.context, typeOf(x), 0));
  Product transformed;
  if (findProduct(r, definerOf(sums), &transformed)) {
    Builder after = f->b;
    f->b.before = definerOf(sums);
    arrangeProduct(r, &transformed);
    f->b = after;
  }
  return storeTransformed(r, loops, tiles, sums);
}

bool useWinograd(Arranger *r, const Product *product) {
  const Structured *s = product->s;
  Loops loops = {0};
  bool hasFma = hasFeature(r->target, "fma") || hasFeature(r->target, "neon");
  if (!hasFma || !product->slides || !isFrozen(r, product->right.tensor) || !isPlainSumOfProducts(s) ||
      !findLoops(product, &loops) || chooseOutputs(&loops) == 1)
    return false;
  Transforms t = transformsFor(chooseOutputs(&loops) == 4);
  Expr outputs = exprConstant(r->function->pool, t.output.rows), none = exprScale(outputs, 0), tiles[2];
  for (int axis = 0; axis < 2; axis++) tiles[axis] = exprCeilDivide(lengthOf(loops.positions[axis]), outputs);
  MlirValue sums = multiplyTransformed(r, product, &loops, &t, tiles);

  Shape tiled = {6, {lengthOf(loops.images), tiles[0], outputs, tiles[1], outputs, lengthOf(loops.filter)}};
  Nest nest = beginNest(r->function, tiled);
  const Expr *at = nest.index;
  MlirValue result =
      transform(&nest, &t.output, sums, shapeOf(r->analysis, sums),
                (Expr[]){none, none, at[0], at[1], at[3], at[5]}, (int[]){0, 1}, (Expr[]){at[2], at[4]});
  result = storeOperand(r, finishMap(&nest, result));

  // The op's destination holds what the sums start from.
  Access written = s->operands[s->inputCount];
  const Shape *shape = shapeOf(r->analysis, written.tensor);
  nest = beginNest(r->function, *shape);
  nest.type = typeOf(written.tensor);
  Expr byLoop[MAX_LOOPS], index[6];
  loopsAtResult(s, 0, nest.index, byLoop);
  index[0] = exprSubstitute(loops.images, ~(LoopSet)0, byLoop);
  index[5] = exprSubstitute(loops.filter, ~(LoopSet)0, byLoop);
  for (int axis = 0; axis < 2; axis++) {
    index[1 + 2 * axis] = exprFloorDivide(byLoop[loops.positions[axis]->value], outputs);
    index[2 + 2 * axis] = exprModulo(byLoop[loops.positions[axis]->value], outputs);
  }
  MlirValue start = readElement(&nest, written.tensor, shape, nest.index);
  written.tensor =
      finishMap(&nest, buildBinary(&nest.b, "arith.addf", start, readElement(&nest, result, &tiled, index)));
  chooseLayout(r, &written, 0, product->columns);
  mlirValueReplaceAllUsesOfWith(resultAt(s->op, 0), written.tensor);
  return true;
}
