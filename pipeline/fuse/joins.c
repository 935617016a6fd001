// The ways in which an op that must be stored becomes one more output of a kernel that exists.
#include "pipeline/fuse/place.h"

bool canJoin(const Plan *plan, const FusionNode *node, LoopOrder *orders) {
  Kernel *first = firstConsumer(node);
  if (!first || first->number <= node->storedFor || whyNotInline(plan, node, first, false)) return false;
  if (node->region && (node->region->home ? node->region->home != first : node->region->isAnchored))
    return false;
  EACH(use, node->uses)
    if (use->kernel == first && coverResults(plan, node, use, orders) &&
        !whyNotOutput(plan, node, use, setOf(orders[0])))
      return true;
  return false;
}

bool joinSibling(Plan *plan, FusionNode *node, LoopOrder *orders) {
  Kernel *sibling = node->source ? tableGet(&plan->siblings, node->source) : NULL,
         *first = firstConsumer(node);
  if (!sibling || plan->mode != FUSE_MODE_FUSED || sibling->number <= node->storedFor ||
      whyApart(plan, node, sibling) || (node->region && (node->region->home || node->region->isAnchored)) ||
      (first && sibling->number <= first->number) || sibling->hasContraction || isContraction(node->s) ||
      sibling->root->reducedSource != node->reducedSource)
    return false;
  ExprPool *pool = plan->analysis->pool;
  if (elementTotal(pool, shapeOf(plan->analysis, resultAt(node->op, 0))) !=
      elementTotal(pool, shapeOf(plan->analysis, sibling->outputs.items[0].value)))
    return false;
  Use use = useOver(plan, node, sibling, sibling->outputs.items[0].loops);
  if (!coverResults(plan, node, &use, orders)) return false;
  addOutputs(plan, node, sibling, orders);
  inlineAt(plan, node, use);
  return true;
}

bool joinOriginal(Plan *plan, FusionNode *node, LoopOrder *orders) {
  FusionNode *original = node->original;
  if (!original || resultCount(original->op) != 1) return false;
  mergeUses(plan, original);
  original->deadline = deadlineOf(plan, original);
  Kernel *kernel = firstConsumer(original);
  if (!canJoin(plan, original, orders) || kernel->hasContraction || whyApart(plan, node, kernel))
    return false;
  Use use = useOver(plan, node, kernel, orders[0]);
  if (!coverResults(plan, node, &use, orders)) return false;
  addOutputs(plan, node, kernel, orders);
  inlineAt(plan, node, use);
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

Refusal joinHome(Plan *plan, FusionNode *node, LoopOrder *orders) {
  Kernel *home = node->region->home, *first = firstConsumer(node);
  if (home->number <= node->storedFor || home->reference) return REFUSE_OUTSIDE_USE;
  if (first && first->number > home->number) return REFUSE_LEAVES_REGION;
  Refusal refusal = whyNotInline(plan, node, home, false);
  if (refusal || isContraction(node->s) || (isLongReduction(node) && home->hasContraction))
    return refusal ? refusal : REFUSE_CONTRACTION_CONSUMER;
  LoopOrder loops = leadingLoops(plan, home, currentOrder(home, arenaOf(plan), home->outputs.items[0].loops),
                                 shapeOf(plan->analysis, resultAt(node->op, 0)));
  if (loops.count && home->shared && !(setOf(loops) & home->shared)) return REFUSE_NO_COMMON_LOOPS;
  Use use = useOver(plan, node, home, loops);
  use.isForced = true;
  if (!coverResults(plan, node, &use, orders)) return REFUSE_NO_COMMON_LOOPS;
  if ((refusal = whyNotOutput(plan, node, &use, currentLoops(home, setOf(orders[0]))))) return refusal;
  addOutputs(plan, node, home, orders);
  inlineAt(plan, node, use);
  if (!node->isFree) inlineUses(plan, node, home);
  return REFUSE_NONE;
}
