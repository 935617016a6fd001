#include "pipeline/schedule/row_nests.h"

#include "pipeline/terms/narrow.h"

/// A value that costs more than this to compute again is kept in a row buffer; a load from the row costs 2.
static const double RECOMPUTE_LIMIT = 4, ROW_LOAD_COST = 2;

static Arena *arenaOf(const Phase *phase) { return phase->kernel->terms.arena; }

static LoopNest *addNest(Phase *phase, ExprList loops) {
  return appendNest(arenaOf(phase), &phase->nests, loops);
}

void nestStores(Phase *phase, StoreList stores) {
  int first = phase->nests.count;
  EACH(store, stores) {
    LoopNest *nest = NULL;
    for (int i = 0; i < phase->nests.count && !nest; i++) {
      LoopNest *candidate = &phase->nests.items[i];
      bool isReady = i >= first || (candidate->reductions.count &&
                                    candidate->reductions.items[0]->level > store->value->level);
      if (isReady && sameLoops(candidate->loops, store->loops)) nest = candidate;
    }
    if (!nest) nest = addNest(phase, store->loops);
    PUSH(arenaOf(phase), nest->stores, *store);
  }
}

/// What is in `reloads` costs a load.
static double costOnce(Arena *arena, Term term, LoopSet loops, const Table *reloads, Table *seen) {
  if (!(term->loops & loops) || tableGet(seen, term)) return 0;
  tableSet(seen, term, term);
  if (tableGet(reloads, term)) return ROW_LOAD_COST;
  double cost = term->kind == TERM_LOAD ? ROW_LOAD_COST : termCost(term);
  if (term->kind == TERM_REDUCE) cost += tripsIn(term->over);
  TermList inputs = termInputs(arena, term);
  EACH(input, inputs) cost += costOnce(arena, *input, loops, reloads, seen);
  return cost;
}

double costWithin(Arena *arena, Term term, LoopSet loops) {
  return costOnce(arena, term, loops, &(Table){.arena = arena}, &(Table){.arena = arena});
}

TermList rowReductions(const Program *p, LoopSet row, LoopSet innermost) {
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

bool shareLoop(Term a, Term b) { return a->level == b->level && sameLoops(a->over, b->over); }

static TermList rootsOf(Arena *arena, const LoopNest *nest) {
  TermList roots = {0};
  EACH(reduction, nest->reductions) PUSH(arena, roots, (*reduction)->operands[0]);
  EACH(store, nest->stores) PUSH(arena, roots, store->value);
  return roots;
}

typedef struct {
  Phase *phase;
  Expr column; ///< The vector loop, if it is around the nests.
  LoopNest *nest;
  Table firstNest, reloads, seen;
} RowBuffers;

static void keepInRowBuffer(RowBuffers *buffers, LoopNest *producer, Term term) {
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
  tableSet(&buffers->nest->reloads, term, reload);
}

/// Whether a load is from a row that is not one run of memory, and so is better read again from a buffer.
static bool isScattered(const RowBuffers *buffers, Term load) {
  ExprList loops = buffers->nest->loops;
  return load->kind == TERM_LOAD && !isContiguous(load->expr, loops.items[loops.count - 1]);
}

static void findReuse(RowBuffers *buffers, Term term) {
  Terms *t = &buffers->phase->kernel->terms;
  LoopSet loops = bitsOf(buffers->nest->loops) | (buffers->column ? bitOf(buffers->column) : 0);
  if (!isSubset(loops, term->loops) || tableGet(&buffers->seen, term)) return;
  tableSet(&buffers->seen, term, term);
  LoopNest *producer = tableGet(&buffers->firstNest, term);
  if (producer && sameLoops(producer->loops, buffers->nest->loops) &&
      !mlirTypeEqual(term->type, t->always->type) &&
      (tableGet(&buffers->reloads, term) || isScattered(buffers, term) ||
       costOnce(t->arena, term, bitsOf(buffers->nest->loops), &buffers->reloads,
                &(Table){.arena = t->arena}) > RECOMPUTE_LIMIT)) {
    keepInRowBuffer(buffers, producer, term);
    return;
  }
  if (!producer) tableSet(&buffers->firstNest, term, buffers->nest);
  TermList inputs = term->kind == TERM_REDUCE ? (TermList){0} : termInputs(t->arena, term);
  EACH(input, inputs) findReuse(buffers, *input);
}

bool isBufferable(const Phase *phase, const LoopNest *nest) {
  EACH(loop, nest->loops)
    if (extentOf(*loop)->loops) return false;
  return nest->loops.count && 4 * tripsIn(nest->loops) <= (double)phase->kernel->machine->caches.l2Bytes;
}

static void addRowBuffers(Phase *phase, Expr column) {
  Table empty = {.arena = arenaOf(phase)};
  RowBuffers buffers = {phase, column, NULL, empty, empty, empty};
  EACH(nest, phase->nests) {
    if (!isBufferable(phase, nest)) continue;
    buffers.nest = nest;
    buffers.seen = empty;
    TermList roots = rootsOf(arenaOf(phase), nest);
    EACH(root, roots) findReuse(&buffers, *root);
  }
}

void nestRows(const Program *p, Phase *phase) {
  LoopSet row = bitsOf(phase->tasks) | bitsOf(phase->rows);
  ExprList around = phase->rows.count ? phase->rows : phase->tasks;
  Expr innermost = around.count ? around.items[around.count - 1] : NULL;
  TermList reductions = rowReductions(p, row, phase->rows.count ? bitOf(innermost) : row);
  EACH(reduction, reductions) {
    LoopNest *nest = NULL;
    EACH(candidate, phase->nests)
      if (shareLoop(candidate->reductions.items[0], *reduction)) nest = candidate;
    if (!nest) nest = addNest(phase, (*reduction)->over);
    PUSH(arenaOf(phase), nest->reductions, *reduction);
  }
  nestStores(phase, p->stores);
  Expr column = phase->vectorLoops & row ? innermost : NULL;
  if (!column || extentOf(column)->high <= (int64_t)MAX_UNROLL * phase->kernel->lanes)
    addRowBuffers(phase, column);
}
