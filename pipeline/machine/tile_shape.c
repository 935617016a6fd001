#include "pipeline/machine/tile_shape.h"

#include <math.h>

enum { MAX_TILE_VECTORS = 5 };
/// Narrower tiles for the last panel take as long to compile as the others, so they must gain this factor.
static const double EDGE_PANEL_COST = 1.03;

static int64_t registersInRow(const Machine *machine, int bytes, int64_t nr) {
  return nr / machine->lanes * (bytes > 4 ? 2 : 1);
}

static double stepCycles(const Machine *machine, double rows, double registers) {
  const Pipes *pipes = &machine->pipes;
  if (rows == 0) return 0;
  // Half as many multiplications, and the shuffles of their operands.
  if (machine->pairsRows) return (ceil(rows / 2) * (registers + 0.5) + registers) / pipes->fmasPerCycle;
  double loads = rows / (machine->multipliesByLane ? machine->lanes : 1) + registers;
  double busiest = fmax(fmax(rows * registers / pipes->fmasPerCycle, loads / pipes->loadsPerCycle),
                        registers * 4 * machine->lanes / pipes->l2BytesPerCycle);
  // Loads and the loop itself take issue slots even where they are not the limit.
  return fmax(busiest, pipes->fmaLatency) + 0.08 * (rows + 2 * registers) + 0.3;
}

bool fitsRegisters(const Machine *machine, int bytes, int64_t mr, int64_t nr) {
  int64_t factors = machine->pairsRows ? (mr + 1) / 2 + 1 : machine->multipliesByLane ? mr : 1;
  if (machine->pairsRows) mr += mr % 2;
  return (mr + 1) * registersInRow(machine, bytes, nr) + factors <= machine->target.registers;
}

/// Of all the tiles of one panel.
static double columnCycles(const Machine *machine, int bytes, double m, int mr, int64_t nr) {
  double registers = (double)registersInRow(machine, bytes, nr);
  return floor(m / mr) * stepCycles(machine, mr, registers) + stepCycles(machine, fmod(m, mr), registers);
}

TileShape tileOfWidth(const Machine *machine, int bytes, double m, int64_t nr) {
  TileShape best = {0, (int)nr, INFINITY};
  m = fmax(m, 1);
  for (int mr = 1; mr <= MAX_TILE_ROWS && fitsRegisters(machine, bytes, mr, nr); mr++) {
    double cycles = columnCycles(machine, bytes, m, mr, nr);
    if (mr <= m && cycles < best.cycles) best = (TileShape){mr, (int)nr, cycles};
  }
  return best;
}

TileShape chooseTileShape(const Machine *machine, int bytes, double m, double n, bool hasEdgePanel) {
  TileShape best = {1, machine->lanes, INFINITY};
  for (int nr = machine->lanes; nr <= MAX_TILE_VECTORS * machine->lanes; nr += machine->lanes) {
    TileShape shape = tileOfWidth(machine, bytes, m, nr);
    double panels = ceil(fmax(n, 1) / nr), whole = shape.cycles;
    double last = ceil((fmax(n, 1) - (panels - 1) * nr) / machine->lanes) * machine->lanes;
    // With few rows, threads divide the panels, and an odd one is left to one of them.
    shape.cycles *= panels + (m < 2 * MAX_TILE_ROWS && panels > 1 ? fmod(panels, 2) / 2 : 0);
    if (hasEdgePanel && panels > 1 && shape.mr) {
      double edge = columnCycles(machine, bytes, m, shape.mr, (int64_t)last);
      shape.cycles = fmin(shape.cycles, (shape.cycles - whole + edge) * EDGE_PANEL_COST);
    }
    if (shape.cycles < best.cycles) best = shape;
  }
  return best;
}
