// A 3x3 convolution whose outputs are cut into tiles.
#pragma once

#include "pipeline/arrange/arrange.h"
#include "pipeline/arrange/toom_cook.h"

typedef struct {
  const ContractionOp *product;
  Expr images, positions[2], taps[2], channel, filter; ///< Its loops. `images` may be the constant 0.
  /// Positions that are a dilation apart read the same taps, so each such grid counts as an image.
  int64_t dilations[2];
  Expr grids, sides[2];
  int outputs; ///< Along each side of a tile.
  Expr tiles[2];
  MlirValue input; ///< `[grid, y, x, channel]`, with zeros up to the end of the last tile.
  /// `[panel, channel, y, x, filter]`, with zeros after the last filter. This order of the taps is their
  /// usual one, which can be transposed in whole vectors.
  MlirValue weights;
  Shape inputShape, weightShape;
} Convolution;

static inline Expr lengthOf(Expr loop) {
  return loop->kind == EXPR_LOOP ? loop->operands[0] : exprOffset(loop, 1);
}

/// The position in the op's own image, along an axis, of one in a grid.
static inline Expr positionInImage(const Convolution *c, Expr grid, int axis, Expr position) {
  Expr phase = exprFloorDivide(grid, exprConstant(grid->pool, axis ? 1 : c->dilations[1]));
  return exprAdd(exprScale(position, c->dilations[axis]),
                 exprModulo(phase, exprConstant(grid->pool, c->dilations[axis])));
}

/// In outliers.c. Builds the i1 that says whether the method is accurate for this input.
MlirValue hasNoOutliers(Arranger *r, const Convolution *c);
