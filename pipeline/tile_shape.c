#include "pipeline/tile_shape.h"

#include <math.h>

enum { MAX_TILE_VECTORS = 5 };

/// Two FMAs or two loads a cycle, after a latency of four; and 32 bytes a cycle from the L2 cache.
static double stepCycles(const Target *target, double rows, double registers) {
  if (rows == 0) return 0;
  double busiest = fmax(fmax(rows * registers, rows + registers) / 2, registers * target->vectorBits / 256);
  // Loads and the loop itself take issue slots even where they are not the limit.
  return fmax(busiest, 4) + 0.08 * (rows + 2 * registers) + 0.3;
}

TileShape tileOfWidth(const Target *target, int bytes, double rows, int vectors) {
  int registers = vectors * (bytes > 4 ? 2 : 1);
  TileShape best = {0, vectors, INFINITY};
  rows = fmax(rows, 1);
  for (int height = 1; height <= MAX_TILE_ROWS && (height + 1) * registers < target->registers; height++) {
    double cycles = floor(rows / height) * stepCycles(target, height, registers) +
                    stepCycles(target, fmod(rows, height), registers);
    if (height <= rows && cycles < best.cycles) best = (TileShape){height, vectors, cycles};
  }
  return best;
}

TileShape chooseTileShape(const Target *target, int bytes, double rows, double columns) {
  TileShape best = {1, 1, INFINITY};
  for (int vectors = 1; vectors <= MAX_TILE_VECTORS; vectors++) {
    TileShape shape = tileOfWidth(target, bytes, rows, vectors);
    double panels = ceil(fmax(columns, 1) / (vectors * target->vectorBits / 32.0));
    // With few rows, threads divide the panels, and an odd one is left to one of them.
    shape.cycles *= panels + (rows < 128 && panels > 1 ? fmod(panels, 2) / 2 : 0);
    if (shape.cycles < best.cycles) best = shape;
  }
  return best;
}
