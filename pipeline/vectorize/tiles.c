// Schedules that first copy a tile into scratch space: to transpose it, or to compute it only once.
#include "pipeline/tile_shape.h"
#include "pipeline/vectorize/program.h"

/// A packed tile's length along the vector loop, and how many values are packed.
enum { TRANSPOSED_LENGTH = 256, PACKED_LENGTH = 1024, MAX_TRANSPOSED = 6, MAX_PACKED = 12 };
/// The longest row that is transposed whole; a tile of them stays in the L2 cache.
static const double MAX_TRANSPOSED_ROW = 4096;
/// From this many rows, a lone transposed tile fills part of the L2 cache, so that every access is a longer
/// run.
static const double MANY_ROWS = 512;
enum { LARGE_TILE_BLOCKS = 4 };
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

Expr transposedLoop(const Program *p, Term load, Expr vector) {
  if (load->kind != TERM_LOAD || !isSubset(load->loops, bitsOf(p->shared) | bitOf(vector))) return NULL;
  bool isRow = !containsLoop(p->shared, vector) && !extentOf(vector)->loops &&
               exprEstimate(extentOf(vector)) <= MAX_TRANSPOSED_ROW;
  if (!isRow && !(isPointwise(p) && containsLoop(p->shared, vector))) return NULL;
  EACH(loop, p->shared)
    if (isTransposable(p, load, vector, *loop) && !extentOf(*loop)->loops &&
        2 * exprEstimate(extentOf(*loop)) >= p->kernel->lanes)
      return *loop;
  return NULL;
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

/// Has `stage` transpose each load into a tile of rows of `length`, and `packing` read it from there.
static void packTransposed(Phase *phase, RowStage *stage, TermList loads, Rewriter *tiling, Rewriter *packing,
                           Expr row, Expr column, Expr length, int height) {
  Terms *t = &phase->kernel->terms;
  int lanes = phase->kernel->lanes;
  // Whole vectors, and one more: a pitch of a power of two would put the rows into the same cache sets.
  Expr pitch = exprScale(exprOffset(exprCeilDivide(length, exprConstant(t->exprs, lanes)), 1), lanes);
  Expr position = exprAdd(exprMultiply(row, pitch), column);
  EACH(item, loads) {
    Term load = rewriteTerm(tiling, *item);
    const Buffer *tile = addScratch(phase, load->type, exprScale(pitch, height));
    PUSH(t->arena, stage->transpositions, (Transposition){load, row, column, tile, position, height});
    tableSet(&packing->done, load, termLoad(t, tile, position, t->always));
  }
}

bool schedulePackedTiles(Program *p, Phase *phase, Expr vector) {
  Terms *t = &p->kernel->terms;
  if (p->shared.count < 2 || !isPointwise(p)) return false;
  Expr row = p->shared.items[p->shared.count - 2];
  TermList transposed = findTransposed(p, vector, &row), repeated = {0};
  Table seen = {.arena = t->arena};
  EACH(store, p->stores) findRepeated(p, store->value, row, vector, &seen, &repeated);
  if (!transposed.count && (!repeated.count || exprEstimate(extentOf(row)) < 4)) return false;

  bool isLarge = transposed.count == 1 && exprEstimate(extentOf(row)) >= MANY_ROWS &&
                 exprEstimate(extentOf(vector)) > TRANSPOSED_LENGTH;
  int64_t most = transposed.count && !isLarge ? TRANSPOSED_LENGTH : PACKED_LENGTH;
  Expr length = exprConstant(t->exprs, extentOf(vector)->high < most ? extentOf(vector)->high : most);
  Rewriter *tiling = rewriterCreate(t), *packing = rewriterCreate(t);
  int height = p->kernel->lanes * (isLarge ? LARGE_TILE_BLOCKS : 1);
  Tile rows = tileLoop(p, tiling, row, exprConstant(t->exprs, transposed.count ? height : PACKED_ROWS));
  Tile columns = tileLoop(p, tiling, vector, length);
  phase->tasks = withoutLoops(t->arena, p->shared, bitOf(row) | bitOf(vector));
  appendLoop(t->arena, &phase->tasks, rows.outer);
  appendLoop(t->arena, &phase->tasks, columns.outer);
  appendLoop(t->arena, &phase->rows, rows.inner);
  appendLoop(t->arena, &phase->rows, columns.inner);

  ExprList along = {0};
  appendLoop(t->arena, &along, columns.inner);
  RowStage *pack = addPackingStage(phase, along);
  packTransposed(phase, pack, transposed, tiling, packing, rows.inner, columns.inner, length, height);
  EACH(item, repeated) {
    Term term = rewriteTerm(tiling, *item);
    const Buffer *buffer = addScratch(phase, term->type, length);
    PUSH(t->arena, pack->stores, (Store){buffer, columns.inner, term, along});
    tableSet(&packing->done, term, termLoad(t, buffer, columns.inner, t->always));
  }
  stageStores(phase, rewriteStores(packing, rewriteStores(tiling, p->stores)));
  return true;
}

bool scheduleTransposedRows(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  ExprList loops = programLoops(p), along = {0};
  EACH(vector, loops) {
    Expr row = NULL;
    TermList transposed =
        phase->vectorLoops & bitOf(*vector) ? findTransposed(p, *vector, &row) : (TermList){0};
    if (!row) continue;
    bool isShort = hasShortRows(p);
    Rewriter *tiling = rewriterCreate(t), *packing = rewriterCreate(t);
    Tile rows = tileLoop(p, tiling, row, exprConstant(t->exprs, p->kernel->lanes));
    phase->tasks = withoutLoops(t->arena, p->shared, bitOf(row));
    appendLoop(t->arena, &phase->tasks, rows.outer);
    appendLoop(t->arena, &phase->rows, rows.inner);
    appendLoop(t->arena, &along, *vector);
    packTransposed(phase, addPackingStage(phase, along), transposed, tiling, packing, rows.inner, *vector,
                   extentOf(*vector), p->kernel->lanes);
    p->stores = rewriteStores(packing, rewriteStores(tiling, p->stores));
    if (rows.inner->kind == EXPR_LOOP && isShort) phase->block = rows.inner;
    stageRows(p, phase);
    return true;
  }
  return false;
}
