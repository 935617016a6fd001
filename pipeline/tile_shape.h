// The shape of a contraction's tile of accumulators. Packing and scheduling must agree on it.
#pragma once

#include "pipeline/target.h"

/// Each row takes a register for its address, and eight hide the latency of two FMA units.
enum { MAX_TILE_ROWS = 8 };

typedef struct {
  int rows, vectors;
  double cycles; ///< For one step of all the tiles.
} TileShape;

/// The quickest tile for so many rows and columns of sums that take `bytes` each.
TileShape chooseTileShape(const Target *target, int bytes, double rows, double columns);
/// The same for one tile's width that is given; it has no rows if the registers are too few.
TileShape tileOfWidth(const Target *target, int bytes, double rows, int vectors);
