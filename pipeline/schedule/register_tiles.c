#include "pipeline/schedule/register_tiles.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/terms/tiling.h"
#include "pipeline/terms/unroll.h"

/// Steps are unrolled until an iteration has this many FMAs, so that the loop's own instructions vanish.
enum { UNROLLED_PRODUCTS = 20, MAX_UNROLLED_STEPS = 4 };
/// The last tile repeats a row if that wastes less than this, and is otherwise compiled apart.
static const double TOLERATED_WASTE = 0.02;

/// The load of the rows' factor, if one vector of it can serve as many steps along K as it has lanes.
static Term laneFactor(const Program *p, Term sum, Term factor) {
  Expr step = sum->over.items[sum->over.count - 1];
  bool isPlain = factor->kind == TERM_LOAD && factor->operands[0] == p->kernel->terms.always &&
                 mlirTypeIsAF32(factor->type);
  return p->kernel->machine->multipliesByLane && isPlain && isContiguous(factor->expr, step) &&
                 exprExactQuotient(extentOf(step), exprConstant(step->pool, p->kernel->lanes))
             ? factor
             : NULL;
}

/// Has an unrolled sum take the factor of each step from the lanes of loads.
static Term loadByLanes(Program *p, Term sum, Term load, int steps, const Buffer *runs) {
  Terms *t = &p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  int lanes = p->kernel->lanes;
  t->origin = load->origin;
  for (int step = 0; step < steps; step++) {
    Term run = termLoad(t, runs, exprOffset(load->expr, step - step % lanes), t->always);
    tableSet(&r->done, termLoad(t, load->buffer, exprOffset(load->expr, step), t->always),
             termOp(t, LANE_OF, load->type, step % lanes, 1, &run));
  }
  return rewriteTerm(r, sum);
}

int usualKu(const Program *p, Term sum, Term factor, int64_t products) {
  if (laneFactor(p, sum, factor)) return p->kernel->lanes;
  Expr extent = extentOf(sum->over.items[sum->over.count - 1]);
  if (exprIs(extent, 3)) return 3;
  int count = 1;
  while (count < MAX_UNROLLED_STEPS && count * products < UNROLLED_PRODUCTS &&
         exprExactQuotient(extent, exprConstant(extent->pool, 2 * (int64_t)count)))
    count *= 2;
  return count;
}

bool hasEdge(Expr allRows, int64_t mr) { return exprIsConstant(allRows) && allRows->value % mr; }

bool isEdgeWorthATile(Expr allRows, int64_t mr) {
  return hasEdge(allRows, mr) &&
         (double)(mr - allRows->value % mr) > TOLERATED_WASTE * (double)allRows->value;
}

static void addPrefetchesTo(const Program *p, LoopNest *nest, const Tiles *tiles, Rewriter *atCorner,
                            Rewriter *unrolled, int steps) {
  Arena *arena = atCorner->terms->arena;
  if (tiles->stream) {
    int bytes = typeBytes(tiles->stream->type);
    Expr offset = rewriteExpr(unrolled, rewriteExpr(atCorner, tiles->stream->expr));
    for (int64_t at = 0; at < (int64_t)steps * tiles->nr * bytes; at += CACHE_LINE)
      PUSH(arena, nest->prefetches,
           (Prefetch){tiles->stream->buffer,
                      exprOffset(offset, (p->kernel->machine->caches.panelAhead + at) / bytes), FOR_READING});
  }
  EACH(later, tiles->later)
    PUSH(arena, nest->prefetches,
         (Prefetch){later->buffer, rewriteExpr(unrolled, rewriteExpr(atCorner, later->offset)),
                    later->purpose});
}

/// Whether the sums have fewer loads of the factor than they use, as where a window slides along K.
static bool sharesLoads(Arena *arena, TermList sums, Term factor, int uses) {
  Table seen = {.arena = arena};
  TermList terms = {0};
  EACH(sum, sums) collectTerms(arena, *sum, &seen, &terms);
  EACH(term, terms) uses -= (*term)->kind == TERM_LOAD && (*term)->buffer == factor->buffer;
  return factor->kind == TERM_LOAD && uses > 0;
}

/// Adds tiles of `height` rows from `first`, one for each iteration of `group`. No row past `last` is read.
static void nestGroups(Program *p, Phase *phase, NestList *nests, const Tiles *tiles, Expr group, Expr first,
                       int height, Expr last) {
  Terms *t = &p->kernel->terms;
  int lanes = p->kernel->lanes, width = tiles->nr;
  int steps = height == tiles->mr ? tiles->ku : usualKu(p, tiles->sum, tiles->factor, height * width / lanes);
  Expr lane = newVectorLoop(p, phase, exprConstant(t->exprs, lanes));
  LoopNest sums = {.needsRegisters = true}, around = {.loops = LOOPS(t->arena, group, lane)};
  Table known = {.arena = t->arena};
  Term factor = steps % lanes ? NULL : laneFactor(p, tiles->sum, tiles->factor);
  Buffer *runs = factor ? COPY(t->arena, factor->buffer, 1) : NULL;
  if (runs) runs->run = lanes;
  for (int row = 0; row < height; row++) {
    for (int column = 0; column < width; column += lanes) {
      Rewriter *r = rewriterCreate(t), *unrolled = rewriterCreate(t);
      Expr position = exprOffset(first, row);
      bindLoop(r, tiles->row, last && row ? exprMin(position, last) : position);
      bindLoop(r, tiles->column, exprOffset(lane, column));
      Term sum = unrollSum(p, rewriteTerm(r, tiles->sum), steps, unrolled);
      if (factor) sum = loadByLanes(p, sum, rewriteTerm(unrolled, rewriteTerm(r, factor)), steps, runs);
      if (!row && !column && sum->kind == TERM_REDUCE) addPrefetchesTo(p, &sums, tiles, r, unrolled, steps);
      if (sum->kind == TERM_REDUCE && !tableGet(&known, sum)) PUSH(t->arena, sums.reductions, sum);
      tableSet(&known, sum, sum);
      sums.loops = sum->over;
      if (tiles->start) sum = termCombine(t, tiles->sum->name, rewriteTerm(r, tiles->start), sum);
      tableSet(&r->done, tiles->sum, sum);
      StoreList results = rewriteStores(r, tiles->results);
      EACH(result, results) PUSH(t->arena, around.stores, *result);
      if (results.count) continue;
      Expr offset = exprSubstituteLoop(tiles->place, tiles->column, exprOffset(lane, column));
      if (tiles->row->kind == EXPR_LOOP) offset = exprSubstituteLoop(offset, tiles->row, position);
      PUSH(t->arena, around.stores, (Store){.buffer = tiles->sums, .offset = offset, .value = sum});
    }
  }
  sums.loadsAnew = !factor && sharesLoads(t->arena, sums.reductions, tiles->factor, height * steps);
  if (sums.reductions.count) PUSH(t->arena, around.inner, sums);
  PUSH(t->arena, *nests, around);
}

void nestTiles(Program *p, Phase *phase, NestList *nests, const Tiles *tiles) {
  ExprPool *pool = p->kernel->terms.exprs;
  Expr rows = iterationsOf(tiles->row), height = exprConstant(pool, tiles->mr);
  int64_t rest = exprIsConstant(tiles->allRows) ? tiles->allRows->value % tiles->mr : -1;
  bool isApart = rest > 0 && tiles->hasEdgeTile;
  Expr whole = isApart                   ? exprFloorDivide(rows, height)
               : rows->high <= tiles->mr ? exprConstant(pool, 1)
                                         : exprCeilDivide(rows, height);
  Expr group = newLoop(p, whole);
  nestGroups(p, phase, nests, tiles, group, exprMultiply(group, height), tiles->mr,
             rest && !isApart ? exprOffset(rows, -1) : NULL);
  if (!isApart) return;
  // Only the last block has a short tile.
  Expr isShort = exprMin(exprModulo(rows, height), exprConstant(pool, 1));
  nestGroups(p, phase, nests, tiles, newLoop(p, isShort), exprMultiply(whole, height), (int)rest, NULL);
}
