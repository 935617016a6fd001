// Turns a program into phases: which loops are vectors, which are shared among threads, and in which order.
//
// Nothing here depends on the number of threads, so neither do results.
#include "pipeline/vectorize/contraction.h"
#include "pipeline/vectorize/narrow.h"

#include <math.h>

/// A reduction is cut into chunks if there are fewer rows than this, and more elements than that.
static const double FEW_ROWS = 8, MANY_ELEMENTS = 1 << 15;
enum { MAX_CHUNKS = 32, MIN_CHUNK_ELEMENTS = 1 << 13 };
/// The work that a load or a store counts as.
enum { ACCESS_WORK = 4 };
/// Elements in a task that is a piece of the vector loop, and columns that one sweep reduces.
enum { TASK_LENGTH = 2048, SWEEP_LENGTH = 1024 };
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

static Expr sharedVectorLoop(const Program *p, LoopSet vectorLoops) {
  Expr last = p->shared.count ? p->shared.items[p->shared.count - 1] : NULL;
  return last && (vectorLoops & bitOf(last)) ? last : NULL;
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
  if (vector ? schedulePackedTiles(p, phase, vector) : scheduleTransposedRows(p, phase)) return;
  double height = vector ? columnLength(p, vector) : 0;
  bool rereads = false;
  EACH(store, p->stores) rereads |= height > 0 && height <= MAX_BUFFERED_COLUMN && store->loops.count;
  bool sweeps = !rereads && !p->isOrdered && height >= SWEEP_ROWS &&
                exprEstimate(extentOf(vector)) > MAX_UNROLL * p->kernel->lanes;
  if (rereads || sweeps || (vector && tripsOver(p->shared, ~bitOf(vector)) < 2 * FEW_ROWS)) {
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
  }
  finishPhase(phase, phases);
}

/// These schedules choose their own vector loops.
static bool addTiledPhase(Program p, PhaseList *phases) {
  static bool (*const SCHEDULES[])(Program *, Phase *) = {scheduleAttention, schedulePanels, scheduleWindows};
  for (int i = 0; i < LENGTH(SCHEDULES) && !isPointwise(&p) && !p.isOrdered; i++) {
    Program attempt = p;
    Phase phase = beginPhase(&p, 0);
    phase.unroll = 1;
    phase.blocksSums = false;
    if (!SCHEDULES[i](&attempt, &phase)) continue;
    finishPhase(phase, phases);
    return true;
  }
  return false;
}

/// The first reductions over the same loops that are too long for the few rows that there are.
static TermList findLongReductions(const Program *p, LoopSet vectorLoops, double *rows) {
  Expr vector = sharedVectorLoop(p, vectorLoops);
  TermList terms = programTerms(p), group = {0};
  *rows = tripsOver(p->shared, ~(LoopSet)0);
  double elements = *rows;
  if (vector)
    *rows = tripsOver(p->shared, ~bitOf(vector)) * ceil(exprEstimate(extentOf(vector)) / SWEEP_LENGTH);
  if (*rows >= FEW_ROWS || p->shared.count >= MAX_RANK || !hasSpareLoops(p, 2)) return group;
  EACH(store, p->stores)
    if (store->loops.count) return group;
  EACH(item, terms) {
    Term term = *item;
    double length = tripsOver(term->over, ~(LoopSet)0);
    bool isLong = term->over.count && term->loops == bitsOf(p->shared) && length > 4 * MAX_CHUNKS &&
                  elements * length > MANY_ELEMENTS;
    if (isLong && (!group.count ||
                   (term->level == group.items[0]->level && sameLoops(term->over, group.items[0]->over))))
      PUSH(p->kernel->terms.arena, group, term);
  }
  return group;
}

static const Buffer *addTemporary(Program *p, MlirType element, Expr count) {
  KernelContext *kernel = p->kernel;
  DType dtype;
  dtypeOf(element, &dtype);
  PUSH(kernel->terms.arena, kernel->temporaries, denseType(dtype, (Shape){1, {count}}));
  Buffer buffer = {.element = element, .argument = kernel->argumentCount++};
  return COPY(kernel->terms.arena, &buffer, 1);
}

/// Returns a program that reduces each chunk into a temporary, and leaves `p` to combine the chunks.
static Program reduceInChunks(Program *p, TermList group, double rows) {
  Terms *t = &p->kernel->terms;
  ExprList over = group.items[0]->over;
  double elements = tripsOver(p->shared, ~(LoopSet)0) * tripsOver(over, ~(LoopSet)0);
  int64_t count = p->shared.count ? (int64_t)FEW_ROWS : MAX_CHUNKS;
  while (count > 2 && elements < (double)count * rows * MIN_CHUNK_ELEMENTS) count /= 2;
  Expr cut = over.items[0];
  EACH(loop, over)
    if (exprEstimate(extentOf(cut)) < (double)count * 4 &&
        exprEstimate(extentOf(*loop)) > exprEstimate(extentOf(cut)))
      cut = *loop;
  // Chunks of the innermost loop start on whole vectors.
  int64_t unit = cut == over.items[over.count - 1] ? (int64_t)MAX_UNROLL * p->kernel->lanes : 1;
  Expr length = exprScale(exprCeilDivide(extentOf(cut), exprConstant(t->exprs, count * unit)), unit);
  Expr chunk = newLoop(p, exprConstant(t->exprs, count)), start = exprMultiply(chunk, length);
  Expr rest = exprMax(exprSubtract(extentOf(cut), start), exprConstant(t->exprs, 0));
  Expr inner = newLoop(p, exprMin(length, rest));

  Program partial = *p;
  partial.isOrdered = false;
  partial.stores = (StoreList){0};
  partial.shared = (ExprList){0};
  PUSH(t->arena, partial.shared, chunk);
  EACH(loop, p->shared) PUSH(t->arena, partial.shared, *loop);
  Expr position = flatPosition(t->exprs, partial.shared), total = flatExtent(t->exprs, partial.shared);
  Rewriter *chunks = rewriterCreate(t), *combined = rewriterCreate(t);
  replaceLoop(chunks, cut, exprAdd(start, inner), 1, &inner);
  chunks->freeOnly = true;
  Expr again = newLoop(p, extentOf(chunk));
  EACH(item, group) {
    Term reduction = *item;
    const Buffer *buffer = addTemporary(p, memoryType(reduction->type), total);
    Term element = rewriteTerm(chunks, reduction->operands[0]);
    t->origin = reduction->origin;
    Term value = termReduce(t, reduction->name, element, rewriteLoops(chunks, over));
    PUSH(t->arena, partial.stores, (Store){buffer, position, toMemory(t, value), {0}});
    Term part = fromMemory(t, termLoad(t, buffer, exprSubstituteLoop(position, chunk, again), t->always),
                           reduction->type);
    tableSet(&combined->done, reduction,
             termReduce(t, reduction->name, part, (ExprList){COPY(t->arena, &again, 1), 1, 1}));
  }
  partial.loopCount = p->loopCount;
  rewriteProgram(p, combined);
  return partial;
}

static LoopSet orderForVectors(Program *p) {
  LoopSet vectorLoops = chooseVectorLoops(p);
  sortLoops(p, vectorLoops);
  Expr vector = sharedVectorLoop(p, vectorLoops);
  if (vector) unrollInterleaved(p, vector);
  return vectorLoops;
}

PhaseList scheduleKernel(Program program) {
  PhaseList phases = {0};
  unrollChoices(&program);
  ProgramList pieces = program.stores.count ? cutAtSeams(program) : (ProgramList){0};
  EACH(piece, pieces) {
    if (addTiledPhase(*piece, &phases)) continue;
    for (;;) {
      double rows;
      LoopSet vectorLoops = orderForVectors(piece);
      TermList group = findLongReductions(piece, vectorLoops, &rows);
      if (!group.count) {
        addPhase(*piece, vectorLoops, &phases);
        break;
      }
      Program partial = reduceInChunks(piece, group, rows);
      vectorLoops = orderForVectors(&partial);
      addPhase(partial, vectorLoops, &phases);
    }
  }
  return phases;
}
