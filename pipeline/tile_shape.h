// The shapes of tiles, on which the schedules and the passes before them must agree.
#pragma once

#include "pipeline/target.h"

/// The rows that share one packed copy of a value that only the innermost loop changes.
enum { PACKED_ROWS = 32 };

/// A contraction's tile of accumulators. Each row takes a register for its address, and eight hide the
/// latency of two FMA units.
enum { MAX_TILE_ROWS = 8 };

typedef struct {
  int rows, vectors;
  double cycles; ///< For one step of all the tiles.
} TileShape;

/// The quickest tile for so many rows and columns of sums that take `bytes` each.
TileShape chooseTileShape(const Target *target, int bytes, double rows, double columns);
/// The same for one tile's width that is given; it has no rows if the registers are too few.
TileShape tileOfWidth(const Target *target, int bytes, double rows, int vectors);

/// The queries and sums of a tile of attention stay in the L2 cache up to this many features.
enum { MAX_ATTENTION_FEATURES = 1024 };
