// Makes ops members and outputs of kernels, and passes on where their producers are needed.
#include "pipeline/fuse/place.h"

#include <math.h>
#include <string.h>

Kernel *addKernel(Plan *plan, Unit *root) {
  Kernel *kernel = NEW(arenaOf(plan), Kernel, 1);
  kernel->number = plan->kernels.count + 1;
  kernel->root = root;
  PUSH(arenaOf(plan), plan->kernels, kernel);
  return kernel;
}

void addMember(Plan *plan, Kernel *kernel, Unit *unit) {
  if (!kernel->members.count || kernel->members.items[kernel->members.count - 1] != unit)
    PUSH(arenaOf(plan), kernel->members, unit);
  if (!kernel->group.ptr) kernel->group = unit->group;
  if (unit->region && !unit->region->home && !unit->isFree) unit->region->home = kernel;
}

void demandInMemory(Plan *plan, MlirValue value, int number, Table *seen) {
  if (tableGet(seen, value.ptr) || !definerOf(value).ptr) return;
  tableSet(seen, value.ptr, value.ptr);
  Unit *producer = producerOf(plan, value);
  if (producer && producer->storedFor < number) producer->storedFor = number;
  if (producer || isTensor(value) || sizeOf(plan->analysis, value)) return;
  ValueList operands = valuesUsedBy(arenaOf(plan), definerOf(value));
  EACH(operand, operands) demandInMemory(plan, *operand, number, seen);
}

void demandOperandsInMemory(Plan *plan, MlirOperation op, int number) {
  Table seen = {.arena = arenaOf(plan)};
  ValueList operands = valuesUsedBy(arenaOf(plan), op);
  EACH(operand, operands) demandInMemory(plan, *operand, number, &seen);
}

typedef struct {
  Plan *plan;
  const Expr *byLoop;
} Composition;

/// An index from data is another one at each position. Taken as equal, those of a chain of gathers would
/// double with each link, and no rule would see it.
static Expr composeAtom(Expr atom, void *data) {
  const Composition *c = data;
  if (atom->kind == EXPR_SYMBOL) return NULL;
  if (atom->kind == EXPR_LOOP) return c->byLoop[atom->value];
  const void *key[1 + MAX_NEST_LOOPS] = {atom->source};
  LoopSet loops = 0;
  EACH_LOOP(loop, atom->loops) {
    loops |= c->byLoop[loop]->loops;
    key[1 + loop] = c->byLoop[loop];
  }
  void **identity = internerSlot(&c->plan->gathered, (const void *)key, sizeof key);
  if (!*identity) *identity = NEW(arenaOf(c->plan), char, 1);
  return exprOpaque(atom->pool, *identity, loops);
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

void inlineAt(Plan *plan, Unit *unit, Demand demand) {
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
    for (int i = 0; i < read->rank; i++)
      index[i] = exprRewrite(read->index[i], composeAtom, &(Composition){plan, demand.byLoop});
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

void mergeDemands(Plan *plan, Unit *unit) {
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

bool coverResults(const Plan *plan, const Unit *unit, const Demand *demand, LoopOrder *orders) {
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

bool isCheck(const Unit *unit) { return attributeOf(unit->op, CHECK_ATTRIBUTE).ptr; }

void addOutputs(Plan *plan, Unit *unit, Kernel *kernel, const LoopOrder *orders) {
  for (int i = 0; i < resultCount(unit->op); i++)
    if (isUsed(resultAt(unit->op, i)) || isCheck(unit))
      PUSH(arenaOf(plan), kernel->outputs, (Output){resultAt(unit->op, i), orders[i]});
  if (unit->region && !unit->region->home) unit->region->home = kernel;
  LoopSet loops = currentLoops(kernel, setOf(orders[0]));
  kernel->pinned |= !isSubset(kernel->shared, loops);
  kernel->shared &= loops;
}

Kernel *firstConsumer(const Unit *unit) {
  Kernel *first = NULL;
  EACH(demand, unit->demands)
    if (!first || demand->kernel->number > first->number) first = demand->kernel;
  return first;
}

Demand demandOver(const Plan *plan, const Unit *unit, Kernel *kernel, LoopOrder loops) {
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

void inlineDemands(Plan *plan, Unit *unit, const Kernel *only) {
  EACH(demand, unit->demands)
    if (!only || demand->kernel == only) inlineAt(plan, unit, *demand);
}
