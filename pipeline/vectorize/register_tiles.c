// The innermost loop of a contraction: a tile of accumulators, a broadcast for each row, and a load for
// each vector of columns.
#include "pipeline/vectorize/contraction.h"

/// Steps are unrolled until an iteration has this many FMAs, so that the loop's own instructions vanish.
enum { UNROLLED_PRODUCTS = 20, MAX_UNROLLED_STEPS = 4 };
/// How many bytes ahead the columns' factor is fetched from the L2 cache.
enum { STREAM_AHEAD = 1024, CACHE_LINE = 64 };
/// The last tile repeats a row if that wastes less than this, and is otherwise compiled apart.
static const double TOLERATED_WASTE = 0.02;

static int unrolledSteps(Term sum, int products) {
  Expr extent = extentOf(sum->over.items[sum->over.count - 1]);
  int count = 1;
  while (count < MAX_UNROLLED_STEPS && count * products < UNROLLED_PRODUCTS &&
         exprExactQuotient(extent, exprConstant(extent->pool, 2 * (int64_t)count)))
    count *= 2;
  return count;
}

static void addPrefetchesTo(RowStage *stage, const Tiles *tiles, Rewriter *atCorner, Rewriter *unrolled,
                            int steps) {
  Arena *arena = atCorner->terms->arena;
  if (tiles->stream) {
    int bytes = typeBytes(tiles->stream->type);
    Expr offset = rewriteExpr(unrolled, rewriteExpr(atCorner, tiles->stream->expr));
    for (int64_t at = 0; at < steps * extentOf(tiles->column)->value * bytes; at += CACHE_LINE)
      PUSH(arena, stage->prefetches,
           (Prefetch){tiles->stream->buffer, exprOffset(offset, (STREAM_AHEAD + at) / bytes), FOR_READING});
  }
  Prefetch later = tiles->later;
  if (!later.buffer) return;
  later.offset = rewriteExpr(unrolled, rewriteExpr(atCorner, later.offset));
  PUSH(arena, stage->prefetches, later);
}

/// Adds tiles of `height` rows from `first`, one for each iteration of `group`. No row past `last` is read.
static void stageGroups(Program *p, Phase *phase, StageList *stages, const Tiles *tiles, Expr group,
                        Expr first, int height, Expr last) {
  Terms *t = &p->kernel->terms;
  int lanes = p->kernel->lanes, width = (int)extentOf(tiles->column)->value;
  int steps = unrolledSteps(tiles->sum, height * width / lanes);
  Expr lane = newVectorLoop(p, phase, exprConstant(t->exprs, lanes));
  RowStage sums = {.needsRegisters = true}, around = {.loops = LOOPS(t->arena, group, lane)};
  Table known = {.arena = t->arena};
  for (int row = 0; row < height; row++) {
    for (int column = 0; column < width; column += lanes) {
      Rewriter *r = rewriterCreate(t), *unrolled = rewriterCreate(t);
      Expr position = exprOffset(first, row);
      bindLoop(r, tiles->row, last && row ? exprMin(position, last) : position);
      bindLoop(r, tiles->column, exprOffset(lane, column));
      Term sum = unrollSum(p, rewriteTerm(r, tiles->sum), steps, unrolled);
      if (!row && !column && sum->kind == TERM_REDUCE) addPrefetchesTo(&sums, tiles, r, unrolled, steps);
      if (sum->kind == TERM_REDUCE && !tableGet(&known, sum)) PUSH(t->arena, sums.reductions, sum);
      tableSet(&known, sum, sum);
      sums.loops = sum->over;
      if (tiles->start) sum = termCombine(t, tiles->sum->name, rewriteTerm(r, tiles->start), sum);
      Expr offset = exprSubstituteLoop(tiles->place, tiles->column, exprOffset(lane, column));
      if (tiles->row->kind == EXPR_LOOP) offset = exprSubstituteLoop(offset, tiles->row, position);
      PUSH(t->arena, around.stores, (Store){.buffer = tiles->sums, .offset = offset, .value = sum});
    }
  }
  if (sums.reductions.count) PUSH(t->arena, around.inner, sums);
  PUSH(t->arena, *stages, around);
}

void stageTiles(Program *p, Phase *phase, StageList *stages, const Tiles *tiles) {
  ExprPool *pool = p->kernel->terms.exprs;
  Expr rows = iterationsOf(tiles->row), height = exprConstant(pool, tiles->height);
  int64_t rest = exprIsConstant(tiles->allRows) ? tiles->allRows->value % tiles->height : -1;
  bool isApart = rest > 0 && (double)(tiles->height - rest) > TOLERATED_WASTE * (double)tiles->allRows->value;
  Expr whole = isApart                       ? exprFloorDivide(rows, height)
               : rows->high <= tiles->height ? exprConstant(pool, 1)
                                             : exprCeilDivide(rows, height);
  Expr group = newLoop(p, whole);
  stageGroups(p, phase, stages, tiles, group, exprMultiply(group, height), tiles->height,
              rest && !isApart ? exprOffset(rows, -1) : NULL);
  if (!isApart) return;
  // Only the last piece has a short tile.
  Expr isShort = exprMin(exprModulo(rows, height), exprConstant(pool, 1));
  stageGroups(p, phase, stages, tiles, newLoop(p, isShort), exprMultiply(whole, height), (int)rest, NULL);
}
