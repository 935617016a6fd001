// Strategies that first copy a tile into scratch space: to transpose it, or to compute it only once.
// `packed_tiles` takes pointwise programs, and `transposed_rows` those with reductions.
#include "pipeline/machine/tile_shape.h"
#include "pipeline/schedule/prefetch.h"
#include "pipeline/schedule/row_blocks.h"
#include "pipeline/schedule/row_nests.h"
#include "pipeline/terms/access.h"

#include <math.h>

enum { TILE_ROWS = PREFETCH + 1, TILE_COLUMNS };
enum { IN_BLOCKS = PREFETCH + 1 };

/// The length of a tile that is not transposed, and how many values a kernel packs.
enum { PACKED_LENGTH = 1024, MAX_TRANSPOSED = 6, MAX_PACKED = 12 };
/// The square blocks of all of a kernel's transposed tiles.
enum { MOST_BLOCKS = 8 };
/// From this many rows, a lone transposed tile fills part of the L2 cache, so that every access is a longer
/// run.
static const double MANY_ROWS = 512;
/// A value that the next loop does not change is packed if it costs more than this.
static const double PACKING_LIMIT = 5;

static bool isWorthPacking(const Program *p, Term term, Expr vector) {
  if (mlirTypeEqual(term->type, p->kernel->terms.always->type)) return false;
  if (term->kind == TERM_LOAD) return !isContiguous(term->expr, vector);
  return costWithin(p->kernel->terms.arena, term, bitOf(vector)) > PACKING_LIMIT;
}

/// The largest terms that vary along `vector`, not along `row`, and are worth keeping.
static void findRepeated(const Program *p, Term term, Expr row, Expr vector, Table *seen, TermList *found) {
  Arena *arena = p->kernel->terms.arena;
  if (!(term->loops & bitOf(vector)) || tableGet(seen, term)) return;
  tableSet(seen, term, term);
  if (!(term->loops & bitOf(row)) && found->count < MAX_PACKED && isWorthPacking(p, term, vector)) {
    PUSH(arena, *found, term);
    return;
  }
  TermList inputs = termInputs(arena, term);
  EACH(input, inputs) findRepeated(p, *input, row, vector, seen, found);
}

static TermList findTransposed(const Program *p, Expr vector, Expr *row) {
  TermList terms = programTerms(p), loads = {0};
  EACH(term, terms) {
    Expr across = transposedLoop(p, *term, vector);
    if (!across || (loads.count && across != *row) || loads.count == MAX_TRANSPOSED) continue;
    *row = across;
    PUSH(p->kernel->terms.arena, loads, *term);
  }
  return loads;
}

/// Has `nest` transpose each load into a tile of rows of `length`, and `packing` read it from there.
static void packTransposed(Phase *phase, LoopNest *nest, TermList loads, Rewriter *tiling, Rewriter *packing,
                           Expr row, Expr column, Expr length, int height) {
  Terms *t = &phase->kernel->terms;
  int lanes = phase->kernel->lanes;
  // Whole vectors, and one more: a pitch of a power of two would put the rows into the same cache sets.
  Expr pitch = exprScale(exprOffset(exprCeilDivide(length, exprConstant(t->exprs, lanes)), 1), lanes);
  Expr position = exprAdd(exprMultiply(row, pitch), column);
  EACH(item, loads) {
    Term load = rewriteTerm(tiling, *item);
    const Buffer *tile = addScratch(phase, load->type, exprScale(pitch, height));
    PUSH(t->arena, nest->transpositions,
         (Transposition){load, row, column, tile, position, height,
                         aheadOfBlock(phase->kernel, load, column, height), false});
    tableSet(&packing->done, load, termLoad(t, tile, position, t->always));
  }
}

typedef struct {
  Expr row, vector;
  TermList transposed, repeated;
} Packed;

static Packed findPacked(const Program *p) {
  Packed packed = {.vector = sharedVectorLoop(p)};
  if (!packed.vector || p->shared.count < 2 || !isPointwise(p)) return packed;
  packed.row = p->shared.items[p->shared.count - 2];
  packed.transposed = findTransposed(p, packed.vector, &packed.row);
  Table seen = {.arena = p->kernel->terms.arena};
  EACH(store, p->stores) findRepeated(p, store->value, packed.row, packed.vector, &seen, &packed.repeated);
  return packed;
}

static const char *completeTiles(Program p, Schedule *s) {
  Packed packed = findPacked(&p);
  int lanes = p.kernel->lanes, transposed = packed.transposed.count;
  if (!transposed && !packed.repeated.count)
    return "it is not pointwise, or has no load to transpose and no value that rows share";
  double rows = exprEstimate(extentOf(packed.row));
  const Blocking *blocking = &p.kernel->machine->blocking;
  bool isLarge = transposed == 1 && rows >= MANY_ROWS &&
                 exprEstimate(extentOf(packed.vector)) > (double)blocking->transposed.columns;
  Extents tile = !transposed ? (Extents){PACKED_ROWS, PACKED_LENGTH}
                 : isLarge   ? blocking->largeTransposed
                             : blocking->transposed;
  // Each block of a tile has code of its own.
  while (transposed && tile.rows > lanes &&
         (p.kernel->runsOnce || tile.rows / lanes * transposed > MOST_BLOCKS ||
          tile.rows / 2 >= extentOf(packed.row)->high))
    tile.rows /= 2;
  s->isSlow = !transposed && rows < 4;
  completePrefetch(&p, s);
  knobOr(s, TILE_ROWS, tile.rows);
  knobOr(s, TILE_COLUMNS, tile.columns);
  return transposed && s->knobs[TILE_ROWS] % lanes
             ? refuse(&p, "'rows' must be a multiple of %d, since whole vectors are transposed", lanes)
             : NULL;
}

static void buildTiles(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Packed packed = findPacked(p);
  if (!packed.row) return;
  Expr row = packed.row, vector = packed.vector;
  int64_t most = s->knobs[TILE_COLUMNS];
  int height = (int)s->knobs[TILE_ROWS];
  Expr length = exprConstant(t->exprs, extentOf(vector)->high < most ? extentOf(vector)->high : most);
  Rewriter *tiling = rewriterCreate(t), *packing = rewriterCreate(t);
  Tile rows = tileLoop(p, tiling, row, exprConstant(t->exprs, height));
  Tile columns = tileLoop(p, tiling, vector, length);
  phase->tasks = withoutLoops(t->arena, p->shared, bitOf(row) | bitOf(vector));
  appendLoop(t->arena, &phase->tasks, rows.outer);
  appendLoop(t->arena, &phase->tasks, columns.outer);
  appendLoop(t->arena, &phase->rows, rows.inner);
  appendLoop(t->arena, &phase->rows, columns.inner);

  ExprList along = {0};
  appendLoop(t->arena, &along, columns.inner);
  LoopNest *pack = appendNest(t->arena, &phase->packing, along);
  packTransposed(phase, pack, packed.transposed, tiling, packing, rows.inner, columns.inner, length, height);
  EACH(item, packed.repeated) {
    Term term = rewriteTerm(tiling, *item);
    const Buffer *buffer = addScratch(phase, term->type, length);
    PUSH(t->arena, pack->stores, (Store){buffer, columns.inner, term, along});
    tableSet(&packing->done, term, termLoad(t, buffer, columns.inner, t->always));
  }
  nestStores(phase, rewriteStores(packing, rewriteStores(tiling, p->stores)));
  if (packed.transposed.count) prefetchWhileTransposing(s, phase, rows.inner, height);
  addPrefetches(s, phase);
}

const Strategy PACKED_TILES = {
    .name = "packed_tiles",
    .knobs = {PREFETCH_KNOB, [TILE_ROWS] = {"rows", 2, 128}, [TILE_COLUMNS] = {"columns", 16, 1 << 13}},
    .takesVectorLoops = true,
    .takesUnroll = true,
    .complete = completeTiles,
    .build = buildTiles,
};

static Packed findTransposedRows(const Program *p) {
  ExprList loops = sharedVectorLoop(p) ? (ExprList){0} : programLoops(p);
  Packed packed = {0};
  EACH(vector, loops) {
    if (packed.row || !(p->vectorLoops & bitOf(*vector))) continue;
    packed.vector = *vector;
    packed.transposed = findTransposed(p, *vector, &packed.row);
  }
  return packed;
}

static const char *completeRows(Program p, Schedule *s) {
  if (!findTransposedRows(&p).row) return "it reads no row that lies across memory";
  completePrefetch(&p, s);
  double length = rowLength(&p);
  if (!isinf(length)) knobOr(s, IN_BLOCKS, length <= SHORT_ROW);
  return isinf(length) && s->knobs[IN_BLOCKS] > 0 ? "'blocks' needs loops that wait for a reduction" : NULL;
}

static void buildRows(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Packed packed = findTransposedRows(p);
  if (!packed.row) return;
  Rewriter *tiling = rewriterCreate(t), *packing = rewriterCreate(t);
  Tile rows = tileLoop(p, tiling, packed.row, exprConstant(t->exprs, p->kernel->lanes));
  phase->blocksSums = true;
  phase->tasks = withoutLoops(t->arena, p->shared, bitOf(packed.row));
  appendLoop(t->arena, &phase->tasks, rows.outer);
  appendLoop(t->arena, &phase->rows, rows.inner);
  packTransposed(phase, appendNest(t->arena, &phase->packing, LOOPS(t->arena, packed.vector)),
                 packed.transposed, tiling, packing, rows.inner, packed.vector, extentOf(packed.vector),
                 p->kernel->lanes);
  p->stores = rewriteStores(packing, rewriteStores(tiling, p->stores));
  if (rows.inner->kind == EXPR_LOOP && s->knobs[IN_BLOCKS] > 0) phase->block = rows.inner;
  nestRows(p, phase);
  prefetchWhileTransposing(s, phase, rows.inner, p->kernel->lanes);
  addPrefetches(s, phase);
  if (phase->block) loopOverBlock(phase);
}

const Strategy TRANSPOSED_ROWS = {
    .name = "transposed_rows",
    .knobs = {PREFETCH_KNOB, [IN_BLOCKS] = {"blocks", YES_OR_NO}},
    .takesVectorLoops = true,
    .takesUnroll = true,
    .complete = completeRows,
    .build = buildRows,
};
