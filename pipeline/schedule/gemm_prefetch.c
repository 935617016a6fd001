// While the tiles of `gemm` go over what is in cache, each fetches its share of what comes next.
#include "pipeline/schedule/gemm.h"

/// More in each iteration would take the loads' turns.
enum { MAX_PREFETCHES = 3 };

static int64_t ceilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }

static int64_t panelCount(const GemmTask *task) {
  return (int64_t)exprEstimate(iterationsOf(task->panel.loop));
}

/// The number of a tile among those of one panel, from the row at which the count starts.
static Expr tileNumber(const GemmTask *task, const Tiles *tiles, Expr start) {
  return exprFloorDivide(exprAdd(start, tiles->row), exprConstant(start->pool, task->knobs[MR]));
}

/// Panels that lie ready follow one another in memory. The tiles that are at work on so many fetch as many.
static void fetchPanels(const GemmTask *task, Tiles *tiles, Term stream, bool areAll) {
  Terms *t = &task->g.p->kernel->terms;
  int64_t nr = task->knobs[NR], panels = areAll ? panelCount(task) : 1, count;
  int64_t share = ceilDivide(nr, ceilDivide(task->rows, task->knobs[MR]));
  Expr step = paddedPosition(t->exprs, task->g.k, &count), tile = tileNumber(task, tiles, task->chunk.start);
  Rewriter *r = rewriterCreate(t);
  EACH(loop, task->g.k) bindLoop(r, *loop, exprScale(step, 0));
  Expr next = exprOffset(rewriteExpr(r, stream->expr), panels * count * nr);
  PUSH(t->arena, tiles->later,
       (Prefetch){stream->buffer, exprAdd(next, exprScale(exprAdd(exprScale(tile, count), step), share)),
                  FOR_LATER});
}

/// Fetches `wanted` rows or columns of an operand in any layout, from `first`. Each of `tileCount` tiles
/// takes some of them, at the step along K that it is at.
static void fetchAlongK(const GemmTask *task, Tiles *tiles, Term factor, ExprList loops, Expr first,
                        int64_t wanted, Expr tile, int64_t tileCount) {
  Terms *t = &task->g.p->kernel->terms;
  Term load = onlyLoad(t->arena, factor);
  int64_t share = ceilDivide(wanted, tileCount);
  if (!load || load->expr->hasOpaque || share > MAX_PREFETCHES) return;
  for (int i = 0; i < share; i++) {
    Rewriter *r = rewriterCreate(t);
    Expr own = exprMin(exprOffset(exprScale(tile, share), i), exprConstant(t->exprs, wanted - 1));
    bindDelinearized(r, loops, exprAdd(first, own));
    PUSH(t->arena, tiles->later, (Prefetch){load->buffer, rewriteExpr(r, load->expr), FOR_LATER});
  }
}

void prefetchNext(const GemmTask *task, Tiles *tiles, Term right) {
  const Gemm *g = &task->g;
  int64_t mr = task->knobs[MR], nr = task->knobs[NR], inChunk = task->chunkRows / mr;
  if (task->knobs[PACK] != IN_PLACE) {
    fetchAlongK(task, tiles, g->c.right, g->n, exprOffset(task->panel.start, nr), nr,
                tileNumber(task, tiles, task->chunk.start), ceilDivide(task->rows, mr));
  } else if (task->knobs[INNER] != INNER_N || (right->loops & bitsOf(g->batch))) {
    fetchPanels(task, tiles, right, task->knobs[INNER] == INNER_N);
  } else {
    Expr next = exprOffset(exprAdd(task->block.start, task->chunk.start), task->chunkRows);
    Expr tile = exprAdd(exprScale(task->panel.loop, inChunk), tileNumber(task, tiles, exprScale(next, 0)));
    fetchAlongK(task, tiles, g->c.left, g->m, next, task->chunkRows, tile, panelCount(task) * inChunk);
  }
}

void prefetchResults(const GemmTask *task, Tiles *tiles) {
  const KernelContext *kernel = task->g.p->kernel;
  Arena *arena = kernel->terms.arena;
  Table seen = {.arena = arena};
  TermList terms = {0};
  if (task->knobs[INNER] == INNER_N) return;
  tableSet(&seen, tiles->sum, tiles->sum);
  EACH(store, tiles->results) collectTerms(arena, store->value, &seen, &terms);
  EACH(item, terms) {
    Term load = *item;
    if (load->kind == TERM_LOAD && !load->expr->hasOpaque && (load->loops & loopSetOf(tiles->row)) &&
        (load->loops & loopSetOf(tiles->column)) && load->buffer->length &&
        exprEstimate(load->buffer->length) * typeBytes(load->type) >
            4 * (double)kernel->machine->caches.l2Bytes)
      PUSH(arena, tiles->awaited, load);
  }
}
