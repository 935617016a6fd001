// The walk from consumers to producers that places each op.
#include "pipeline/fuse/plan.h"

#include "pipeline/linalg/ordered.h"

#include <math.h>
#include <string.h>

static Arena *arenaOf(const Plan *plan) { return plan->analysis->pool->arena; }

static Kernel *addKernel(Plan *plan, Unit *root) {
  Kernel *kernel = NEW(arenaOf(plan), Kernel, 1);
  kernel->number = plan->kernels.count + 1;
  kernel->root = root;
  PUSH(arenaOf(plan), plan->kernels, kernel);
  return kernel;
}

static void addMember(Plan *plan, Kernel *kernel, Unit *unit) {
  if (!kernel->members.count || kernel->members.items[kernel->members.count - 1] != unit)
    PUSH(arenaOf(plan), kernel->members, unit);
  if (!kernel->group.ptr) kernel->group = unit->group;
  if (unit->region && !unit->region->home && !unit->isFree) unit->region->home = kernel;
}

/// Notes that step `number` reads the tensors behind `value` from memory.
static void demandInMemory(Plan *plan, MlirValue value, int number, Table *seen) {
  if (tableGet(seen, value.ptr) || !definerOf(value).ptr) return;
  tableSet(seen, value.ptr, value.ptr);
  Unit *producer = producerOf(plan, value);
  if (producer && producer->storedFor < number) producer->storedFor = number;
  if (producer || isTensor(value) || sizeOf(plan->analysis, value)) return;
  ValueList operands = valuesUsedBy(arenaOf(plan), definerOf(value));
  EACH(operand, operands) demandInMemory(plan, *operand, number, seen);
}

static void demandOperandsInMemory(Plan *plan, MlirOperation op, int number) {
  Table seen = {.arena = arenaOf(plan)};
  ValueList operands = valuesUsedBy(arenaOf(plan), op);
  EACH(operand, operands) demandInMemory(plan, *operand, number, &seen);
}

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

static Expr composeAtom(Expr atom, void *data) {
  const Expr *byLoop = data;
  if (atom->kind == EXPR_SYMBOL) return NULL;
  if (atom->kind == EXPR_LOOP) return byLoop[atom->value];
  LoopSet loops = 0;
  EACH_LOOP(loop, atom->loops) loops |= byLoop[loop]->loops;
  return exprOpaque(atom->pool, atom->source, loops);
}

/// A loop of the kernel for a reduction. Stages of a row that have the same extent use the same loop,
/// so that what they have in common is recognized.
static int reducedLoopFor(Kernel *kernel, Expr extent, LoopSet taken) {
  for (int loop = 0; loop < kernel->extents.count; loop++) {
    LoopSet parts = currentLoops(kernel, loopBit(loop));
    if (kernel->extents.items[loop] == extent && !(parts & (taken | kernel->shared))) return loop;
  }
  return addLoop(kernel, extent);
}

/// Makes the unit a member of the demand's kernel, and passes the demand on to its producers.
static void inlineAt(Plan *plan, Unit *unit, Demand demand) {
  const Structured *s = unit->s;
  Kernel *kernel = demand.kernel;
  addMember(plan, kernel, unit);
  if (!demand.consumer || s->reduced) demand.consumer = unit;
  demand.enclosing = currentLoops(kernel, demand.enclosing);
  LoopSet taken = currentLoops(kernel, demandLoops(unit, &demand));
  if (isLongReduction(unit) && !kernel->isAttention) {
    demand.inReduction = true;
    kernel->hasContraction |= demand.inContraction = isContraction(s);
    if (taken != demand.enclosing) kernel->shared = demand.enclosing = taken;
    kernel->pinned |= taken == kernel->shared;
  }
  EACH_LOOP(loop, s->reduced) {
    int chosen = reducedLoopFor(kernel, s->extents[loop], taken | demand.enclosing);
    demand.byLoop[loop] = loopOf(kernel, chosen);
    demand.enclosing |= currentLoops(kernel, loopBit(chosen));
  }
  EACH(read, s->reads) {
    Unit *producer = producerOf(plan, read->tensor);
    if (producer && !producer->s && producer->storedFor < kernel->number)
      producer->storedFor = kernel->number;
    if (!producer || !producer->s) continue;
    Expr index[MAX_RANK];
    for (int i = 0; i < read->rank; i++) index[i] = exprRewrite(read->index[i], composeAtom, demand.byLoop);
    Demand passed = demand;
    memset(passed.byLoop, 0, sizeof passed.byLoop);
    loopsAtResult(producer->s, (int)mlirOpResultGetResultNumber(read->tensor), index, passed.byLoop);
    if (read->guarded && !s->reduced) passed.share *= fmin(1, producer->elements / fmax(unit->elements, 1));
    PUSH(arenaOf(plan), producer->demands, passed);
  }
}

static void refreshDemand(Demand *demand) {
  for (int loop = 0; loop < MAX_NEST_LOOPS; loop++)
    if (demand->byLoop[loop]) demand->byLoop[loop] = currentIndex(demand->kernel, demand->byLoop[loop]);
  demand->enclosing = currentLoops(demand->kernel, demand->enclosing);
}

/// Brings the demands up to date with the kernels' loops, and merges those for the same elements.
static void mergeDemands(Plan *plan, Unit *unit) {
  for (int round = 0; round < 2; round++)
    EACH(demand, unit->demands) refreshDemand(demand);
  Interner known = internerIn(arenaOf(plan));
  int kept = 0;
  EACH(demand, unit->demands) {
    void **slot = internerSlot(&known, demand, offsetof(Demand, enclosing));
    Demand *first = *slot;
    if (!first) {
      unit->demands.items[kept] = *demand;
      *slot = &unit->demands.items[kept++];
      continue;
    }
    first->enclosing |= demand->enclosing;
    first->share = fmax(first->share, demand->share);
    first->inReduction |= demand->inReduction;
    first->inContraction |= demand->inContraction;
  }
  unit->demands.count = kept;
}

/// The loops over each result, if the demand covers every element once.
static bool coverResults(const Plan *plan, const Unit *unit, const Demand *demand, LoopOrder *orders) {
  ExprPool *pool = plan->analysis->pool;
  for (int i = 0; i < resultCount(unit->op); i++) {
    const Access *written = &unit->s->operands[unit->s->inputCount + i];
    const Shape *shape = shapeOf(plan->analysis, resultAt(unit->op, i));
    Expr index[MAX_RANK];
    for (int dim = 0; dim < shape->rank; dim++)
      index[dim] = exprSubstitute(written->index[dim], ~(LoopSet)0, demand->byLoop);
    if (!findDigits(flattenIndex(pool, shape, index), elementTotal(pool, shape), &orders[i])) return false;
  }
  return true;
}

static bool isCheck(const Unit *unit) { return attributeOf(unit->op, CHECK_ATTRIBUTE).ptr; }

static void addOutputs(Plan *plan, Unit *unit, Kernel *kernel, const LoopOrder *orders) {
  for (int i = 0; i < resultCount(unit->op); i++)
    if (isUsed(resultAt(unit->op, i)) || isCheck(unit))
      PUSH(arenaOf(plan), kernel->outputs, (Output){resultAt(unit->op, i), orders[i]});
  if (unit->region && !unit->region->home) unit->region->home = kernel;
  LoopSet loops = currentLoops(kernel, setOf(orders[0]));
  kernel->pinned |= !isSubset(kernel->shared, loops);
  kernel->shared &= loops;
}

/// The kernel that runs first among those with a demand.
static Kernel *firstConsumer(const Unit *unit) {
  Kernel *first = NULL;
  EACH(demand, unit->demands)
    if (!first || demand->kernel->number > first->number) first = demand->kernel;
  return first;
}

/// Whether the first kernel that needs the unit can also store it for the later ones.
static bool canJoin(const Plan *plan, const Unit *unit, LoopOrder *orders) {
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

/// The demand for all of a unit's elements, in the row-major order of `loops`.
static Demand demandOver(const Plan *plan, const Unit *unit, Kernel *kernel, LoopOrder loops) {
  Demand demand = {.kernel = kernel, .enclosing = setOf(loops), .share = 1};
  Expr extents[MAX_LOOPS], digits[MAX_LOOPS], index[MAX_RANK];
  for (int i = 0; i < loops.count; i++) {
    extents[i] = kernel->extents.items[loops.items[i]];
    digits[i] = loopOf(kernel, loops.items[i]);
  }
  reshapeIndex(loops.count, extents, digits, shapeOf(plan->analysis, resultAt(unit->op, 0)), index);
  loopsAtResult(unit->s, 0, index, demand.byLoop);
  for (int round = 0; round < 2; round++) refreshDemand(&demand);
  return demand;
}

/// Joins a kernel that reads the same tensor in the same way, and runs before all that need the unit.
static bool joinSibling(Plan *plan, Unit *unit, LoopOrder *orders) {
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

/// Makes a copy an output of the kernel that its original would be an output of.
static bool joinOriginal(Plan *plan, Unit *unit, LoopOrder *orders) {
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

static void inlineDemands(Plan *plan, Unit *unit, const Kernel *only) {
  EACH(demand, unit->demands)
    if (!only || demand->kernel == only) inlineAt(plan, unit, *demand);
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

/// Makes the unit one more result of its region's kernel, though nothing there needs all of it.
static Refusal joinHome(Plan *plan, Unit *unit, LoopOrder *orders) {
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
