// What the schedules of contractions are made of. Each sums a tile in registers, stores it to scratch
// space, and leaves whatever consumes the sums to an epilogue with loops of its own.
#pragma once

#include "pipeline/tile_shape.h"
#include "pipeline/vectorize/program.h"

/// As in BLAS, a dot product is one running sum, unless it is longer than this.
enum { MAX_RUNNING_SUM = 1 << 14 };
/// At any sizes: accuracy must not depend on their hints.
static inline bool mayBeLong(Term sum) {
  return flatExtent(sum->over.items[0]->pool, sum->over)->high > MAX_RUNNING_SUM;
}

/// A reduction in which two streams meet.
typedef struct {
  Term sum;
  Term left, right; ///< The factors. Rows reuse the right one, and columns the left.
} Contraction;

/// In contraction.c. Matches a program whose one reduction is over every shared loop, and has two streams.
bool findContraction(const Program *p, Contraction *c);

// Each of these returns false if it does not apply; otherwise it has filled in the phase's loops and stages.

/// In panels.c: matrix products and dense convolutions, over panels of one operand.
bool schedulePanels(Program *p, Phase *phase);
/// In windows.c: depthwise convolutions.
bool scheduleWindows(Program *p, Phase *phase);
/// In attention.c.
bool scheduleAttention(Program *p, Phase *phase);
/// In turned_results.c: no contraction, but a tile with an epilogue that transposes it.
bool scheduleTurnedResults(Program *p, Phase *phase);

/// In pairs.c. Where the target multiplies pairs of bf16 quickly, has each of the last of `steps` take two.
void pairSteps(Program *p, Contraction *c, ExprList *steps);

// In pieces.c. A loop that these take may be the constant 0, which stands for one iteration.

/// The loops among `loops` that have more than one iteration.
ExprList loopList(Arena *arena, int count, const Expr *loops);
#define LOOPS(arena, ...) loopList(arena, LENGTH(((Expr[]){__VA_ARGS__})), (Expr[]){__VA_ARGS__})
Expr iterationsOf(Expr loop);
LoopSet loopSetOf(Expr loop);
Expr newVectorLoop(Program *p, Phase *phase, Expr extent);
/// Has a rewriter put `value` for the loop, and drop the loop from lists.
void bindLoop(Rewriter *r, Expr loop, Expr value);
/// The same for loops that become the row-major digits of `position`.
void bindDigits(Rewriter *r, ExprList loops, Expr position);

/// One of the runs of `length` positions that an extent is cut into. The last may be short.
typedef struct {
  Expr loop, start, extent;
} Piece;
Piece cutIntoPieces(Program *p, Expr extent, int64_t length);

/// The loops in the order of their falling steps in `offset`.
ExprList sortedBySteps(Arena *arena, ExprList loops, Expr offset);
/// The one load that `term` is computed from, or null.
Term onlyLoad(Arena *arena, Term term);
/// Has each iteration take `count` steps of the sum's innermost loop, which they must divide.
Term unrollSum(Program *p, Term sum, int count, Rewriter *unrolled);

/// Adds a stage of one store.
void stageStore(Arena *arena, StageList *stages, ExprList loops, const Buffer *buffer, Expr offset,
                Term value);
/// For each load in `term` that is contiguous `across`, adds a stage that transposes it, and has `r` read it
/// from there. Its rows are as long as `along` can be, in whole vectors. No load may vary with `others`.
void transposeLoads(Program *p, Phase *phase, StageList *stages, Term term, Expr along, Expr across,
                    LoopSet others, Rewriter *r);
/// Adds the stages that copy `term` into rows of `width`, one for each of the `steps`, and returns the load
/// of the column `wanted`. `column` is a vector loop; zeros fill the rest of a row.
Term copyPanel(Program *p, Phase *phase, StageList *stages, Term term, ExprList steps, Expr column,
               int64_t width, Expr wanted);
/// The same for rows that run along the steps, which tiles broadcast. A plain load needs no copy.
Term copyRows(Program *p, Phase *phase, StageList *stages, Term term, ExprList loops);
/// The place of an iteration among as many as there can be, and that number.
Expr paddedPosition(ExprPool *pool, ExprList loops, int64_t *count);
/// Adds the stages for stores over two loops, as vectors along the one on which they are contiguous.
void stageEpilogue(Program *p, Phase *phase, StageList *stages, StoreList stores, Expr row, Expr column);

// In register_tiles.c.

/// `sums[place] = start + sum`, where the sum has one factor for each row and one for each column.
typedef struct {
  Term sum, start;  ///< `start` may be null.
  Expr row, column; ///< `column` has a constant extent of whole vectors.
  Expr allRows;     ///< The extent that the rows are a piece of; pieces start on whole tiles.
  int height;       ///< Of a tile. `sums` has room for whole ones.
  const Buffer *sums;
  Expr place;     ///< In `sums`.
  Term stream;    ///< If set, the load of the columns' factor, which runs through memory in order.
  Prefetch later; ///< If it has a buffer, what to fetch at each step; `row` is a tile's first.
} Tiles;
void stageTiles(Program *p, Phase *phase, StageList *stages, const Tiles *tiles);
