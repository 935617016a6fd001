// The shapes of tiles, on which the schedules and the passes before them must agree.
#pragma once

#include "pipeline/machine/machine.h"

/// The rows that share one packed copy of a value that only the innermost loop changes.
enum { PACKED_ROWS = 32 };

/// Each row of a tile of accumulators takes a register for its address, and eight hide the latency of two FMA
/// units.
enum { MAX_TILE_ROWS = 8 };

/// So many rows that the last, short tile does not matter.
enum { ENDLESS_ROWS = INT16_MAX };

/// The vectors of sums that one row needs, to hide the latency of its multiplications.
enum { STREAMED_VECTORS = 4 };

typedef struct {
  int mr, nr;
  double cycles; ///< For one step along K of all the tiles.
} TileShape;

/// Whether the registers hold a tile of sums that take `bytes` each, a row of its operand, and the other's
/// factors.
bool fitsRegisters(const Machine *machine, int bytes, int64_t mr, int64_t nr);
/// The quickest tile for `m` rows and `n` columns of such sums. With `hasEdgePanel`, the last columns may
/// have narrower tiles.
TileShape chooseTileShape(const Machine *machine, int bytes, double m, double n, bool hasEdgePanel);
/// The same for a given `nr`. Its `mr` is 0 if the registers are too few.
TileShape tileOfWidth(const Machine *machine, int bytes, double m, int64_t nr);

/// The queries and sums of a tile of attention stay in the L2 cache up to this many features.
enum { MAX_ATTENTION_FEATURES = 1024 };
