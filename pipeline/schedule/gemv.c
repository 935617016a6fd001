#include "pipeline/schedule/gemv.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/epilogue.h"

#include "pipeline/terms/tiling.h"

#include <stdlib.h>

/// What a task works on. A tile has `mr` rows, and `width` vectors of sums in each.
typedef struct {
  Gemv g;
  Phase *phase;
  Terms *t;
  int mr, width, unit; ///< The last is the columns in a vector.
  Block rows, tile;
  Expr row;      ///< Counts the task's rows.
  Term total;    ///< Of an iteration's activations, or null.
  Digits digits; ///< It has no words if the activations stay floats.
} Task;

static Term product(const Task *task, Term left, Term right) {
  Term pattern = task->g.sum->operands[0], x[] = {left, right, left};
  return termOp(task->t, pattern->name, pattern->type, pattern->detail, 2, x + task->g.swapsFactors);
}

static Term addUp(Terms *t, const Step *steps, int count) {
  if (count == 1) return steps->left;
  Term first = addUp(t, steps, count / 2);
  return termBinary(t, "arith.addf", first, addUp(t, steps + count / 2, count - count / 2));
}

/// Stores the activations as the steps read them, and the sum of each iteration's. All tiles of a thread
/// share that.
static void stageRows(Task *task, bool asDigits) {
  Gemv *g = &task->g;
  Terms *t = task->t;
  const Code *first = &g->steps.items[0].code;
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, g->m, exprAdd(task->rows.start, task->row));
  ExprList loops = LOOPS(t->arena, task->row);
  EACH(loop, g->k) PUSH(t->arena, loops, *loop);
  if (asDigits) {
    task->digits = stageDigits(g, task->phase, rewriteTerm(r, g->left), loops);
    task->total = task->digits.total;
    return;
  }
  bool sums = first->zero || first->bias, isReady = !sums;
  EACH(step, g->steps) {
    Term x = step->left = rewriteTerm(r, step->left);
    isReady &= x->kind == TERM_LOAD && x->operands[0] == t->always && step->code.unit == 1 &&
               (!g->laneK || isContiguous(x->expr, g->laneK));
  }
  if (isReady) return;
  int64_t count, lanes = g->laneK ? g->p->kernel->lanes : 1, slots = g->steps.count + sums;
  Expr start = exprScale(
      paddedPosition(t->exprs, withoutLoops(t->arena, loops, g->laneK ? bitOf(g->laneK) : 0), &count),
      slots * lanes);
  if (g->laneK) start = exprAdd(start, g->laneK);
  Buffer *staged =
      addScratch(task->phase, g->steps.items[0].left->type, exprConstant(t->exprs, count * slots * lanes));
  staged->refilled = bitsOf(task->phase->tasks);
  LoopNest *nest = appendNest(t->arena, &task->phase->packing, loops);
  Term total = sums ? addUp(t, g->steps.items, g->steps.count) : NULL;
  for (int i = 0; i < slots; i++) {
    Term *x = i < g->steps.count ? &g->steps.items[i].left : &total;
    double unit = i < g->steps.count ? g->steps.items[i].code.unit : 1;
    if (unit != 1) *x = termBinary(t, "arith.mulf", *x, termReal(t, (*x)->type, unit));
    PUSH(t->arena, nest->stores,
         (Store){.buffer = staged, .offset = exprOffset(start, i * lanes), .value = *x});
    *x = termLoad(t, staged, exprOffset(start, i * lanes), t->always);
  }
  task->total = total;
}

static Cell *bindCells(const Task *task, Expr lane) {
  Terms *t = task->t;
  Cell *cells = NEW(t->arena, Cell, task->mr * task->width);
  Expr vectors = exprCeilDivide(flatExtent(t->exprs, task->g.n), exprConstant(t->exprs, task->unit));
  for (int i = 0; i < task->mr * task->width; i++) {
    int row = i / task->width, column = i % task->width;
    cells[i].row = column ? cells[i - 1].row : rewriterCreate(t);
    cells[i].column = row ? cells[column].column : rewriterCreate(t);
    if (!column)
      bindLoop(cells[i].row, task->row,
               exprMin(exprConstant(t->exprs, row), exprOffset(task->rows.extent, -1)));
    Expr vector =
        exprMin(exprOffset(exprScale(task->tile.loop, task->width), column), exprOffset(vectors, -1));
    if (!row) bindDelinearized(cells[i].column, task->g.n, exprAdd(exprScale(vector, task->unit), lane));
  }
  return cells;
}

static Term rowTimesColumn(const Task *task, const Cell *cell, Term left, Term right) {
  left = rewriteTerm(cell->row, left);
  right = rewriteTerm(cell->column, right);
  task->t->origin = task->g.sum->origin;
  return product(task, left, right);
}

static void addTo(const Task *task, Cell *cell, Term part) {
  cell->element = cell->element ? termCombine(task->t, task->g.sum->name, cell->element, part) : part;
}

static Term addProduct(const Task *task, Cell *cell, Term left, Term right) {
  Term next = rowTimesColumn(task, cell, left, right);
  if (cell->element)
    next = termOp(task->t, MULTIPLY_ADD, next->type, 0, 3,
                  (Term[]){next->operands[0], next->operands[1], cell->element});
  return cell->element = next;
}

/// Each cell sums the iteration's levels apart, and then scales that.
static void sumFactored(const Task *task, Cells cells, LoopNest *nest) {
  Terms *t = task->t;
  const Code *code = &task->g.steps.items[0].code;
  if (task->digits.words) sumDigits(&task->g, &task->digits, cells, &nest->first);
  EACH(cell, cells)
    if (code->zero) addProduct(task, cell, task->total, code->zero);
  EACH(step, task->g.steps)
    EACH(cell, cells)
      if (!task->digits.words)
        PUSH(t->arena, nest->first, addProduct(task, cell, step->left, step->code.level));
  EACH(cell, cells) {
    if (code->scale)
      cell->element = termBinary(t, "arith.mulf", cell->element, rewriteTerm(cell->column, code->scale));
    if (code->bias) addTo(task, cell, rowTimesColumn(task, cell, task->total, code->bias));
  }
}

/// One for each line of each stream of weights that an iteration reads.
static void addPrefetches(const Task *task, LoopNest *nest, Expr lane) {
  Terms *t = task->t;
  ExprList k = withoutLoops(t->arena, task->g.k, loopSetOf(lane));
  TermList terms = {0};
  collectNestTerms(t->arena, nest, &(Table){.arena = t->arena}, &terms);
  EACH(term, terms) {
    Term load = *term;
    if (!k.count || load->kind != TERM_LOAD || load->buffer->scratchOffset ||
        !isContiguous(load->expr, lane) || !(load->loops & loopSetOf(task->tile.loop)))
      continue;
    Expr stride = exprStride(load->expr, k.items[k.count - 1]);
    if (!stride || !exprIsConstant(stride) || stride->value <= 0) continue;
    int64_t bytes = typeBytes(load->type);
    int64_t turns = task->g.p->kernel->machine->caches.streamAhead / (stride->value * bytes) + 1;
    Expr offset = exprOffset(load->expr, turns * stride->value);
    // Short rows are read side by side, and what follows one is the next.
    Expr tile = task->g.laneK ? exprStride(load->expr, task->tile.loop) : NULL;
    if (tile && exprEstimate(tile) * (double)bytes <= (double)task->g.p->kernel->machine->caches.l1Bytes)
      offset = exprAdd(load->expr, tile);
    bool isNew = true;
    EACH(known, nest->prefetches) {
      Expr apart = exprSubtract(known->offset, offset);
      isNew &= known->buffer != load->buffer || !exprIsConstant(apart) ||
               llabs(apart->value) * bytes >= CACHE_LINE;
    }
    if (isNew) PUSH(t->arena, nest->prefetches, (Prefetch){load->buffer, offset, FOR_READING});
  }
}

static void nestTile(const Task *task, const Buffer *sums, bool prefetches) {
  const Gemv *g = &task->g;
  Terms *t = task->t;
  Expr lane = newVectorLoop(g->p, task->phase, exprConstant(t->exprs, task->unit));
  Cell *cells = bindCells(task, lane);
  LoopNest inner = {.loops = g->k, .needsRegisters = true}, around = {.loops = LOOPS(t->arena, lane)};
  Table known = {.arena = t->arena};
  if (g->isFactored) sumFactored(task, (Cells){cells, task->mr * task->width, 0}, &inner);
  for (int i = 0; i < task->mr * task->width; i++) {
    EACH(step, g->steps)
      if (!g->isFactored)
        addTo(task, &cells[i], rowTimesColumn(task, &cells[i], step->left, step->code.level));
    Term sum = termReduce(t, g->sum->name, cells[i].element, g->k);
    if (g->k.count && !tableGet(&known, sum)) PUSH(t->arena, inner.reductions, sum);
    tableSet(&known, sum, sum);
    PUSH(t->arena, around.stores,
         (Store){.buffer = sums, .offset = exprOffset(lane, (int64_t)i * task->unit), .value = sum});
  }
  if (prefetches) addPrefetches(task, &inner, g->laneK ? g->laneK : lane);
  PUSH(t->arena, around.inner, inner);
  PUSH(t->arena, task->phase->nests, around);
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Task task = {.phase = phase, .t = t, .mr = (int)s->knobs[GEMV_MR]};
  const Gemv *g = &task.g;
  Schedule same = *s;
  if (planGemv(p, &same, &task.g)) return;
  int64_t nr = s->knobs[GEMV_NR];
  task.unit = g->laneK ? 1 : p->kernel->lanes;
  task.width = (int)nr / task.unit;
  task.rows = cutIntoBlocks(p, flatExtent(t->exprs, g->m), task.mr);
  task.tile = cutIntoBlocks(p, flatExtent(t->exprs, g->n), nr);
  task.row = newLoop(p, task.rows.extent);
  phase->tasks = followedBy(t->arena, g->batch, task.rows.loop);
  phase->rows = LOOPS(t->arena, task.tile.loop);
  phase->blocksSums = mayBeLong(g->sum);
  if (g->laneK) phase->vectorLoops |= bitOf(g->laneK);
  Buffer *sums = addScratch(phase, g->sum->type, exprConstant(t->exprs, task.mr * nr));
  sums->refilled = bitsOf(phase->tasks) | loopSetOf(task.tile.loop);
  stageRows(&task, s->knobs[GEMV_FACTOR] == FACTOR_DIGITS);
  nestTile(&task, sums, s->knobs[GEMV_PREFETCH]);

  Expr row = newLoop(p, task.rows.extent), column = newLoop(p, task.tile.extent);
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, g->m, exprAdd(task.rows.start, row));
  bindDelinearized(r, g->n, exprAdd(task.tile.start, column));
  tableSet(&r->done, g->sum, termLoad(t, sums, exprAdd(exprScale(row, nr), column), t->always));
  nestEpilogue(p, phase, &phase->nests, rewriteStores(r, p->stores), row, column);
}

static const char *complete(Program p, Schedule *s) { return planGemv(&p, s, &(Gemv){0}); }

const Strategy GEMV = {
    .name = "gemv",
    .knobs = {[GEMV_MR] = {"mr", 1, MOST_GEMV_ROWS, .steps = BY_ONES, .dependents = 1 << GEMV_NR},
              [GEMV_NR] = {"nr", 1, 128},
              [GEMV_STEPS] = {"steps", 1, MOST_GEMV_STEPS, .changesRounding = true,
                              .dependents = 1 << GEMV_FACTOR},
              [GEMV_FACTOR] = {"factor", WORDS("none", "scales", "digits"), .changesRounding = true,
                               .dependents = 1 << GEMV_STEPS | 1 << GEMV_NR},
              [GEMV_PREFETCH] = {"prefetch", YES_OR_NO}},
    .complete = complete,
    .build = build,
};
