#include "pipeline/schedule/tasks.h"

/// The work that a load or a store counts as.
enum { ACCESS_WORK = 4 };
/// Static shares are even enough with this many tasks.
static const double ENOUGH_TASKS = 64;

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
        count = exprMultiply(count,
                             extent->loops ? exprConstant(pool, (int64_t)exprEstimate(extent) + 1) : extent);
    }
    work = exprAdd(work, count);
  }
  return work;
}
