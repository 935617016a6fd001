// The two plainest strategies. `rows` runs the program as it stands, a row at a time. `column_reduction` goes
// down the columns a few rows at a time, with its totals in scratch space.
#include "pipeline/schedule/bags.h"
#include "pipeline/schedule/prefetch.h"
#include "pipeline/schedule/row_nests.h"
#include "pipeline/schedule/tasks.h"
#include "pipeline/terms/narrow.h"
#include "pipeline/terms/ragged.h"

#include <math.h>

enum { COLUMNS = PREFETCH + 1, BLOCK_ROWS };
enum { TOTALS = COLUMNS + 1 }; ///< Of `rows`, which has no BLOCK_ROWS.

/// The columns of a task, at most.
enum { TASK_COLUMNS = 2048 };
/// A column reduction gains from this many rows, unless one pass in registers covers all of its columns.
static const double LONG_COLUMN = 64;
/// In vectors. A bag of wider rows is read a few rows at a time, so that the hardware follows each.
static const double WIDE_BAG = 32;
/// Columns that are read again after their reduction stay in registers and row buffers up to this length.
static const double MAX_BUFFERED_COLUMN = 2048;

/// The longest reduction that is done once for each column.
static double columnLength(const Program *p, Expr vector) {
  TermList terms = programTerms(p);
  double longest = 0;
  EACH(term, terms)
    if (((*term)->loops & bitOf(vector)) && isSubset((*term)->loops, bitsOf(p->shared)) &&
        (*term)->over.count)
      longest = fmax(longest, tripsIn((*term)->over));
  return longest;
}

static bool rereadsColumns(const Program *p, Expr vector) {
  double height = columnLength(p, vector);
  EACH(store, p->stores)
    if (height > 0 && height <= MAX_BUFFERED_COLUMN && store->loops.count) return true;
  return false;
}

/// How many columns a task takes: fewer if they are costly, and there would be too few tasks.
static int64_t taskColumns(const Program *p, int64_t length, double tasks) {
  double columns = tripsIn(p->shared), cost = exprEstimate(workOf(p)) / (p->kernel->lanes * columns);
  while (length > (int64_t)MAX_UNROLL * p->kernel->lanes && cost * (double)length > 4 * TASK_COLUMNS &&
         columns < tasks * (double)length)
    length /= 2;
  return length;
}

static Expr tileColumns(Program *p, const Schedule *s) {
  Terms *t = &p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  Tile tile = tileLoop(p, r, sharedVectorLoop(p), exprConstant(t->exprs, s->knobs[COLUMNS]));
  rewriteProgram(p, r);
  return tile.inner;
}

static const char *completeRows(Program p, Schedule *s) {
  Expr vector = sharedVectorLoop(&p);
  completePrefetch(&p, s);
  int64_t totals = s->knobs[TOTALS];
  if (totals != UNSET && (bagTotals(&p, totals) != totals || s->knobs[COLUMNS] != UNSET))
    return "'totals' needs bags whose rows are a multiple of so many vectors, and no 'columns'";
  if (!vector)
    return s->knobs[COLUMNS] == UNSET ? NULL : "'columns' needs a vector loop that all results share";
  double rows = tripsOver(p.shared, ~bitOf(vector));
  int64_t usual = s->knobs[COLUMNS] == UNSET ? usualBagTotals(&p) : 0;
  if (usual) knobOr(s, TOTALS, usual);
  if (s->knobs[TOTALS] != UNSET) return NULL;
  if (rereadsColumns(&p, vector)) knobOr(s, COLUMNS, (int64_t)MAX_UNROLL * p.kernel->lanes);
  else if (rows < 2 * FEW_TASKS || (rows < MANY_TASKS && exprEstimate(extentOf(vector)) > 2 * TASK_COLUMNS))
    knobOr(s, COLUMNS, taskColumns(&p, TASK_COLUMNS, columnLength(&p, vector) > 0 ? FEW_TASKS : MANY_TASKS));
  return NULL;
}

static void buildRows(Program *p, const Schedule *s, Phase *phase) {
  if (s->knobs[TOTALS] != UNSET) spreadColumns(p, phase, s->knobs[TOTALS]);
  else if (s->knobs[COLUMNS] != UNSET) tileColumns(p, s);
  phase->blocksSums = true;
  if (!p->isOrdered) phase->formula = p->stores;
  divideIntoTasks(phase, p->shared);
  nestRows(p, phase);
  addPrefetches(s, phase);
}

const Strategy ROWS = {
    .name = "rows",
    .knobs = {PREFETCH_KNOB, [COLUMNS] = {"columns", 4, 1 << 20, .dependsOnSizes = true},
              [TOTALS] = {"totals", 2, 32}},
    .takesVectorLoops = true,
    .takesUnroll = true,
    .complete = completeRows,
    .build = buildRows,
};

static const char *completeColumns(Program p, Schedule *s) {
  Expr vector = sharedVectorLoop(&p);
  double height = vector ? columnLength(&p, vector) : 0;
  if (p.isOrdered || !vector || height <= 0)
    return "it has no reduction across the lanes of a shared vector loop";
  double vectors = exprEstimate(extentOf(vector)) / p.kernel->lanes;
  s->isSlow = rereadsColumns(&p, vector) || height < LONG_COLUMN || vectors <= 1 || vectors == 2 ||
              vectors == MAX_UNROLL;
  if (isRagged(&p)) s->isSlow = usualBagTotals(&p) || vectors <= WIDE_BAG || height <= SHORT_BAG;
  completePrefetch(&p, s);
  // The totals of one reduction stay in the L1 cache at twice the length.
  bool isAlone = rowReductions(&p, bitsOf(p.shared), bitOf(vector)).count == 1;
  knobOr(s, COLUMNS, taskColumns(&p, isAlone ? 2 * REDUCED_COLUMNS : REDUCED_COLUMNS, FEW_TASKS));
  knobOr(s, BLOCK_ROWS, p.kernel->machine->blocking.columnRows);
  return NULL;
}

/// Adds the nests that reduce `group` into scratch space, and has `totals` read the results from there.
static void reduceColumns(Program *p, const Schedule *s, Phase *phase, TermList group, Expr column,
                          Rewriter *totals) {
  Terms *t = &p->kernel->terms;
  ExprList over = group.items[0]->over, block = {0};
  Rewriter *blocks = rewriterCreate(t);
  Expr last = over.items[over.count - 1];
  Expr outer = newLoop(p, exprCeilDivide(extentOf(last), exprConstant(t->exprs, s->knobs[BLOCK_ROWS])));
  Expr start = exprScale(outer, s->knobs[BLOCK_ROWS]);
  Expr inner =
      newLoop(p, exprMin(exprConstant(t->exprs, s->knobs[BLOCK_ROWS]), exprSubtract(extentOf(last), start)));
  blocks->freeOnly = true;
  replaceLoop(blocks, last, exprAdd(start, inner), 1, &outer);
  if (inner->kind == EXPR_LOOP) PUSH(t->arena, block, inner);
  StoreList starts = {0}, updates = {0};
  EACH(item, group) {
    Term reduction = *item, element = rewriteTerm(blocks, rewriteTerm(totals, reduction->operands[0]));
    t->origin = reduction->origin;
    MlirType type = termIs(reduction, "arith.addf") ? mlirF64TypeGet(t->context) : reduction->type;
    const Buffer *buffer = addScratch(phase, memoryType(type), exprConstant(t->exprs, s->knobs[COLUMNS]));
    Term total = fromMemory(t, termLoad(t, buffer, column, t->always), type);
    Term part = termConvert(t, "arith.extf", type, termReduce(t, reduction->name, element, block));
    PUSH(t->arena, starts, (Store){buffer, column, toMemory(t, termIdentity(t, reduction->name, type)), {0}});
    PUSH(t->arena, updates,
         (Store){buffer, column, toMemory(t, termCombine(t, reduction->name, total, part)), {0}});
    tableSet(&totals->done, reduction, termConvert(t, "arith.truncf", reduction->type, total));
  }
  appendNest(t->arena, &phase->nests, followedBy(t->arena, (ExprList){0}, column))->stores = starts;
  appendNest(t->arena, &phase->nests, followedBy(t->arena, rewriteLoops(blocks, over), column))->stores =
      updates;
}

static void nestColumns(Program *p, const Schedule *s, Phase *phase, Expr column) {
  Arena *arena = p->kernel->terms.arena;
  TermList reductions =
      rowReductions(p, bitsOf(phase->tasks) | bitsOf(phase->rows) | bitOf(column), bitOf(column));
  Rewriter *totals = rewriterCreate(&p->kernel->terms);
  EACH(reduction, reductions) {
    if (tableGet(&totals->done, *reduction) || p->loopCount + 2 > MAX_LOOPS) continue;
    TermList group = {0};
    EACH(sibling, reductions)
      if (shareLoop(*sibling, *reduction)) PUSH(arena, group, *sibling);
    if (group.count) reduceColumns(p, s, phase, group, column, totals);
  }
  StoreList stores = rewriteStores(totals, p->stores);
  EACH(store, stores) store->loops = followedBy(arena, store->loops, column);
  nestStores(phase, stores);
}

static void buildColumns(Program *p, const Schedule *s, Phase *phase) {
  Expr column = tileColumns(p, s);
  phase->blocksSums = true;
  divideIntoTasks(phase, withoutLoops(p->kernel->terms.arena, p->shared, bitOf(column)));
  nestColumns(p, s, phase, column);
  addPrefetches(s, phase);
}

const Strategy COLUMN_REDUCTION = {
    .name = "column_reduction",
    .knobs = {PREFETCH_KNOB, [COLUMNS] = {"columns", 4, 1 << 14},
              [BLOCK_ROWS] = {"rows", 2, 64, .changesRounding = true}},
    .takesVectorLoops = true,
    .takesUnroll = true,
    .complete = completeColumns,
    .build = buildColumns,
};
