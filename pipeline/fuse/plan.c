// The walk from consumers to producers that places each op.
#include "pipeline/fuse/place.h"

#include "pipeline/linalg/ordered.h"

static void placeAlone(Plan *plan, Unit *unit) {
  Kernel *kernel = addKernel(plan, unit);
  const Structured *s = structuredOf(plan->analysis, unit->op);
  if (opIs(unit->op, "fuse.call_out") || layoutsOf(unit->op).ptr) {
    kernel->step = unit->op;
  } else {
    const char *reason = plan->mode == FUSE_MODE_REFERENCE ? "this is the reference pipeline"
                         : s                               ? s->unsupported
                                                           : "it is not a structured op";
    if (isSort(unit->op) && plan->mode != FUSE_MODE_REFERENCE) kernel->boundary = REFUSE_ORDERED;
    else kernel->reference = arenaFormat(arenaOf(plan), "%s: %s", opName(unit->op), reason);
    addMember(plan, kernel, unit);
    for (int i = 0; i < resultCount(unit->op); i++)
      PUSH(arenaOf(plan), kernel->outputs, (Output){resultAt(unit->op, i), {0}});
  }
  demandOperandsInMemory(plan, unit->op, kernel->number);
}

static void startKernel(Plan *plan, Unit *unit, Refusal boundary, LoopOrder *orders) {
  const Structured *s = unit->s;
  Kernel *kernel = addKernel(plan, unit);
  Demand demand = {.kernel = kernel, .share = 1};
  kernel->boundary = boundary;
  kernel->consumer = blamedConsumer(plan, unit, boundary);
  for (int i = 0; i < resultCount(unit->op); i++) {
    const Access *written = &s->operands[s->inputCount + i];
    orders[i] = (LoopOrder){0};
    for (int dim = 0; dim < written->rank; dim++) {
      if (written->index[dim]->kind != EXPR_LOOP) continue;
      Expr *loop = &demand.byLoop[written->index[dim]->value];
      if (!*loop) *loop = loopOf(kernel, addLoop(kernel, written->index[dim]->operands[0]));
      PUSH(arenaOf(plan), orders[i], (int)(*loop)->value);
    }
  }
  kernel->shared = demand.enclosing = setOf(orders[0]);
  addOutputs(plan, unit, kernel, orders);
  if (boundary == REFUSE_ATTENTION &&
      orders[0].count) { // Its rows are the queries; the last loop is the features.
    kernel->isAttention = kernel->hasContraction = kernel->pinned = demand.inReduction =
        demand.inContraction = true;
    kernel->shared &= ~loopBit(orders[0].items[orders[0].count - 1]);
    if (unit->storedFor >= 0) kernel->boundary = unit->storedFor ? REFUSE_OUTSIDE_USE : REFUSE_RESULT;
  }
  inlineAt(plan, unit, demand);
  if (unit->source && !attributeOf(unit->op, STORED_ATTRIBUTE).ptr)
    tableSet(&plan->siblings, unit->source, kernel);
}

/// Whether a unit of a strict region is needed outside the one kernel that may compute it.
static bool leavesRegion(Unit *unit) {
  const Kernel *home = unit->region->home;
  bool leaves = !home && unit->region->isAnchored;
  EACH(demand, unit->demands) {
    demand->isForced = demand->kernel == home;
    leaves |= demand->kernel != (home ? home : unit->demands.items[0].kernel);
  }
  return leaves && !unit->isFree;
}

static Refusal whyStored(const Unit *unit) {
  if (unit->storedFor) return unit->storedFor < 0 ? REFUSE_LEAVES_REGION : REFUSE_OUTSIDE_USE;
  return unit->demands.count && !unit->isFree ? REFUSE_RESULT_READ_LATER : REFUSE_RESULT;
}

/// The kernel of attention that is the only one to need the unit, or null.
static Kernel *attentionKernelOf(const Unit *unit) {
  Kernel *kernel = unit ? firstConsumer(unit) : NULL;
  if (!kernel || !kernel->isAttention || unit->storedFor >= 0) return NULL;
  EACH(demand, unit->demands)
    if (demand->kernel != kernel) return NULL;
  return kernel;
}

/// Keeps the ops of one attention together. Returns false for any other op, and if the result is unused.
static bool placeAttention(Plan *plan, Unit *unit, LoopOrder *orders) {
  if (isMarked(unit->op, ATTENTION_ATTRIBUTE, ATTENTION_RESULT)) {
    startKernel(plan, unit, REFUSE_ATTENTION, orders);
    return true;
  }
  if (isMarked(unit->op, ATTENTION_ATTRIBUTE, ATTENTION_PART) && attentionKernelOf(unit)) {
    inlineDemands(plan, unit, NULL);
    return true;
  }
  bool isStatistic = isMarked(unit->op, ATTENTION_ATTRIBUTE, ATTENTION_STATISTIC) && unit->s->reads.count;
  Kernel *kernel = isStatistic ? attentionKernelOf(producerOf(plan, unit->s->reads.items[0].tensor)) : NULL;
  if (!kernel || kernel->number <= unit->storedFor ||
      (unit->demands.count && firstConsumer(unit)->number >= kernel->number))
    return false;
  LoopOrder queries = kernel->outputs.items[0].loops;
  queries.count--;
  Demand demand = demandOver(plan, unit, kernel, queries);
  if (!coverResults(plan, unit, &demand, orders)) return false;
  addOutputs(plan, unit, kernel, orders);
  inlineAt(plan, unit, demand);
  return true;
}

static void place(Plan *plan, Unit *unit) {
  LoopOrder *orders = NEW(arenaOf(plan), LoopOrder, resultCount(unit->op));
  if (isCheck(unit)) {
    startKernel(plan, unit, REFUSE_CHECK, orders);
    return;
  }
  mergeDemands(plan, unit);
  unit->deadline = deadlineOf(plan, unit);
  if (placeAttention(plan, unit, orders)) return;
  bool mustStore = (unit->region && leavesRegion(unit)) || unit->storedFor >= 0;
  Refusal refusal = whyNotInline(plan, unit, NULL, true);
  bool joins = (mustStore || refusal) && canJoin(plan, unit, orders);
  if (refusal && !joins) refusal = whyNotInline(plan, unit, NULL, false);
  if (joins) {
    addOutputs(plan, unit, firstConsumer(unit), orders);
    inlineDemands(plan, unit, firstConsumer(unit));
    return;
  }
  // Consumers look through a view even if it is also stored.
  if (!refusal && (!mustStore || unit->isFree)) inlineDemands(plan, unit, NULL);
  if (!refusal && !mustStore) return;
  if (unit->region && unit->region->home && !(refusal && unit->isFree)) {
    if ((refusal = joinHome(plan, unit, orders))) startKernel(plan, unit, refusal, orders);
  } else if (!joinOriginal(plan, unit, orders) && !joinSibling(plan, unit, orders)) {
    startKernel(plan, unit, refusal ? refusal : whyStored(unit), orders);
  }
}

/// Until here the unit has had no structure, so its consumers have asked for it in memory.
static void placeOrdered(Plan *plan, Unit *unit) {
  LoopSet inOrder;
  const Structured *s =
      plan->mode == FUSE_MODE_REFERENCE ? NULL : orderedStructure(plan->analysis, unit->op, &inOrder);
  if (!s) {
    placeAlone(plan, unit);
    return;
  }
  unit->s = s;
  Kernel *kernel = addKernel(plan, unit);
  Demand demand = {.kernel = kernel, .share = 1};
  Output output = {resultAt(unit->op, 0), {0}};
  for (int i = 0; i < s->loopCount; i++) {
    if (exprIs(s->extents[i], 1)) {
      demand.byLoop[i] = exprLoop(i, s->extents[i]);
      continue;
    }
    demand.byLoop[i] = loopOf(kernel, addLoop(kernel, s->extents[i]));
    PUSH(arenaOf(plan), output.loops, kernel->extents.count - 1);
    if (!(inOrder & loopBit(i))) kernel->shared |= demand.byLoop[i]->loops;
  }
  kernel->boundary = REFUSE_ORDERED;
  kernel->isOrdered = kernel->pinned = true;
  demand.enclosing = setOf(output.loops);
  PUSH(arenaOf(plan), kernel->outputs, output);
  inlineAt(plan, unit, demand);
  if (!opIs(unit->op, "fuse.insert")) return;
  demandInMemory(plan, operandAt(unit->op, 0), kernel->number, &(Table){.arena = arenaOf(plan)});
  tableSet(&plan->overwriters, operandAt(unit->op, 0).ptr, kernel);
}

static void planOneKernel(Plan *plan, MlirOperation cause) {
  Arena *arena = arenaOf(plan);
  OpList ops = opsOf(arena, plan->block);
  MlirOperation end = ops.items[ops.count - 1];
  Kernel *kernel = addKernel(plan, NULL);
  kernel->reference = arenaFormat(arena, "%s: the function cannot be divided around it", opName(cause));
  for (int i = ops.count - 2; i >= 0; i--) {
    Unit *unit = COPY(arena, &(Unit){.op = ops.items[i]}, 1);
    tableSet(&plan->units, unit->op.ptr, unit);
    addMember(plan, kernel, unit);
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
               .units = empty,
               .siblings = empty,
               .overwriters = empty,
               .gathered = internerIn(a->pool->arena),
               .regions = regions};
  MlirOperation cause = findInseparable(&plan);
  if (cause.ptr) {
    planOneKernel(&plan, cause);
    return plan;
  }
  UnitList units = findUnits(&plan);
  demandOperandsInMemory(&plan, mlirBlockGetTerminator(block), 0);
  for (int i = units.count - 1; i >= 0; i--) {
    Unit *unit = units.items[i];
    (unit->s ? place : isOrdered(unit->op) ? placeOrdered : placeAlone)(&plan, unit);
  }
  return plan;
}
