#include "pipeline/schedule/register_tiles.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/matrix_dots.h"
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

/// The tiles of one height.
typedef struct {
  Program *p;
  const Tiles *tiles;
  Expr first, last; ///< The row at which a tile starts; and if set, the last that may be read.
  Expr lane;
  int height, steps;
  Term laneFactor;
  Buffer *runs; ///< Of the rows' factor, if a load gives several steps.
  LoopNest sums;
  Table known;
} Group;

static Rewriter *atPlace(const Group *g, int row, int column) {
  Rewriter *r = rewriterCreate(&g->p->kernel->terms);
  Expr position = exprOffset(g->first, row);
  bindLoop(r, g->tiles->row, g->last && row ? exprMin(position, g->last) : position);
  bindLoop(r, g->tiles->column, exprOffset(g->lane, column));
  return r;
}

static void addReduction(Group *g, Term sum) {
  if (sum->kind == TERM_REDUCE && !tableGet(&g->known, sum)) PUSH(g->known.arena, g->sums.reductions, sum);
  tableSet(&g->known, sum, sum);
  g->sums.loops = sum->over;
}

static Term sumAt(Group *g, int row, int column) {
  const Tiles *tiles = g->tiles;
  Rewriter *r = atPlace(g, row, column), *unrolled = rewriterCreate(r->terms);
  Term sum = unrollSum(g->p, rewriteTerm(r, tiles->sum), g->steps, unrolled);
  if (!row && !column && sum->kind == TERM_REDUCE)
    addPrefetchesTo(g->p, &g->sums, tiles, r, unrolled, g->steps);
  if (!tiles->matrix) {
    if (g->laneFactor)
      sum = loadByLanes(g->p, sum, rewriteTerm(unrolled, rewriteTerm(r, g->laneFactor)), g->steps, g->runs);
    addReduction(g, sum);
    return sum;
  }
  // An odd row out is paired with itself.
  Term pair[] = {rewriteTerm(atPlace(g, row & ~1, column), tiles->sum),
                 rewriteTerm(atPlace(g, (row | 1) < g->height ? row | 1 : row, column), tiles->sum)},
       reductions[2];
  pairSums(g->p, tiles->matrix, g->runs, g->lane, pair, reductions);
  for (int i = 0; i < 2; i++) addReduction(g, reductions[i]);
  return pair[row % 2];
}

static StoreList storesAt(Group *g, int row, int column) {
  const Tiles *tiles = g->tiles;
  Rewriter *r = atPlace(g, row, column);
  Term sum = sumAt(g, row, column);
  if (tiles->start) sum = termCombine(r->terms, tiles->sum->name, rewriteTerm(r, tiles->start), sum);
  tableSet(&r->done, tiles->sum, sum);
  StoreList stores = rewriteStores(r, tiles->results);
  if (stores.count) return stores;
  Expr offset = exprSubstituteLoop(tiles->place, tiles->column, exprOffset(g->lane, column));
  if (tiles->row->kind == EXPR_LOOP)
    offset = exprSubstituteLoop(offset, tiles->row, exprOffset(g->first, row));
  PUSH(r->terms->arena, stores, (Store){.buffer = tiles->sums, .offset = offset, .value = sum});
  return stores;
}

/// Fetches what the epilogue of the tile below will load, a line at a time.
static void fetchForEpilogue(Group below, LoopNest *around) {
  below.first = exprOffset(below.first, below.height);
  below.last = NULL;
  EACH(load, below.tiles->awaited)
    for (int row = 0; row < below.height; row++)
      for (int column = 0; column < below.tiles->nr; column += CACHE_LINE / typeBytes((*load)->type))
        PUSH(
            below.known.arena, around->prefetches,
            (Prefetch){(*load)->buffer, rewriteExpr(atPlace(&below, row, column), (*load)->expr), FOR_LATER});
}

/// Adds tiles of `height` rows from `first`, one for each iteration of `group`. No row past `last` is read.
static void nestGroups(Program *p, Phase *phase, NestList *nests, const Tiles *tiles, Expr group, Expr first,
                       int height, Expr last) {
  Terms *t = &p->kernel->terms;
  int lanes = p->kernel->lanes;
  Group g = {p,
             tiles,
             first,
             last,
             newVectorLoop(p, phase, exprConstant(t->exprs, lanes)),
             height,
             tiles->ku,
             .sums = {.needsRegisters = true},
             .known = {.arena = t->arena}};
  if (height != tiles->mr && !tiles->matrix)
    g.steps = usualKu(p, tiles->sum, tiles->factor, height * tiles->nr / lanes);
  g.laneFactor = g.steps % lanes ? NULL : laneFactor(p, tiles->sum, tiles->factor);
  if (g.laneFactor || tiles->matrix) {
    g.runs = COPY(t->arena, tiles->factor->buffer, 1);
    g.runs->run = tiles->matrix ? 2 : lanes;
  }
  LoopNest around = {.loops = LOOPS(t->arena, group, g.lane)};
  for (int row = 0; row < height; row++) {
    for (int column = 0; column < tiles->nr; column += lanes) {
      StoreList stores = storesAt(&g, row, column);
      EACH(store, stores) PUSH(t->arena, around.stores, *store);
    }
  }
  fetchForEpilogue(g, &around);
  g.sums.loadsAnew = !g.runs && sharesLoads(t->arena, g.sums.reductions, tiles->factor, height * g.steps);
  if (g.sums.reductions.count) PUSH(t->arena, around.inner, g.sums);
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
