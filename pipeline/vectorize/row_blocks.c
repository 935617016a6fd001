// Runs each stage over a block of short rows before the next. A row's stage must wait for the reduction
// before it, which takes longer than a short row's arithmetic; the same stage of the next row need not.
#include "pipeline/vectorize/narrow.h"
#include "pipeline/vectorize/program.h"

#include <math.h>

/// The longest row that gains, the elements of a block, and its most rows. Larger blocks leave the L1 cache.
static const double SHORT_ROW = 400, BLOCK_ELEMENTS = 1024, BLOCK_ROWS = 16;
/// Threads need this many blocks.
static const double ENOUGH_BLOCKS = 8;

/// The elements of a row, if its stages wait on one another; otherwise infinity.
static double stagedLength(const Program *p) {
  TermList terms = programTerms(p);
  double longest = 0;
  bool waits = false;
  EACH(store, p->stores) {
    longest = fmax(longest, tripsOver(store->loops, ~(LoopSet)0));
    waits |= store->value->level + (store->loops.count > 0) > 1;
  }
  EACH(term, terms) {
    if ((*term)->kind == TERM_REDUCE && !isSubset((*term)->loops, bitsOf(p->shared))) return INFINITY;
    longest = fmax(longest, tripsOver((*term)->over, ~(LoopSet)0));
  }
  return waits && !p->isOrdered ? longest : INFINITY;
}

bool hasShortRows(const Program *p) { return stagedLength(p) <= SHORT_ROW; }

bool scheduleRowBlocks(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Expr row = p->shared.count ? p->shared.items[p->shared.count - 1] : NULL;
  if (!row || !hasShortRows(p) || !hasSpareLoops(p, 1) || (boundingLoops(programLoops(p)) & bitOf(row)) ||
      extentOf(row)->loops)
    return false;
  double rows = exprEstimate(extentOf(row));
  double most = floor(fmin(fmin(BLOCK_ROWS, BLOCK_ELEMENTS / stagedLength(p)),
                           fmin(rows, tripsOver(p->shared, ~(LoopSet)0) / ENOUGH_BLOCKS)));
  if (most < 2) return false;
  Rewriter *r = rewriterCreate(t);
  Tile tile = tileLoop(p, r, row, exprConstant(t->exprs, (int64_t)ceil(rows / ceil(rows / most))));
  rewriteProgram(p, r);
  divideIntoTasks(phase, withoutLoops(t->arena, p->shared, bitOf(tile.inner)));
  appendLoop(t->arena, &phase->rows, tile.inner);
  phase->block = tile.inner;
  stageRows(p, phase);
  return true;
}

void loopOverBlock(Phase *phase) {
  Terms *t = &phase->kernel->terms;
  Expr row = phase->block;
  StageList blocked = {0};
  EACH(stage, phase->stages) {
    RowStage *around = appendStage(t->arena, &blocked, followedBy(t->arena, (ExprList){0}, row));
    PUSH(t->arena, around->inner, *stage);
    for (const RowStage *earlier = blocked.items; earlier < around; earlier++)
      EACH(kept, earlier->stores) {
        Term total = earlier->inner.items->reductions.items[kept - earlier->stores.items];
        t->origin = total->origin;
        tableSet(&around->reloads, total,
                 fromMemory(t, termLoad(t, kept->buffer, row, t->always), total->type));
      }
    EACH(total, stage->reductions) {
      const Buffer *buffer =
          addScratch(phase, memoryType((*total)->type), exprConstant(t->exprs, extentOf(row)->high));
      t->origin = (*total)->origin;
      PUSH(t->arena, around->stores, (Store){buffer, row, toMemory(t, *total), {0}});
    }
  }
  phase->stages = blocked;
  phase->rows = withoutLoops(t->arena, phase->rows, bitOf(row));
}
