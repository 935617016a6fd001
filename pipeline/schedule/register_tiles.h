// The innermost loop of a contraction: a tile of accumulators, a broadcast for each row, and a load for
// each vector of columns.
#pragma once

#include "pipeline/terms/phase.h"

/// `sums[place] = start + sum`, where the sum has one factor for each row and one for each column.
typedef struct {
  Term sum, start; ///< `start` may be null.
  Term factor;     ///< The rows'.
  Expr row, column;
  Expr allRows;   ///< The extent that the rows are a block of; blocks start on whole tiles.
  int mr, nr, ku; ///< `sums` has room for whole tiles. A loop takes `ku` steps along K at a time.
  const DotInstruction *matrix; ///< If set, it takes two rows and two steps at a time.
  bool hasEdgeTile; ///< Whether a short last tile has code of its own. Otherwise it repeats its last row.
  const Buffer *sums;
  Expr place;           ///< In `sums`.
  Term stream;          ///< If set, the load of the columns' factor, which runs through memory in order.
  LIST(Prefetch) later; ///< What to fetch at each step; `row` is a tile's first.
  StoreList
      results; ///< If there are any, stores of terms of `sum`, which are made in place of that to `sums`.
  TermList awaited; ///< Loads of the results that each tile fetches for the next.
} Tiles;
void nestTiles(Program *p, Phase *phase, NestList *nests, const Tiles *tiles);

/// Whether the last tile is known to be short.
bool hasEdge(Expr allRows, int64_t mr);
/// The usual values of `hasEdgeTile` and `ku`.
bool isEdgeWorthATile(Expr allRows, int64_t mr);
int usualKu(const Program *p, Term sum, Term factor, int64_t products);
