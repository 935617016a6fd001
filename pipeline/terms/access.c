#include "pipeline/terms/access.h"

#include "pipeline/linalg/index.h"

#include <stdlib.h>

/// A row is transposed whole if this many of them stay in the L2 cache.
enum { TRANSPOSED_ROWS = 16 };

typedef struct {
  Expr loop;
  double stride;
} RankedLoop;

static int compareRanks(const void *a, const void *b) {
  const RankedLoop *x = a, *y = b;
  return x->stride != y->stride ? (x->stride < y->stride) - (x->stride > y->stride)
                                : (int)(x->loop->value - y->loop->value);
}

ExprList sortedBy(Arena *arena, ExprList loops, const double *strides) {
  RankedLoop ranked[MAX_LOOPS];
  for (int i = 0; i < loops.count; i++)
    ranked[i] = (RankedLoop){loops.items[i], strides[loops.items[i]->value]};
  qsort(ranked, (size_t)loops.count, sizeof *ranked, compareRanks);
  ExprList sorted = {0};
  for (int i = 0; i < loops.count; i++) PUSH(arena, sorted, ranked[i].loop);
  return sorted;
}

ExprList sortedByStride(Arena *arena, ExprList loops, Expr offset) {
  double steps[MAX_LOOPS];
  EACH(loop, loops) steps[(*loop)->value] = firstStride(offset, *loop);
  return sortedBy(arena, loops, steps);
}

Term onlyLoad(Arena *arena, Term term) {
  TermList terms = {0};
  Term found = NULL;
  collectTerms(arena, term, &(Table){.arena = arena}, &terms);
  EACH(part, terms) {
    if ((*part)->kind != TERM_LOAD) continue;
    if (found) return NULL;
    found = *part;
  }
  return found;
}

bool isTransposable(const Program *p, Term load, Expr along, Expr across) {
  if (load->kind != TERM_LOAD || load->operands[0] != p->kernel->terms.always || load->expr->hasOpaque)
    return false;
  Expr step = exprStride(load->expr, along);
  return step && isContiguous(load->expr, across) && !step->loops &&
         !(exprIsConstant(step) && llabs(step->value) <= MAX_SHUFFLED_STRIDE);
}

Expr transposedLoop(const Program *p, Term load, Expr vector) {
  if (load->kind != TERM_LOAD || !isSubset(load->loops, bitsOf(p->shared) | bitOf(vector))) return NULL;
  bool isRow =
      !containsLoop(p->shared, vector) && !extentOf(vector)->loops &&
      exprEstimate(extentOf(vector)) * 4 * TRANSPOSED_ROWS <= (double)p->kernel->machine->caches.l2Bytes;
  if (!isRow && !(isPointwise(p) && containsLoop(p->shared, vector))) return NULL;
  EACH(loop, p->shared)
    if (isTransposable(p, load, vector, *loop) && !extentOf(*loop)->loops &&
        2 * exprEstimate(extentOf(*loop)) >= p->kernel->lanes)
      return *loop;
  return NULL;
}
