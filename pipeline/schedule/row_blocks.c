#include "pipeline/schedule/row_blocks.h"

#include "pipeline/schedule/prefetch.h"
#include "pipeline/schedule/row_nests.h"
#include "pipeline/schedule/tasks.h"
#include "pipeline/terms/narrow.h"

#include <math.h>

enum { BLOCK_ROWS = PREFETCH + 1 };

static const double MOST_BLOCK_ROWS = 16;

double rowLength(const Program *p) {
  TermList terms = programTerms(p);
  double longest = 0;
  bool waits = false;
  EACH(store, p->stores) {
    longest = fmax(longest, tripsIn(store->loops));
    waits |= store->value->level + (store->loops.count > 0) > 1;
  }
  EACH(term, terms) {
    if ((*term)->kind == TERM_REDUCE && !isSubset((*term)->loops, bitsOf(p->shared))) return INFINITY;
    longest = fmax(longest, tripsIn((*term)->over));
  }
  return waits && !p->isOrdered ? longest : INFINITY;
}

static const char *complete(Program p, Schedule *s) {
  Expr row = p.shared.count ? p.shared.items[p.shared.count - 1] : NULL;
  double length = row && !sharedVectorLoop(&p) ? rowLength(&p) : INFINITY;
  if (!row || isinf(length)) return "it has no rows whose loops wait for a reduction";
  if (!hasSpareLoops(&p, 1) || (boundingLoops(programLoops(&p)) & bitOf(row)) || extentOf(row)->loops)
    return "its loop over rows cannot be cut";
  // A block's inputs, buffers and results stay in the L1 cache: four of each element, of four bytes.
  double rows = exprEstimate(extentOf(row)), elements = (double)p.kernel->machine->caches.l1Bytes / 16;
  double most =
      floor(fmin(fmin(MOST_BLOCK_ROWS, elements / length), fmin(rows, tripsIn(p.shared) / FEW_TASKS)));
  s->isSlow = length > SHORT_ROW || most < 2;
  completePrefetch(&p, s);
  knobOr(s, BLOCK_ROWS, most < 2 ? 2 : (int64_t)ceil(rows / ceil(rows / most)));
  return NULL;
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  Tile tile =
      tileLoop(p, r, p->shared.items[p->shared.count - 1], exprConstant(t->exprs, s->knobs[BLOCK_ROWS]));
  rewriteProgram(p, r);
  phase->blocksSums = true;
  divideIntoTasks(phase, withoutLoops(t->arena, p->shared, bitOf(tile.inner)));
  appendLoop(t->arena, &phase->rows, tile.inner);
  phase->block = tile.inner;
  nestRows(p, phase);
  addPrefetches(s, phase);
  loopOverBlock(phase);
}

const Strategy ROW_BLOCKS = {
    .name = "row_blocks",
    .knobs = {PREFETCH_KNOB, [BLOCK_ROWS] = {"rows", 2, 64}},
    .takesVectorLoops = true,
    .takesUnroll = true,
    .complete = complete,
    .build = build,
};

void loopOverBlock(Phase *phase) {
  Terms *t = &phase->kernel->terms;
  Expr row = phase->block;
  NestList blocked = {0};
  EACH(nest, phase->nests) {
    LoopNest *around = appendNest(t->arena, &blocked, followedBy(t->arena, (ExprList){0}, row));
    PUSH(t->arena, around->inner, *nest);
    for (const LoopNest *earlier = blocked.items; earlier < around; earlier++)
      EACH(kept, earlier->stores) {
        Term total = earlier->inner.items->reductions.items[kept - earlier->stores.items];
        t->origin = total->origin;
        tableSet(&around->reloads, total,
                 fromMemory(t, termLoad(t, kept->buffer, row, t->always), total->type));
      }
    EACH(total, nest->reductions) {
      const Buffer *buffer =
          addScratch(phase, memoryType((*total)->type), exprConstant(t->exprs, extentOf(row)->high));
      t->origin = (*total)->origin;
      PUSH(t->arena, around->stores, (Store){buffer, row, toMemory(t, *total), {0}});
    }
  }
  phase->nests = blocked;
  phase->rows = withoutLoops(t->arena, phase->rows, bitOf(row));
}
