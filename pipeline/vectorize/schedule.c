// Turns a program into phases: which loops are vectors, which are shared among threads, and in which order.
//
// Nothing here depends on the number of threads, so neither do results.
#include "pipeline/vectorize/contraction.h"
#include "pipeline/vectorize/narrow.h"

#include <math.h>

/// The work that a load or a store counts as.
enum { ACCESS_WORK = 4 };
/// Elements in a task that is a piece of the vector loop.
enum { TASK_LENGTH = 2048 };
/// A column reduction is swept if it has this many rows, and more columns than registers can accumulate.
static const double SWEEP_ROWS = 32;

/// Static shares are even enough with this many tasks.
static const double ENOUGH_TASKS = 64;
/// Columns that are read again after their reduction stay in registers and row buffers up to this length.
static const double MAX_BUFFERED_COLUMN = 2048;

void divideIntoTasks(Phase *phase, ExprList loops) {
  Arena *arena = phase->kernel->terms.arena;
  int64_t certain = 1;
  EACH(loop, loops) {
    bool isTask = !phase->rows.count && !(phase->vectorLoops & bitOf(*loop)) && !extentOf(*loop)->loops &&
                  (double)certain < ENOUGH_TASKS;
    if (isTask && exprIsConstant(extentOf(*loop))) certain *= extentOf(*loop)->value;
    if (isTask) PUSH(arena, phase->tasks, *loop);
    else PUSH(arena, phase->rows, *loop);
  }
}

/// The cost of all iterations, which the runtime weighs against that of waking threads.
static Expr workOf(const Program *p) {
  ExprPool *pool = p->kernel->terms.exprs;
  TermList terms = programTerms(p);
  ExprList loops = programLoops(p);
  Expr work = exprConstant(pool, 0);
  for (int i = 0; i < terms.count + p->stores.count; i++) {
    Term term = i < terms.count ? terms.items[i] : NULL;
    LoopSet which = term ? term->loops | bitsOf(term->over)
                         : bitsOf(p->shared) | bitsOf(p->stores.items[i - terms.count].loops);
    Expr count = exprConstant(pool, !term || term->kind == TERM_LOAD ? ACCESS_WORK : (int64_t)termCost(term));
    EACH(loop, loops) {
      Expr extent = extentOf(*loop);
      if (which & bitOf(*loop))
        count = exprMultiply(count,
                             extent->loops ? exprConstant(pool, (int64_t)exprEstimate(extent) + 1) : extent);
    }
    work = exprAdd(work, count);
  }
  return work;
}

/// The longest reduction that is done once for each column.
static double columnLength(const Program *p, Expr vector) {
  TermList terms = programTerms(p);
  double longest = 0;
  EACH(term, terms)
    if (((*term)->loops & bitOf(vector)) && isSubset((*term)->loops, bitsOf(p->shared)) &&
        (*term)->over.count)
      longest = fmax(longest, tripsOver((*term)->over, ~(LoopSet)0));
  return longest;
}

/// How many columns a task takes: fewer if they are costly, and there would be too few tasks.
static int64_t taskLength(const Program *p, const Phase *phase, int64_t length) {
  double columns = tripsOver(p->shared, ~(LoopSet)0),
         cost = exprEstimate(phase->work) / (p->kernel->lanes * columns);
  while (length > (int64_t)MAX_UNROLL * p->kernel->lanes && cost * (double)length > 4 * TASK_LENGTH &&
         columns < FEW_ROWS * (double)length)
    length /= 2;
  return length;
}

static void scheduleRows(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Expr vector = sharedVectorLoop(p, phase->vectorLoops);
  if (vector ? schedulePackedTiles(p, phase, vector)
             : scheduleTransposedRows(p, phase) || scheduleRowBlocks(p, phase))
    return;
  double height = vector ? columnLength(p, vector) : 0;
  bool rereads = false;
  EACH(store, p->stores) rereads |= height > 0 && height <= MAX_BUFFERED_COLUMN && store->loops.count;
  bool sweeps = vector && !rereads && !p->isOrdered && height >= SWEEP_ROWS &&
                exprEstimate(extentOf(vector)) > MAX_UNROLL * p->kernel->lanes;
  if (vector && (rereads || sweeps || tripsOver(p->shared, ~bitOf(vector)) < 2 * FEW_ROWS)) {
    int64_t length = rereads ? (int64_t)MAX_UNROLL * p->kernel->lanes
                             : taskLength(p, phase, sweeps ? SWEEP_LENGTH : TASK_LENGTH);
    Rewriter *r = rewriterCreate(t);
    Tile tile = tileLoop(p, r, vector, exprConstant(t->exprs, length));
    rewriteProgram(p, r);
    if (sweeps) {
      divideIntoTasks(phase, withoutLoops(t->arena, p->shared, bitOf(tile.inner)));
      stageColumns(p, phase, tile.inner, length);
      return;
    }
  }
  divideIntoTasks(phase, p->shared);
  stageRows(p, phase);
}

static Phase beginPhase(const Program *p, LoopSet vectorLoops) {
  return (Phase){.kernel = p->kernel,
                 .vectorLoops = vectorLoops,
                 .blocksSums = true,
                 .scratchBytes = exprConstant(p->kernel->terms.exprs, 0),
                 .work = workOf(p)};
}

static void finishPhase(Phase phase, PhaseList *phases) {
  Terms *t = &phase.kernel->terms;
  Table seen = {.arena = t->arena};
  TermList terms = {0};
  EACH(stage, phase.packing) collectStageTerms(t->arena, stage, &seen, &terms);
  EACH(stage, phase.stages) collectStageTerms(t->arena, stage, &seen, &terms);
  EACH(term, terms)
    if ((*term)->kind == TERM_REDUCE) PUSH(t->arena, phase.reductions, *term);
  PUSH(t->arena, *phases, phase);
}

static void addPhase(Program p, LoopSet vectorLoops, PhaseList *phases) {
  Phase phase = beginPhase(&p, vectorLoops);
  if (p.isOrdered || !scheduleContraction(&p, &phase)) {
    scheduleRows(&p, &phase);
    addPrefetches(&phase);
    if (phase.block) loopOverBlock(&phase);
  }
  finishPhase(phase, phases);
}

/// Tries a schedule that chooses its own vector loops.
static bool tryTiles(Program p, bool (*schedule)(Program *, Phase *), PhaseList *phases) {
  Phase phase = beginPhase(&p, 0);
  phase.unroll = 1;
  phase.blocksSums = false;
  if (p.isOrdered || !schedule(&p, &phase)) return false;
  finishPhase(phase, phases);
  return true;
}

static bool addContractionPhase(Program p, PhaseList *phases) {
  return !isPointwise(&p) && (tryTiles(p, scheduleAttention, phases) || tryTiles(p, schedulePanels, phases) ||
                              tryTiles(p, scheduleWindows, phases));
}

static LoopSet orderForVectors(Program *p) {
  LoopSet vectorLoops = chooseVectorLoops(p);
  sortLoops(p, vectorLoops);
  Expr vector = sharedVectorLoop(p, vectorLoops);
  if (vector) unrollInterleaved(p, vector);
  return vectorLoops;
}

static void addPhases(Program p, PhaseList *phases) {
  for (;;) {
    double rows;
    LoopSet vectorLoops = orderForVectors(&p);
    TermList group = findLongReductions(&p, vectorLoops, &rows);
    if (!group.count) {
      addPhase(p, vectorLoops, phases);
      return;
    }
    Program partial = reduceInChunks(&p, group, rows);
    vectorLoops = orderForVectors(&partial);
    addPhase(partial, vectorLoops, phases);
  }
}

PhaseList scheduleKernel(Program program) {
  PhaseList phases = {0};
  unrollChoices(&program);
  ProgramList pieces = program.stores.count ? cutAtSeams(program) : (ProgramList){0};
  EACH(piece, pieces) {
    ProgramList parts =
        addContractionPhase(*piece, &phases) ? (ProgramList){0} : separateTurnedStores(*piece);
    EACH(part, parts)
      if (!tryTiles(*part, scheduleTurnedResults, &phases)) addPhases(*part, &phases);
  }
  return phases;
}
