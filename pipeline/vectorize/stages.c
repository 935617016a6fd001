// Divides the work of a row into loop nests.
#include "pipeline/bufferize/buffers.h"
#include "pipeline/vectorize/narrow.h"
#include "pipeline/vectorize/program.h"

/// A value that costs more than this to compute again is kept in a row buffer; a load from the row costs 2.
static const double RECOMPUTE_LIMIT = 4, ROW_LOAD_COST = 2;
/// Longer rows than this would push their buffers, or the row before a prefetched one, out of the L2 cache.
static const double MAX_BUFFERED_ROW = 1 << 16;
/// How many rows of a column reduction are added in registers before the totals in memory are updated.
/// Each is a stream for the hardware prefetcher.
enum { COLUMN_BLOCK = 8 };

static Arena *arenaOf(const Phase *phase) { return phase->kernel->terms.arena; }

Buffer *addScratch(Phase *phase, MlirType element, Expr count) {
  Buffer buffer = {.element = element, .scratchOffset = phase->scratchBytes};
  Expr lines =
      exprCeilDivide(exprScale(count, typeBytes(element)), exprConstant(count->pool, BUFFER_ALIGNMENT));
  phase->scratchBytes = exprAdd(phase->scratchBytes, exprScale(lines, BUFFER_ALIGNMENT));
  return COPY(arenaOf(phase), &buffer, 1);
}

RowStage *appendStage(Arena *arena, StageList *stages, ExprList loops) {
  PUSH(arena, *stages, (RowStage){.loops = loops, .reloads = {.arena = arena}});
  return &stages->items[stages->count - 1];
}

static RowStage *addStage(Phase *phase, ExprList loops) {
  return appendStage(arenaOf(phase), &phase->stages, loops);
}
RowStage *addPackingStage(Phase *phase, ExprList loops) {
  return appendStage(arenaOf(phase), &phase->packing, loops);
}

void collectStageTerms(Arena *arena, const RowStage *stage, Table *seen, TermList *terms) {
  EACH(reduction, stage->reductions) collectTerms(arena, *reduction, seen, terms);
  EACH(store, stage->stores) collectTerms(arena, store->value, seen, terms);
  EACH(inner, stage->inner) collectStageTerms(arena, inner, seen, terms);
}

void stageStores(Phase *phase, StoreList stores) {
  int first = phase->stages.count;
  EACH(store, stores) {
    RowStage *stage = NULL;
    for (int i = 0; i < phase->stages.count && !stage; i++) {
      RowStage *candidate = &phase->stages.items[i];
      bool isReady = i >= first || (candidate->reductions.count &&
                                    candidate->reductions.items[0]->level > store->value->level);
      if (isReady && sameLoops(candidate->loops, store->loops)) stage = candidate;
    }
    if (!stage) stage = addStage(phase, store->loops);
    PUSH(arenaOf(phase), stage->stores, *store);
  }
}

/// What is in `reloads` costs a load.
static double costOnce(Arena *arena, Term term, LoopSet loops, const Table *reloads, Table *seen) {
  if (!(term->loops & loops) || tableGet(seen, term)) return 0;
  tableSet(seen, term, term);
  if (tableGet(reloads, term)) return ROW_LOAD_COST;
  double cost = term->kind == TERM_LOAD ? ROW_LOAD_COST : termCost(term);
  if (term->kind == TERM_REDUCE) cost += tripsOver(term->over, ~(LoopSet)0);
  TermList inputs = termInputs(arena, term);
  EACH(input, inputs) cost += costOnce(arena, *input, loops, reloads, seen);
  return cost;
}

double costWithin(Arena *arena, Term term, LoopSet loops) {
  return costOnce(arena, term, loops, &(Table){.arena = arena}, &(Table){.arena = arena});
}

/// The reductions that are emitted once a row, in an order in which each follows those that it needs.
static TermList rowReductions(const Program *p, LoopSet row, LoopSet innermost) {
  TermList terms = programTerms(p), ordered = {0};
  int deepest = 0;
  EACH(term, terms) deepest = (*term)->level > deepest ? (*term)->level : deepest;
  for (int level = 1; level <= deepest; level++) {
    EACH(term, terms) {
      bool isPerRow = isSubset((*term)->loops, row) && (!innermost || ((*term)->loops & innermost));
      if ((*term)->kind == TERM_REDUCE && (*term)->level == level && isPerRow)
        PUSH(p->kernel->terms.arena, ordered, *term);
    }
  }
  return ordered;
}

static bool shareLoop(Term a, Term b) { return a->level == b->level && sameLoops(a->over, b->over); }

static TermList rootsOf(Arena *arena, const RowStage *stage) {
  TermList roots = {0};
  EACH(reduction, stage->reductions) PUSH(arena, roots, (*reduction)->operands[0]);
  EACH(store, stage->stores) PUSH(arena, roots, store->value);
  return roots;
}

typedef struct {
  Phase *phase;
  Expr column; ///< The vector loop, if it is around the stages.
  RowStage *stage;
  Table firstStage, reloads, seen;
} RowBuffers;

static void keepInRowBuffer(RowBuffers *buffers, RowStage *producer, Term term) {
  Terms *t = &buffers->phase->kernel->terms;
  Term reload = tableGet(&buffers->reloads, term);
  if (!reload) {
    Expr position = flatPosition(t->exprs, producer->loops), length = flatExtent(t->exprs, producer->loops);
    if (buffers->column) {
      position = exprAdd(exprScale(position, extentOf(buffers->column)->high), buffers->column);
      length = exprScale(length, extentOf(buffers->column)->high);
    }
    Expr block = buffers->phase->block;
    if (block) {
      int lanes = buffers->phase->kernel->lanes;
      length = exprScale(exprCeilDivide(length, exprConstant(t->exprs, lanes)), lanes);
      position = exprAdd(exprMultiply(block, length), position);
      length = exprScale(length, extentOf(block)->high);
    }
    // What a tail writes past its end is written again later, since the buffer is filled in order.
    Buffer *buffer =
        addScratch(buffers->phase, term->type, exprOffset(length, buffers->phase->kernel->lanes));
    buffer->hasSlack = true;
    PUSH(t->arena, producer->stores, (Store){buffer, position, term, producer->loops});
    t->origin = term->origin;
    reload = termLoad(t, buffer, position, t->always);
    tableSet(&buffers->reloads, term, reload);
  }
  tableSet(&buffers->stage->reloads, term, reload);
}

/// Whether a load is from a row that is not one run of memory, and so is better read again from a buffer.
static bool isScattered(const RowBuffers *buffers, Term load) {
  ExprList loops = buffers->stage->loops;
  return load->kind == TERM_LOAD && !isContiguous(load->expr, loops.items[loops.count - 1]);
}

static void findReuse(RowBuffers *buffers, Term term) {
  Terms *t = &buffers->phase->kernel->terms;
  LoopSet loops = bitsOf(buffers->stage->loops) | (buffers->column ? bitOf(buffers->column) : 0);
  if (!isSubset(loops, term->loops) || tableGet(&buffers->seen, term)) return;
  tableSet(&buffers->seen, term, term);
  RowStage *producer = tableGet(&buffers->firstStage, term);
  if (producer && sameLoops(producer->loops, buffers->stage->loops) &&
      !mlirTypeEqual(term->type, t->always->type) &&
      (tableGet(&buffers->reloads, term) || isScattered(buffers, term) ||
       costOnce(t->arena, term, bitsOf(buffers->stage->loops), &buffers->reloads,
                &(Table){.arena = t->arena}) > RECOMPUTE_LIMIT)) {
    keepInRowBuffer(buffers, producer, term);
    return;
  }
  if (!producer) tableSet(&buffers->firstStage, term, buffers->stage);
  TermList inputs = term->kind == TERM_REDUCE ? (TermList){0} : termInputs(t->arena, term);
  EACH(input, inputs) findReuse(buffers, *input);
}

bool isBufferable(const RowStage *stage) {
  EACH(loop, stage->loops)
    if (extentOf(*loop)->loops) return false;
  return stage->loops.count && tripsOver(stage->loops, ~(LoopSet)0) <= MAX_BUFFERED_ROW;
}

static void addRowBuffers(Phase *phase, Expr column) {
  Table empty = {.arena = arenaOf(phase)};
  RowBuffers buffers = {phase, column, NULL, empty, empty, empty};
  EACH(stage, phase->stages) {
    if (!isBufferable(stage)) continue;
    buffers.stage = stage;
    buffers.seen = empty;
    TermList roots = rootsOf(arenaOf(phase), stage);
    EACH(root, roots) findReuse(&buffers, *root);
  }
}

void stageRows(const Program *p, Phase *phase) {
  LoopSet row = bitsOf(phase->tasks) | bitsOf(phase->rows);
  ExprList around = phase->rows.count ? phase->rows : phase->tasks;
  Expr innermost = around.count ? around.items[around.count - 1] : NULL;
  TermList reductions = rowReductions(p, row, phase->rows.count ? bitOf(innermost) : row);
  EACH(reduction, reductions) {
    RowStage *stage = NULL;
    EACH(candidate, phase->stages)
      if (shareLoop(candidate->reductions.items[0], *reduction)) stage = candidate;
    if (!stage) stage = addStage(phase, (*reduction)->over);
    PUSH(arenaOf(phase), stage->reductions, *reduction);
  }
  stageStores(phase, p->stores);
  Expr column = phase->vectorLoops & row ? innermost : NULL;
  if (!column || extentOf(column)->high <= (int64_t)MAX_UNROLL * phase->kernel->lanes)
    addRowBuffers(phase, column);
}

/// Adds the stages that reduce `group` into scratch space, and has `totals` read the results from there.
static void sweepColumns(Program *p, Phase *phase, TermList group, Expr column, int64_t tileLength,
                         Rewriter *totals) {
  Terms *t = &p->kernel->terms;
  ExprList over = group.items[0]->over, block = {0};
  Rewriter *blocks = rewriterCreate(t);
  Expr last = over.items[over.count - 1];
  Expr outer = newLoop(p, exprCeilDivide(extentOf(last), exprConstant(t->exprs, COLUMN_BLOCK)));
  Expr start = exprScale(outer, COLUMN_BLOCK);
  Expr inner = newLoop(p, exprMin(exprConstant(t->exprs, COLUMN_BLOCK), exprSubtract(extentOf(last), start)));
  blocks->freeOnly = true;
  replaceLoop(blocks, last, exprAdd(start, inner), 1, &outer);
  if (inner->kind == EXPR_LOOP) PUSH(t->arena, block, inner);
  StoreList starts = {0}, updates = {0};
  EACH(item, group) {
    Term reduction = *item, element = rewriteTerm(blocks, rewriteTerm(totals, reduction->operands[0]));
    t->origin = reduction->origin;
    MlirType type = termIs(reduction, "arith.addf") ? mlirF64TypeGet(t->context) : reduction->type;
    const Buffer *buffer = addScratch(phase, memoryType(type), exprConstant(t->exprs, tileLength));
    Term total = fromMemory(t, termLoad(t, buffer, column, t->always), type);
    Term part = termConvert(t, "arith.extf", type, termReduce(t, reduction->name, element, block));
    PUSH(t->arena, starts, (Store){buffer, column, toMemory(t, termIdentity(t, reduction->name, type)), {0}});
    PUSH(t->arena, updates,
         (Store){buffer, column, toMemory(t, termCombine(t, reduction->name, total, part)), {0}});
    tableSet(&totals->done, reduction, termConvert(t, "arith.truncf", reduction->type, total));
  }
  addStage(phase, followedBy(t->arena, (ExprList){0}, column))->stores = starts;
  addStage(phase, followedBy(t->arena, rewriteLoops(blocks, over), column))->stores = updates;
}

void stageColumns(Program *p, Phase *phase, Expr column, int64_t tileLength) {
  Arena *arena = arenaOf(phase);
  TermList reductions =
      rowReductions(p, bitsOf(phase->tasks) | bitsOf(phase->rows) | bitOf(column), bitOf(column));
  Rewriter *totals = rewriterCreate(&p->kernel->terms);
  EACH(reduction, reductions) {
    if (tableGet(&totals->done, *reduction) || p->loopCount + 2 > MAX_LOOPS) continue;
    TermList group = {0};
    EACH(sibling, reductions)
      if (shareLoop(*sibling, *reduction)) PUSH(arena, group, *sibling);
    if (group.count) sweepColumns(p, phase, group, column, tileLength, totals);
  }
  StoreList stores = rewriteStores(totals, p->stores);
  EACH(store, stores) store->loops = followedBy(arena, store->loops, column);
  stageStores(phase, stores);
}
