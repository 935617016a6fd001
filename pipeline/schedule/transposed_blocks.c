// A little pointwise work on one transposed operand. Each block is used from registers, with a copy of the
// work for each of its rows. Stores to scratch space would wait in the same queue as those that miss the
// cache.
#include "pipeline/schedule/row_nests.h"
#include "pipeline/schedule/strategy.h"
#include "pipeline/schedule/tasks.h"
#include "pipeline/terms/access.h"

#include <math.h>

enum { TILE_ROWS, TILE_COLUMNS };
enum { NEEDED_LOOPS = 6, LEAST_RUN = 256, MOST_RUN = 4096 };
/// Rows that are a multiple of so many bytes apart fall in one set of the L1 cache, or in a few.
enum { ONE_SET_PITCH = 4096, FEW_SETS_PITCH = 1024 };

/// The most that a row may cost, for its copies to compile quickly and keep to the registers.
static const double MOST_COST = 12;

typedef struct {
  Term load;
  Expr row, column; ///< The load is contiguous along the first, and the store along the second.
} Crossing;

/// Has no load unless the program suits.
static Crossing findCrossing(const Program *p) {
  Crossing none = {0}, found = {.column = sharedVectorLoop(p)};
  const Store *store = p->stores.items;
  if (!found.column || p->stores.count != 1 || p->isOrdered || !isPointwise(p) || boundingLoops(p->shared) ||
      !hasSpareLoops(p, NEEDED_LOOPS) || !isContiguous(store->offset, found.column) ||
      store->offset->hasOpaque || store->value->hasCheck || store->value->kind == TERM_UPDATE)
    return none;
  TermList terms = programTerms(p);
  EACH(item, terms) {
    Term term = *item;
    if (term->expr && term->expr->hasOpaque) return none;
    if (term->kind != TERM_LOAD || !(term->loops & bitOf(found.column)) ||
        isContiguous(term->expr, found.column))
      continue;
    if (found.load || !(found.row = transposedLoop(p, term, found.column))) return none;
    found.load = term;
  }
  return found.load && exprStride(store->offset, found.row) ? found : none;
}

static bool isMultiple(Expr stride, int64_t unit) {
  return exprIsConstant(stride) && stride->value % unit == 0;
}

/// A line that is taken in parts may be evicted between them. Halves are safe enough in a tensor that is
/// cached.
static bool takesPartsOfLines(const Program *p, Term value) {
  static const double CACHED_TENSOR = 16; // In L2 caches.
  int bytes = typeBytes(value->type);
  bool isCached = tripsIn(p->shared) * bytes <= CACHED_TENSOR * (double)p->kernel->machine->caches.l2Bytes;
  return (isCached ? 2 : 1) * p->kernel->lanes * bytes < CACHE_LINE;
}

/// Equal pieces of `loop`, in whole `unit`s. They are as long as leaves enough tasks.
static int64_t runLength(const Program *p, Expr loop, int64_t unit) {
  double extent = fmax(exprEstimate(extentOf(loop)), 1);
  double most = fmin(fmax(tripsIn(p->shared) / (double)unit / MANY_TASKS, LEAST_RUN), MOST_RUN);
  if (!exprIsConstant(extentOf(loop))) extent = most;
  return (int64_t)ceil(extent / ceil(extent / most) / (double)unit) * unit;
}

static const char *complete(Program p, Schedule *s) {
  Crossing crossing = findCrossing(&p);
  if (!crossing.load) return "it is not pointwise with one result, and one load to transpose";
  const Store *store = p.stores.items;
  int bytes = typeBytes(store->value->type);
  Expr row = crossing.row, column = crossing.column, pitch = exprScale(exprStride(store->offset, row), bytes);
  int64_t line = CACHE_LINE / bytes < p.kernel->lanes ? p.kernel->lanes : CACHE_LINE / bytes;
  s->isSlow = isMultiple(pitch, ONE_SET_PITCH) || p.kernel->runsOnce || takesPartsOfLines(&p, store->value) ||
              takesPartsOfLines(&p, crossing.load) ||
              costWithin(p.kernel->terms.arena, store->value, bitOf(row) | bitOf(column)) > MOST_COST;
  // A tile is a line's worth of streams along the longer side, so the other tensor's rows are close together.
  // It is tall only if it then writes whole lines.
  bool isTall = exprEstimate(extentOf(row)) > exprEstimate(extentOf(column)) &&
                isMultiple(pitch, CACHE_LINE) && !isMultiple(pitch, FEW_SETS_PITCH);
  int64_t rows = knobOr(s, TILE_ROWS, isTall ? runLength(&p, row, line) : line);
  int64_t columns = knobOr(s, TILE_COLUMNS, isTall ? line : runLength(&p, column, line));
  return rows % p.kernel->lanes || columns % p.kernel->lanes
             ? refuse(&p, "'rows' and 'columns' must be multiples of %d, the lanes of a vector",
                      p.kernel->lanes)
             : NULL;
}

/// Rows past the end are stored in the place of the last, before it is.
static StoreList storeRows(Terms *t, const Transposition *block, StoreList stores) {
  Expr extent = extentOf(block->across);
  StoreList all = {0};
  int64_t count = extent->high < block->height ? extent->high : block->height;
  for (int64_t i = 0; i < count; i++) {
    Expr row = exprConstant(t->exprs, exprIsConstant(extent) ? i : count - 1 - i);
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, block->across, exprMin(row, exprOffset(extent, -1)));
    tableSet(&r->done, block->load,
             termLoad(t, block->tile, exprSubstituteLoop(block->position, block->across, row), t->always));
    PUSH(t->arena, all, rewriteStores(r, stores).items[0]);
  }
  return all;
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Crossing crossing = findCrossing(p);
  if (!crossing.load) return;
  Expr row = crossing.row, column = crossing.column;
  int lanes = p->kernel->lanes;
  Block rows = cutIntoBlocks(p, extentOf(row), s->knobs[TILE_ROWS]),
        columns = cutIntoBlocks(p, extentOf(column), s->knobs[TILE_COLUMNS]);
  Block down = cutIntoBlocks(p, rows.extent, lanes);
  Expr across = newLoop(p, down.extent), along = newVectorLoop(p, phase, columns.extent);
  phase->tasks = withoutLoops(t->arena, p->shared, bitOf(row) | bitOf(column));
  appendLoop(t->arena, &phase->tasks, rows.loop);
  appendLoop(t->arena, &phase->tasks, columns.loop);
  Rewriter *r = rewriterCreate(t);
  bindLoop(r, row, exprAdd(exprAdd(rows.start, down.start), across));
  bindLoop(r, column, exprAdd(columns.start, along));
  Term load = rewriteTerm(r, crossing.load);
  const Buffer *tile = addScratch(phase, load->type, exprConstant(t->exprs, 0));
  Transposition block = {load, across, along, tile, load->expr, lanes, NULL, true};
  LoopNest *nest = appendNest(t->arena, &phase->nests, LOOPS(t->arena, along));
  nest = appendNest(t->arena, &nest->inner, LOOPS(t->arena, down.loop));
  PUSH(t->arena, nest->transpositions, block);
  nest->stores = storeRows(t, &block, rewriteStores(r, p->stores));
}

const Strategy TRANSPOSED_BLOCKS = {
    .name = "transposed_blocks",
    .knobs = {[TILE_ROWS] = {"rows", 8, MOST_RUN}, [TILE_COLUMNS] = {"columns", 8, MOST_RUN}},
    .takesVectorLoops = true,
    .complete = complete,
    .build = build,
};
