#include "pipeline/schedule/tasks.h"

/// The work that a load or a store counts as.
enum { ACCESS_WORK = 4 };
/// Finding a task's place takes a division for each loop, so loops past this many tasks are sliced instead.
enum { DELINEARIZED_TASKS = 64, MOST_SLICES = 256 };

void divideIntoTasks(Phase *phase, ExprList loops) {
  Arena *arena = phase->kernel->terms.arena;
  int64_t certain = 1;
  EACH(loop, loops) {
    bool isTask = !phase->rows.count && !(phase->vectorLoops & bitOf(*loop)) && !extentOf(*loop)->loops &&
                  certain < DELINEARIZED_TASKS;
    if (isTask && exprIsConstant(extentOf(*loop))) certain *= extentOf(*loop)->value;
    if (isTask) PUSH(arena, phase->tasks, *loop);
    else PUSH(arena, phase->rows, *loop);
  }
}

Expr workOf(const Program *p) {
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
        count = exprMultiply(count, extent->loops || extent->hasOpaque
                                        ? exprConstant(pool, (int64_t)exprEstimate(extent) + 1)
                                        : extent);
    }
    work = exprAdd(work, count);
  }
  return work;
}

void sliceRows(Phase *phase) {
  Expr first = phase->rows.count ? phase->rows.items[0] : NULL;
  phase->slices = 1;
  if (!first || (phase->vectorLoops & bitOf(first)) || extentOf(first)->high < 2 ||
      flatExtent(first->pool, phase->tasks)->low >= (int64_t)4 * MANY_TASKS)
    return;
  phase->sliced = first;
  phase->slices = extentOf(first)->high < MOST_SLICES ? extentOf(first)->high : MOST_SLICES;
}
