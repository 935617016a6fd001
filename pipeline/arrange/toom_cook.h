// The matrices of Winograd's method, and the code that applies one to a tile.
#pragma once

#include "pipeline/linalg/nest.h"

enum { TAPS = 3, MAX_SIDE = 6 };

typedef struct {
  int rows, columns;
  double at[MAX_SIDE][MAX_SIDE];
} Matrix;

/// The transforms of the weights, the input and the products, by Toom and Cook's construction.
typedef struct {
  Matrix weights, input, output;
} Transforms;

/// For tiles of 4 outputs a side, or else of 2.
Transforms transformsFor(bool isLarge);

/// The element `at` of `m * tile * transpose(m)`, for the tile that runs along `dims` from `corner`. The body
/// computes them all and picks one; the vectorizer unrolls loops that only pick, so that a tile's work is
/// done once.
MlirValue transformTile(Nest *nest, const Matrix *m, MlirValue tensor, const Shape *shape, const Expr *corner,
                        const int *dims, const Expr *at);
