// Strategies that move reductions into an earlier part, which passes them on through temporary buffers.
// `split_reduction` has threads reduce chunks of a few long rows. `split_transpose` leaves the stores of rows
// that are written transposed to a pointwise part, which can transpose tiles.
#include "pipeline/schedule/strategy.h"
#include "pipeline/schedule/tasks.h"
#include "pipeline/terms/narrow.h"
#include "pipeline/terms/simplify.h"

#include <math.h>

enum { CHUNKS };

/// With fewer elements than this, a second phase is not worth starting.
static const double MANY_ELEMENTS = 1 << 15;
enum { MAX_CHUNKS = 32, MIN_CHUNK_ELEMENTS = 1 << 13, LONG_ROW_CHUNK = 1 << 16, LONG_COLUMN_CHUNK = 1 << 10 };

/// The first reductions over the same loops that are long.
static TermList findLongReductions(const Program *p) {
  TermList terms = programTerms(p), group = {0};
  double elements = tripsIn(p->shared);
  if (p->shared.count >= MAX_RANK || !hasSpareLoops(p, 2)) return group;
  EACH(store, p->stores)
    if (store->loops.count) return group;
  EACH(item, terms) {
    Term term = *item;
    double length = tripsIn(term->over);
    bool isLong = term->over.count && term->loops == bitsOf(p->shared) && length > 4 * MAX_CHUNKS &&
                  elements * length > MANY_ELEMENTS;
    if (isLong && (!group.count ||
                   (term->level == group.items[0]->level && sameLoops(term->over, group.items[0]->over))))
      PUSH(p->kernel->terms.arena, group, term);
  }
  return group;
}

static const char *completeChunks(Program p, Schedule *s) {
  TermList group = findLongReductions(&p);
  if (!group.count) return "it has no long reduction that gives one value a row";
  Expr vector = sharedVectorLoop(&p);
  double rows =
      vector ? tripsOver(p.shared, ~bitOf(vector)) * ceil(exprEstimate(extentOf(vector)) / REDUCED_COLUMNS)
             : tripsIn(p.shared);
  double elements = tripsIn(p.shared) * tripsIn(group.items[0]->over);
  int64_t count = p.shared.count ? FEW_TASKS : MAX_CHUNKS;
  while (count > 2 && elements < (double)count * rows * MIN_CHUNK_ELEMENTS) count /= 2;
  // More chunks cost nothing as long as each is much longer than the part that combines them.
  double longChunks = tripsIn(group.items[0]->over) / (vector ? LONG_COLUMN_CHUNK : LONG_ROW_CHUNK);
  if (rows >= FEW_TASKS) count = 1;
  while (4 * rows < MANY_TASKS && (double)count * rows < MANY_TASKS && 2 * (double)count <= longChunks)
    count *= 2;
  s->isSlow = count < 2 || p.isChunk;
  knobOr(s, CHUNKS, count < 2 ? 2 : count);
  return NULL;
}

/// Returns a program that reduces each chunk into a temporary, and leaves `p` to combine the chunks.
static Program reduceInChunks(Program *p, TermList group, int64_t count) {
  Terms *t = &p->kernel->terms;
  ExprList over = group.items[0]->over;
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
  partial.isChunk = true;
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

static ProgramList splitChunks(Program p, const Schedule *s) {
  ProgramList parts = {0};
  TermList group = findLongReductions(&p);
  if (group.count) PUSH(p.kernel->terms.arena, parts, reduceInChunks(&p, group, s->knobs[CHUNKS]));
  PUSH(p.kernel->terms.arena, parts, p);
  return parts;
}

const Strategy SPLIT_REDUCTION = {
    .name = "split_reduction",
    .knobs = {[CHUNKS] = {"chunks", 2, 256, .changesRounding = true}},
    .takesVectorLoops = true,
    .complete = completeChunks,
    .split = splitChunks,
};

/// Whether `offset` is contiguous along one of the loops, for at least half a vector.
static bool runsAlong(const Program *p, Expr offset, ExprList loops) {
  EACH(loop, loops)
    if (isContiguous(offset, *loop) && 2 * exprEstimate(extentOf(*loop)) >= p->kernel->lanes) return true;
  return false;
}

/// The loops of a row that is read along them, and written across the rows; or none.
static ExprList findTransposedRow(const Program *p) {
  ExprList none = {0}, row = {0};
  bool isTransposed = false, isRead = false;
  EACH(store, p->stores) {
    if (!store->loops.count) continue;
    if (row.count && !sameLoops(row, store->loops)) return none;
    row = store->loops;
    isTransposed |= store->value->level && runsAlong(p, store->offset, p->shared);
  }
  LoopSet all = bitsOf(p->shared) | bitsOf(row);
  TermList terms = programTerms(p);
  EACH(term, terms) {
    if ((*term)->kind == TERM_REDUCE && (*term)->loops != bitsOf(p->shared)) return none;
    isRead |= (*term)->kind == TERM_LOAD && (*term)->loops == all && runsAlong(p, (*term)->expr, row);
  }
  return isTransposed && isRead && tripsOver(programLoops(p), all) > MANY_ELEMENTS ? row : none;
}

static const char *completeTranspose(Program p, Schedule *s) {
  (void)s;
  return p.isOrdered || !findTransposedRow(&p).count
             ? "it has no large rows that are reduced and then stored transposed"
             : NULL;
}

static ProgramList splitTranspose(Program p, const Schedule *s) {
  (void)s;
  Terms *t = &p.kernel->terms;
  ProgramList programs = {0};
  ExprList row = findTransposedRow(&p);
  PUSH(t->arena, programs, p);
  Program *totals = programs.items, transposed = p;
  totals->stores = transposed.stores = (StoreList){0};
  EACH(store, p.stores) {
    if (store->loops.count)
      PUSH(t->arena, transposed.stores, (Store){store->buffer, store->offset, store->value, {0}});
    else PUSH(t->arena, totals->stores, *store);
  }
  Rewriter *r = rewriterCreate(t);
  Expr position = flatPosition(t->exprs, p.shared);
  TermList terms = programTerms(&transposed);
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    const Buffer *buffer = addTemporary(&p, memoryType((*term)->type), flatExtent(t->exprs, p.shared));
    t->origin = (*term)->origin;
    PUSH(t->arena, totals->stores, (Store){buffer, position, toMemory(t, *term), {0}});
    tableSet(&r->done, *term, fromMemory(t, termLoad(t, buffer, position, t->always), (*term)->type));
  }
  rewriteProgram(&transposed, r);
  EACH(loop, row) PUSH(t->arena, transposed.shared, *loop);
  simplifyLoops(&transposed);
  PUSH(t->arena, programs, transposed);
  return programs;
}

const Strategy SPLIT_TRANSPOSE = {
    .name = "split_transpose", .complete = completeTranspose, .split = splitTranspose};
