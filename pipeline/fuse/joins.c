// The ways in which an op that must be stored becomes one more output of a kernel that exists.
#include "pipeline/fuse/place.h"

bool canJoin(const Plan *plan, const Unit *unit, LoopOrder *orders) {
  Kernel *first = firstConsumer(unit);
  if (!first || first->number <= unit->storedFor || whyNotInline(plan, unit, first, false)) return false;
  if (unit->region && (unit->region->home ? unit->region->home != first : unit->region->isAnchored))
    return false;
  EACH(demand, unit->demands)
    if (demand->kernel == first && coverResults(plan, unit, demand, orders) &&
        !whyNotOutput(plan, unit, demand, setOf(orders[0])))
      return true;
  return false;
}

bool joinSibling(Plan *plan, Unit *unit, LoopOrder *orders) {
  Kernel *sibling = unit->source ? tableGet(&plan->siblings, unit->source) : NULL,
         *first = firstConsumer(unit);
  if (!sibling || plan->mode != FUSE_MODE_FUSED || sibling->number <= unit->storedFor ||
      whyApart(plan, unit, sibling) || (unit->region && (unit->region->home || unit->region->isAnchored)) ||
      (first && sibling->number <= first->number) || sibling->hasContraction || isContraction(unit->s) ||
      sibling->root->reducedSource != unit->reducedSource)
    return false;
  ExprPool *pool = plan->analysis->pool;
  if (elementTotal(pool, shapeOf(plan->analysis, resultAt(unit->op, 0))) !=
      elementTotal(pool, shapeOf(plan->analysis, sibling->outputs.items[0].value)))
    return false;
  Demand demand = demandOver(plan, unit, sibling, sibling->outputs.items[0].loops);
  if (!coverResults(plan, unit, &demand, orders)) return false;
  addOutputs(plan, unit, sibling, orders);
  inlineAt(plan, unit, demand);
  return true;
}

bool joinOriginal(Plan *plan, Unit *unit, LoopOrder *orders) {
  Unit *original = unit->original;
  if (!original || resultCount(original->op) != 1) return false;
  mergeDemands(plan, original);
  original->deadline = deadlineOf(plan, original);
  Kernel *kernel = firstConsumer(original);
  if (!canJoin(plan, original, orders) || kernel->hasContraction || whyApart(plan, unit, kernel))
    return false;
  Demand demand = demandOver(plan, unit, kernel, orders[0]);
  if (!coverResults(plan, unit, &demand, orders)) return false;
  addOutputs(plan, unit, kernel, orders);
  inlineAt(plan, unit, demand);
  return true;
}

/// Loops over a result of `shape`: as many of the first of `loops` as make up its leading dimensions, and new
/// ones.
static LoopOrder leadingLoops(const Plan *plan, Kernel *kernel, LoopOrder loops, const Shape *shape) {
  ExprPool *pool = plan->analysis->pool;
  Expr have = exprConstant(pool, 1), want = have;
  int common = 0, dims = 0;
  for (int loop = 0, dim = 0; loop < loops.count || (dim < shape->rank && have != want);) {
    if (loop < loops.count && (dim == shape->rank || exprEstimate(have) <= exprEstimate(want)))
      have = exprMultiply(have, kernel->extents.items[loops.items[loop++]]);
    else want = exprMultiply(want, shape->sizes[dim++]);
    if (have == want) common = loop, dims = dim;
  }
  LoopOrder order = {COPY(arenaOf(plan), loops.items, common), common, common};
  for (; dims < shape->rank; dims++)
    if (!exprIs(shape->sizes[dims], 1)) PUSH(arenaOf(plan), order, addLoop(kernel, shape->sizes[dims]));
  return order;
}

Refusal joinHome(Plan *plan, Unit *unit, LoopOrder *orders) {
  Kernel *home = unit->region->home, *first = firstConsumer(unit);
  if (home->number <= unit->storedFor || home->reference) return REFUSE_OUTSIDE_USE;
  if (first && first->number > home->number) return REFUSE_LEAVES_REGION;
  Refusal refusal = whyNotInline(plan, unit, home, false);
  if (refusal || isContraction(unit->s) || (isLongReduction(unit) && home->hasContraction))
    return refusal ? refusal : REFUSE_CONTRACTION_CONSUMER;
  LoopOrder loops = leadingLoops(plan, home, currentOrder(home, arenaOf(plan), home->outputs.items[0].loops),
                                 shapeOf(plan->analysis, resultAt(unit->op, 0)));
  if (loops.count && home->shared && !(setOf(loops) & home->shared)) return REFUSE_NO_COMMON_LOOPS;
  Demand demand = demandOver(plan, unit, home, loops);
  demand.isForced = true;
  if (!coverResults(plan, unit, &demand, orders)) return REFUSE_NO_COMMON_LOOPS;
  if ((refusal = whyNotOutput(plan, unit, &demand, currentLoops(home, setOf(orders[0]))))) return refusal;
  addOutputs(plan, unit, home, orders);
  inlineAt(plan, unit, demand);
  if (!unit->isFree) inlineDemands(plan, unit, home);
  return REFUSE_NONE;
}
