// Schedules that work on a tile of two parallel loops: in registers for contractions, and in scratch
// space for transposed or repeated operands.
#include "pipeline/vectorize/program.h"

#include <math.h>

/// Static shares are even enough with this many tasks.
static const double ENOUGH_TASKS = 64;
/// A packed tile's length along the vector loop, and the rows that reuse a packed row.
enum { TRANSPOSED_LENGTH = 256, PACKED_LENGTH = 1024, PACKED_ROWS = 32, MAX_TRANSPOSED = 6, MAX_PACKED = 12 };
/// A value that the next loop does not change is packed if it costs more than this.
static const double PACKING_LIMIT = 5;

void divideIntoTasks(Phase *phase, ExprList loops) {
  Arena *arena = phase->kernel->terms.arena;
  EACH(loop, loops) {
    bool isTask = !phase->rows.count && !(phase->vectorLoops & bitOf(*loop)) && !extentOf(*loop)->loops &&
                  (tripsOver(phase->tasks, ~(LoopSet)0) < ENOUGH_TASKS ||
                   !exprIsConstant(extentOf(phase->tasks.items[phase->tasks.count - 1])));
    if (isTask) PUSH(arena, phase->tasks, *loop);
    else PUSH(arena, phase->rows, *loop);
  }
}

static void addLoop(Arena *arena, ExprList *loops, Expr loop) {
  if (loop->kind == EXPR_LOOP) PUSH(arena, *loops, loop);
}

/// Gives each store `count` copies for consecutive positions of `loop`, and returns the loop over such
/// groups. The last group repeats the last position, and stores the same value again.
static Expr unrollAndJam(Program *p, Expr loop, int count) {
  Terms *t = &p->kernel->terms;
  Expr extent = extentOf(loop);
  if (exprIsConstant(extent)) { // Groups of even size repeat least.
    int64_t groups = (extent->value + count - 1) / count;
    count = (int)((extent->value + groups - 1) / groups);
  }
  Expr groups = newLoop(p, exprCeilDivide(extent, exprConstant(t->exprs, count)));
  StoreList copies = {0};
  for (int i = 0; i < count; i++) {
    Rewriter *r = rewriterCreate(t);
    Expr position = exprOffset(exprScale(groups, count), i);
    replaceLoop(r, loop, i ? exprMin(position, exprOffset(extent, -1)) : position, 0, NULL);
    StoreList copy = rewriteStores(r, p->stores);
    EACH(store, copy) PUSH(t->arena, copies, *store);
  }
  p->stores = copies;
  p->shared = withoutLoops(t->arena, p->shared, bitOf(loop));
  return groups;
}

/// The longest shared loop that changes `moving` and not `fixed`.
static Expr reuseLoop(const Program *p, Term fixed, Term moving, LoopSet excluded) {
  Expr best = NULL;
  EACH(loop, p->shared) {
    bool reuses = (moving->loops & ~fixed->loops & ~excluded & bitOf(*loop)) != 0;
    if (reuses && (!best || exprEstimate(extentOf(*loop)) >= exprEstimate(extentOf(best)))) best = *loop;
  }
  return best;
}

/// The one reduction of the program, if it is a sum of products over every shared loop.
static Term findContraction(const Program *p) {
  TermList terms = programTerms(p);
  Term found = NULL;
  EACH(store, p->stores)
    if (store->loops.count) return NULL;
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    if (found) return NULL;
    found = *term;
  }
  if (!found || found->loops != bitsOf(p->shared)) return NULL;
  Term product = found->operands[0];
  if (!termIs(product, "arith.mulf") && !termIs(product, "arith.muli")) return NULL;
  Term x = product->operands[0], y = product->operands[1];
  bool bothStream = (x->loops & bitsOf(found->over)) && (y->loops & bitsOf(found->over));
  return bothStream && (reuseLoop(p, x, y, 0) || reuseLoop(p, y, x, 0)) ? found : NULL;
}

bool scheduleContraction(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Term sum = findContraction(p);
  if (!sum) return false;
  Term left = sum->operands[0]->operands[0], right = sum->operands[0]->operands[1];
  LoopSet across = phase->vectorLoops & bitsOf(p->shared);
  if (across && !(right->loops & across)) {
    left = right;
    right = sum->operands[0]->operands[0];
  }
  // Three quarters of the registers accumulate, and the others hold operands.
  bool isWide = mlirTypeIsAFloat(sum->type) ? mlirFloatTypeGetWidth(sum->type) > 32
                                            : mlirIntegerTypeGetWidth(sum->type) > 32;
  int accumulators = p->kernel->target->registers * 3 / (isWide ? 8 : 4), columns = accumulators > 12 ? 4 : 2;
  Expr rowLoop = reuseLoop(p, right, left, across),
       columnLoop = across ? p->shared.items[p->shared.count - 1] : reuseLoop(p, left, right, 0);
  Expr panels = NULL, lanes = NULL;
  phase->unroll = 1;
  if (across) {
    int vectors = (int)ceil(exprEstimate(extentOf(columnLoop)) / p->kernel->lanes);
    while (columns > 1 && columns > vectors) columns /= 2;
    phase->unroll = columns;
    Rewriter *r = rewriterCreate(t);
    Tile tile = tileLoop(p, r, columnLoop, exprConstant(t->exprs, (int64_t)columns * p->kernel->lanes));
    p->shared = withoutLoops(t->arena, p->shared, bitOf(columnLoop));
    rewriteProgram(p, r);
    panels = tile.outer;
    lanes = tile.inner;
  } else if (columnLoop) {
    panels = unrollAndJam(p, columnLoop, rowLoop ? columns : 2 * columns);
  }
  int rows = accumulators / columns > 8 ? 8 : accumulators / columns;
  Expr groups = rowLoop ? unrollAndJam(p, rowLoop, rows) : NULL;
  ExprList loops = withoutLoops(t->arena, p->shared, 0);
  if (panels) addLoop(t->arena, &loops, panels);
  if (groups) addLoop(t->arena, &loops, groups);
  if (lanes) addLoop(t->arena, &loops, lanes);
  divideIntoTasks(phase, loops);
  // As in BLAS, a dot product is one running sum, unless it is far longer than usual.
  phase->blocksSums = tripsOver(sum->over, ~(LoopSet)0) > 1 << 14;
  stageStores(phase, p->stores);
  return true;
}

static bool isWorthPacking(const Program *p, Term term, Expr vector) {
  if (mlirTypeEqual(term->type, p->kernel->terms.always->type)) return false;
  Expr step = term->kind == TERM_LOAD ? exprStride(term->expr, vector) : NULL;
  if (term->kind == TERM_LOAD) return !step || !exprIs(step, 1);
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

bool schedulePackedTiles(Program *p, Phase *phase, Expr vector) {
  Terms *t = &p->kernel->terms;
  if (p->shared.count < 2) return false;
  EACH(store, p->stores)
    if (store->loops.count || store->value->level) return false;
  Expr row = p->shared.items[p->shared.count - 2];
  TermList transposed = findTransposed(p, vector, &row), repeated = {0};
  Table seen = {.arena = t->arena};
  EACH(store, p->stores) findRepeated(p, store->value, row, vector, &seen, &repeated);
  if (!transposed.count && (!repeated.count || exprEstimate(extentOf(row)) < 4)) return false;

  int lanes = p->kernel->lanes;
  int64_t length = transposed.count ? TRANSPOSED_LENGTH : PACKED_LENGTH;
  ExprList loops = withoutLoops(t->arena, p->shared, bitOf(row) | bitOf(vector)), along = {0}, both = {0};
  Rewriter *tiling = rewriterCreate(t), *packing = rewriterCreate(t);
  Tile rows = tileLoop(p, tiling, row, exprConstant(t->exprs, transposed.count ? lanes : PACKED_ROWS));
  Tile columns = tileLoop(p, tiling, vector, exprConstant(t->exprs, length));
  addLoop(t->arena, &loops, rows.outer);
  addLoop(t->arena, &loops, columns.outer);
  divideIntoTasks(phase, loops);
  addLoop(t->arena, &along, columns.inner);
  addLoop(t->arena, &both, rows.inner);
  addLoop(t->arena, &both, columns.inner);

  RowStage *pack = addStage(phase, along);
  EACH(item, transposed) {
    Term load = rewriteTerm(tiling, *item);
    // A pitch of a power of two would put the tile's rows into the same cache sets.
    int64_t pitch = length + lanes;
    const Buffer *tile = addScratch(phase, load->type, exprConstant(t->exprs, lanes * pitch));
    PUSH(t->arena, pack->transpositions, (Transposition){load, rows.inner, columns.inner, tile, pitch});
    tableSet(&packing->done, load,
             termLoad(t, tile, exprAdd(exprScale(rows.inner, pitch), columns.inner), t->always));
  }
  EACH(item, repeated) {
    Term term = rewriteTerm(tiling, *item);
    const Buffer *buffer = addScratch(phase, term->type, exprConstant(t->exprs, length));
    PUSH(t->arena, pack->stores, (Store){buffer, columns.inner, term, along});
    tableSet(&packing->done, term, termLoad(t, buffer, columns.inner, t->always));
  }
  addStage(phase, both)->stores = rewriteStores(packing, rewriteStores(tiling, p->stores));
  return true;
}
