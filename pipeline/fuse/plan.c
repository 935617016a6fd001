// The walk from consumers to producers that places each op.
#include "pipeline/fuse/place.h"
#include "pipeline/linalg/layouts.h"

#include "pipeline/linalg/ordered.h"

static void placeAlone(Plan *plan, FusionNode *node) {
  Kernel *kernel = addKernel(plan, node);
  const Structured *s = structuredOf(plan->analysis, node->op);
  if (opIs(node->op, "fuse.call_out") || layoutsOf(node->op).ptr) {
    kernel->step = node->op;
  } else {
    const char *reason = plan->mode == FUSE_MODE_REFERENCE ? "this is the reference pipeline"
                         : s                               ? s->unsupported
                                                           : "it is not a structured op";
    if (isSort(node->op) && plan->mode != FUSE_MODE_REFERENCE) kernel->boundary = REFUSE_ORDERED;
    else kernel->reference = arenaFormat(arenaOf(plan), "%s: %s", opName(node->op), reason);
    addMember(plan, kernel, node);
    for (int i = 0; i < resultCount(node->op); i++)
      PUSH(arenaOf(plan), kernel->outputs, (Output){resultAt(node->op, i), {0}});
  }
  needOperandsInMemory(plan, node->op, kernel->number);
}

static void startKernel(Plan *plan, FusionNode *node, Refusal boundary, LoopOrder *orders) {
  const Structured *s = node->s;
  Kernel *kernel = addKernel(plan, node);
  Use use = {.kernel = kernel, .share = 1};
  kernel->boundary = boundary;
  kernel->consumer = blamedConsumer(plan, node, boundary);
  for (int i = 0; i < resultCount(node->op); i++) {
    const Access *written = &s->operands[s->inputCount + i];
    orders[i] = (LoopOrder){0};
    for (int dim = 0; dim < written->rank; dim++) {
      if (written->index[dim]->kind != EXPR_LOOP) continue;
      Expr *loop = &use.byLoop[written->index[dim]->value];
      if (!*loop) *loop = loopOf(kernel, addLoop(kernel, written->index[dim]->operands[0]));
      PUSH(arenaOf(plan), orders[i], (int)(*loop)->value);
    }
  }
  kernel->shared = use.enclosing = setOf(orders[0]);
  addOutputs(plan, node, kernel, orders);
  if (boundary == REFUSE_ATTENTION &&
      orders[0].count) { // Its rows are the queries; the last loop is the features.
    kernel->isAttention = kernel->hasContraction = kernel->pinned = use.inReduction = use.inContraction =
        true;
    kernel->shared &= ~loopBit(orders[0].items[orders[0].count - 1]);
    if (node->storedFor >= 0) kernel->boundary = node->storedFor ? REFUSE_OUTSIDE_USE : REFUSE_RESULT;
  }
  inlineAt(plan, node, use);
  if (node->source && (!attributeOf(node->op, STORED_ATTRIBUTE).ptr || isPerChannel(node)))
    tableSet(&plan->siblings, node->source, kernel);
}

/// Whether a node of a strict region is needed outside the one kernel that may compute it.
static bool leavesRegion(FusionNode *node) {
  const Kernel *home = node->region->home;
  bool leaves = !home && node->region->isAnchored;
  EACH(use, node->uses) {
    use->isForced = use->kernel == home;
    leaves |= use->kernel != (home ? home : node->uses.items[0].kernel);
  }
  return leaves && !node->isFree;
}

static Refusal whyStored(const FusionNode *node) {
  if (node->storedFor) return node->storedFor < 0 ? REFUSE_LEAVES_REGION : REFUSE_OUTSIDE_USE;
  return node->uses.count && !node->isFree ? REFUSE_RESULT_READ_LATER : REFUSE_RESULT;
}

/// The kernel of attention that is the only one to need the node, or null.
static Kernel *attentionKernelOf(const FusionNode *node) {
  Kernel *kernel = node ? firstConsumer(node) : NULL;
  if (!kernel || !kernel->isAttention || node->storedFor >= 0) return NULL;
  EACH(use, node->uses)
    if (use->kernel != kernel) return NULL;
  return kernel;
}

/// Keeps the ops of one attention together. Returns false for any other op, and if the result is unused.
static bool placeAttention(Plan *plan, FusionNode *node, LoopOrder *orders) {
  if (isMarked(node->op, ATTENTION_ATTRIBUTE, ATTENTION_RESULT)) {
    startKernel(plan, node, REFUSE_ATTENTION, orders);
    return true;
  }
  if (isMarked(node->op, ATTENTION_ATTRIBUTE, ATTENTION_PART) && attentionKernelOf(node)) {
    inlineUses(plan, node, NULL);
    return true;
  }
  bool isStatistic = isMarked(node->op, ATTENTION_ATTRIBUTE, ATTENTION_STATISTIC) && node->s->reads.count;
  Kernel *kernel = isStatistic ? attentionKernelOf(producerOf(plan, node->s->reads.items[0].tensor)) : NULL;
  if (!kernel || kernel->number <= node->storedFor ||
      (node->uses.count && firstConsumer(node)->number >= kernel->number))
    return false;
  LoopOrder queries = kernel->outputs.items[0].loops;
  queries.count--;
  Use use = useOver(plan, node, kernel, queries);
  if (!coverResults(plan, node, &use, orders)) return false;
  addOutputs(plan, node, kernel, orders);
  inlineAt(plan, node, use);
  return true;
}

static void place(Plan *plan, FusionNode *node) {
  LoopOrder *orders = NEW(arenaOf(plan), LoopOrder, resultCount(node->op));
  if (isCheck(node)) {
    startKernel(plan, node, REFUSE_CHECK, orders);
    return;
  }
  mergeUses(plan, node);
  node->deadline = deadlineOf(plan, node);
  if (placeAttention(plan, node, orders)) return;
  bool mustStore = (node->region && leavesRegion(node)) || node->storedFor >= 0;
  Refusal refusal = whyNotInline(plan, node, NULL, true);
  bool joins = (mustStore || refusal) && canJoin(plan, node, orders);
  if (refusal && !joins) refusal = whyNotInline(plan, node, NULL, false);
  if (joins) {
    addOutputs(plan, node, firstConsumer(node), orders);
    inlineUses(plan, node, firstConsumer(node));
    return;
  }
  // Consumers look through a view even if it is also stored.
  if (!refusal && (!mustStore || node->isFree)) inlineUses(plan, node, NULL);
  if (!refusal && !mustStore) return;
  if (node->region && node->region->home && !(refusal && node->isFree)) {
    if ((refusal = joinHome(plan, node, orders))) startKernel(plan, node, refusal, orders);
  } else if (!joinOriginal(plan, node, orders) && !joinSibling(plan, node, orders)) {
    startKernel(plan, node, refusal ? refusal : whyStored(node), orders);
  }
}

/// Until here the node has had no structure, so its consumers have asked for it in memory.
static void placeOrdered(Plan *plan, FusionNode *node) {
  LoopSet inOrder;
  const Structured *s =
      plan->mode == FUSE_MODE_REFERENCE ? NULL : orderedStructure(plan->analysis, node->op, &inOrder);
  if (!s) {
    placeAlone(plan, node);
    return;
  }
  node->s = s;
  Kernel *kernel = addKernel(plan, node);
  Use use = {.kernel = kernel, .share = 1};
  Output output = {resultAt(node->op, 0), {0}};
  for (int i = 0; i < s->loopCount; i++) {
    if (exprIs(s->extents[i], 1)) {
      use.byLoop[i] = exprLoop(i, s->extents[i]);
      continue;
    }
    use.byLoop[i] = loopOf(kernel, addLoop(kernel, s->extents[i]));
    PUSH(arenaOf(plan), output.loops, kernel->extents.count - 1);
    if (!(inOrder & loopBit(i))) kernel->shared |= use.byLoop[i]->loops;
  }
  kernel->boundary = REFUSE_ORDERED;
  kernel->isOrdered = kernel->pinned = true;
  use.enclosing = setOf(output.loops);
  PUSH(arenaOf(plan), kernel->outputs, output);
  inlineAt(plan, node, use);
  if (!opIs(node->op, "fuse.insert")) return;
  needInMemory(plan, operandAt(node->op, 0), kernel->number, &(Table){.arena = arenaOf(plan)});
  tableSet(&plan->overwriters, operandAt(node->op, 0).ptr, kernel);
}

static void planOneKernel(Plan *plan, MlirOperation cause) {
  Arena *arena = arenaOf(plan);
  OpList ops = opsOf(arena, plan->block);
  MlirOperation end = ops.items[ops.count - 1];
  Kernel *kernel = addKernel(plan, NULL);
  kernel->reference = arenaFormat(arena, "%s: the function cannot be divided around it", opName(cause));
  for (int i = ops.count - 2; i >= 0; i--) {
    FusionNode *node = COPY(arena, &(FusionNode){.op = ops.items[i]}, 1);
    tableSet(&plan->nodes, node->op.ptr, node);
    addMember(plan, kernel, node);
  }
  for (int i = 0; i < operandCount(end); i++) {
    MlirValue result = operandAt(end, i);
    PUSH(arena, kernel->outputs, (Output){isTensor(result) ? result : operandAt(definerOf(result), 0), {0}});
  }
}

Plan planKernels(Analysis *a, MlirBlock block, FuseMode mode, Table *regions) {
  Table empty = {.arena = a->pool->arena};
  Plan plan = {.analysis = a,
               .block = block,
               .mode = mode,
               .nodes = empty,
               .siblings = empty,
               .overwriters = empty,
               .gathered = internerIn(a->pool->arena),
               .regions = regions};
  MlirOperation cause = findInseparable(a, block);
  if (cause.ptr) {
    planOneKernel(&plan, cause);
    return plan;
  }
  NodeList nodes = findNodes(&plan);
  needOperandsInMemory(&plan, mlirBlockGetTerminator(block), 0);
  for (int i = nodes.count - 1; i >= 0; i--) {
    FusionNode *node = nodes.items[i];
    (node->s ? place : isOrdered(node->op) ? placeOrdered : placeAlone)(&plan, node);
  }
  return plan;
}
