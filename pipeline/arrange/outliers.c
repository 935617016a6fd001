// The test, in each call, of whether Winograd's method may be used.
//
// The method's rounding errors are in proportion to the whole tile of the input, and those of a direct
// convolution to an output's own window. So it is safe where no window is far smaller than its tile. Sizes
// are sums of squares, in which each channel counts by its greatest weight. A NaN, an infinity, or a value so
// large that the transforms could overflow makes one of the sums fail the test.
#include "pipeline/arrange/winograd.h"

/// A tile has about four times the sum of a window, so errors may grow to 16 times the usual.
static const double MAX_RATIO = 1024;
/// These keep small squares from vanishing, and make large ones overflow long before the transforms do.
static const double LEAST_WEIGHT = 0x1p-30, SCALE = 0x1p20;

static MlirAttribute zeroOf(MlirValue like) {
  return mlirFloatAttrDoubleGet(mlirValueGetContext(like), typeOf(like), 0);
}

static MlirValue channelScales(Arranger *r, const Convolution *c, const Shape *shape) {
  Nest nest = beginNest(r->function, *shape);
  Expr index[MAX_RANK];
  for (int i = 0; i < c->weightShape.rank; i++)
    index[i] = i == 1 ? nest.index[0] : addReducedLoop(&nest, c->weightShape.sizes[i]);
  MlirValue size = buildUnary(&nest.b, "math.absf", readElement(&nest, c->weights, &c->weightShape, index));
  size = buildBinary(&nest.b, "arith.addf", size, buildReal(&nest.b, typeOf(size), LEAST_WEIGHT));
  size = buildBinary(&nest.b, "arith.mulf", size, buildReal(&nest.b, typeOf(size), SCALE));
  return storeOperand(r, noteNew(r, finishReduction(&nest, size, "arith.maximumf", zeroOf(size))));
}

static MlirValue pixelSizes(Arranger *r, const Convolution *c, const Shape *pixels) {
  Shape channels = {1, {lengthOf(c->channel)}};
  MlirValue scales = channelScales(r, c, &channels);
  Nest nest = beginNest(r->function, *pixels);
  nest.index[3] = addReducedLoop(&nest, channels.sizes[0]);
  MlirValue x = readElement(&nest, c->input, &c->inputShape, nest.index);
  x = buildBinary(&nest.b, "arith.mulf", x, readElement(&nest, scales, &channels, nest.index + 3));
  return finishReduction(&nest, buildBinary(&nest.b, "arith.mulf", x, x), "arith.addf", zeroOf(x));
}

static MlirValue tileSizes(Arranger *r, const Convolution *c, MlirValue sizes, const Shape *pixels,
                           const Shape *tiles) {
  Nest nest = beginNest(r->function, *tiles);
  Expr index[] = {nest.index[0], NULL, NULL}, side = exprConstant(r->function->pool, c->outputs + TAPS - 1);
  for (int axis = 1; axis <= 2; axis++)
    index[axis] = exprAdd(exprScale(nest.index[axis], c->outputs), addReducedLoop(&nest, side));
  MlirValue size = readElement(&nest, sizes, pixels, index);
  return finishReduction(&nest, size, "arith.addf", zeroOf(size));
}

MlirValue hasNoOutliers(Arranger *r, const Convolution *c) {
  Shape pixels = c->inputShape, tiles = {3, {c->grids, c->tiles[0], c->tiles[1]}};
  pixels.rank = 3;
  MlirValue sizes = pixelSizes(r, c, &pixels), ofTiles = tileSizes(r, c, sizes, &pixels, &tiles);

  Nest nest = beginNest(r->function, (Shape){0});
  Builder *b = &nest.b;
  Expr tile[3], corner[2], isOutput[2], outputs = exprConstant(r->function->pool, c->outputs);
  for (int i = 0; i < 3; i++) tile[i] = addReducedLoop(&nest, tiles.sizes[i]);
  for (int axis = 0; axis < 2; axis++) {
    corner[axis] = exprAdd(exprMultiply(tile[1 + axis], outputs), addReducedLoop(&nest, outputs));
    isOutput[axis] = exprSubtract(exprOffset(lengthOf(c->positions[axis]), -1),
                                  positionInImage(c, tile[0], axis, corner[axis]));
  }
  MlirValue window = {0};
  for (int i = 0; i < TAPS * TAPS; i++) {
    Expr index[] = {tile[0], exprOffset(corner[0], i / TAPS), exprOffset(corner[1], i % TAPS)};
    MlirValue size = readElement(&nest, sizes, &pixels, index);
    window = i ? buildBinary(b, "arith.addf", window, size) : size;
  }
  MlirValue zero = buildZero(b, typeOf(window)), least = readElement(&nest, ofTiles, &tiles, tile);
  least = buildBinary(b, "arith.mulf", least, buildReal(b, typeOf(least), 1 / MAX_RATIO));
  // Unlike a comparison, a difference fails for two infinities.
  MlirValue lack = buildBinary(b, "arith.subf", least, window);
  lack = endGuard(&nest, beginGuard(&nest, 2, isOutput), lack, zero);
  MlirValue greatest = finishReduction(&nest, lack, "arith.maximumf", zeroOf(lack));

  nest = beginNest(r->function, (Shape){0});
  lack = readElement(&nest, greatest, &nest.shape, NULL);
  MlirValue isSafe = finishMap(&nest, compareFloats(b, FLOAT_OLE, lack, buildZero(b, typeOf(lack))));
  return buildValue(&r->function->b, "tensor.extract", elementOf(typeOf(isSafe)), VALUES(isSafe));
}
