// Makes ops members and outputs of kernels, and passes on where their producers are needed.
#include "pipeline/fuse/place.h"

#include <math.h>
#include <string.h>

Kernel *addKernel(Plan *plan, FusionNode *root) {
  Kernel *kernel = NEW(arenaOf(plan), Kernel, 1);
  kernel->number = plan->kernels.count + 1;
  kernel->root = root;
  PUSH(arenaOf(plan), plan->kernels, kernel);
  return kernel;
}

void addMember(Plan *plan, Kernel *kernel, FusionNode *node) {
  if (!kernel->members.count || kernel->members.items[kernel->members.count - 1] != node)
    PUSH(arenaOf(plan), kernel->members, node);
  if (!kernel->group.ptr) kernel->group = node->group;
  if (node->region && !node->region->home && !node->isFree) node->region->home = kernel;
}

void needInMemory(Plan *plan, MlirValue value, int number, Table *seen) {
  if (tableGet(seen, value.ptr) || !definerOf(value).ptr) return;
  tableSet(seen, value.ptr, value.ptr);
  FusionNode *producer = producerOf(plan, value);
  if (producer && producer->storedFor < number) producer->storedFor = number;
  if (producer || isTensor(value) || sizeOf(plan->analysis, value)) return;
  ValueList operands = valuesUsedBy(arenaOf(plan), definerOf(value));
  EACH(operand, operands) needInMemory(plan, *operand, number, seen);
}

void needOperandsInMemory(Plan *plan, MlirOperation op, int number) {
  Table seen = {.arena = arenaOf(plan)};
  ValueList operands = valuesUsedBy(arenaOf(plan), op);
  EACH(operand, operands) needInMemory(plan, *operand, number, &seen);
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

void inlineAt(Plan *plan, FusionNode *node, Use use) {
  const Structured *s = node->s;
  Kernel *kernel = use.kernel;
  addMember(plan, kernel, node);
  if (!use.consumer || s->reduced) use.consumer = node;
  use.enclosing = currentLoops(kernel, use.enclosing);
  LoopSet taken = currentLoops(kernel, useLoops(node, &use));
  if (isLongReduction(node) && !kernel->isAttention) {
    use.inReduction = true;
    kernel->hasContraction |= use.inContraction = isContraction(s);
    if (taken != use.enclosing) kernel->shared = use.enclosing = taken;
    kernel->pinned |= taken == kernel->shared;
  }
  EACH_LOOP(loop, s->reduced) {
    int chosen = reducedLoopFor(kernel, s->extents[loop], taken | use.enclosing);
    use.byLoop[loop] = loopOf(kernel, chosen);
    use.enclosing |= currentLoops(kernel, loopBit(chosen));
  }
  EACH(read, s->reads) {
    FusionNode *producer = producerOf(plan, read->tensor);
    if (producer && !producer->s && producer->storedFor < kernel->number)
      producer->storedFor = kernel->number;
    if (!producer || !producer->s) continue;
    Expr index[MAX_RANK];
    for (int i = 0; i < read->rank; i++)
      index[i] = exprRewrite(read->index[i], composeAtom, &(Composition){plan, use.byLoop});
    Use passed = use;
    memset(passed.byLoop, 0, sizeof passed.byLoop);
    loopsAtResult(producer->s, (int)mlirOpResultGetResultNumber(read->tensor), index, passed.byLoop);
    if (read->guarded && !s->reduced) passed.share *= fmin(1, producer->elements / fmax(node->elements, 1));
    PUSH(arenaOf(plan), producer->uses, passed);
  }
}

static void refreshUse(Use *use) {
  for (int loop = 0; loop < MAX_NEST_LOOPS; loop++)
    if (use->byLoop[loop]) use->byLoop[loop] = currentIndex(use->kernel, use->byLoop[loop]);
  use->enclosing = currentLoops(use->kernel, use->enclosing);
}

void mergeUses(Plan *plan, FusionNode *node) {
  for (int round = 0; round < 2; round++)
    EACH(use, node->uses) refreshUse(use);
  Interner known = internerIn(arenaOf(plan));
  int kept = 0;
  EACH(use, node->uses) {
    void **slot = internerSlot(&known, use, offsetof(Use, enclosing));
    Use *first = *slot;
    if (!first) {
      node->uses.items[kept] = *use;
      *slot = &node->uses.items[kept++];
      continue;
    }
    first->enclosing |= use->enclosing;
    first->share = fmax(first->share, use->share);
    first->inReduction |= use->inReduction;
    first->inContraction |= use->inContraction;
  }
  node->uses.count = kept;
}

bool coverResults(const Plan *plan, const FusionNode *node, const Use *use, LoopOrder *orders) {
  ExprPool *pool = plan->analysis->pool;
  for (int i = 0; i < resultCount(node->op); i++) {
    const Access *written = &node->s->operands[node->s->inputCount + i];
    const Shape *shape = shapeOf(plan->analysis, resultAt(node->op, i));
    Expr index[MAX_RANK];
    for (int dim = 0; dim < shape->rank; dim++)
      index[dim] = exprSubstitute(written->index[dim], ~(LoopSet)0, use->byLoop);
    if (!findLinearized(flattenIndex(pool, shape, index), elementTotal(pool, shape), &orders[i]))
      return false;
  }
  return true;
}

bool isCheck(const FusionNode *node) { return attributeOf(node->op, CHECK_ATTRIBUTE).ptr; }

void addOutputs(Plan *plan, FusionNode *node, Kernel *kernel, const LoopOrder *orders) {
  for (int i = 0; i < resultCount(node->op); i++)
    if (isUsed(resultAt(node->op, i)) || isCheck(node))
      PUSH(arenaOf(plan), kernel->outputs, (Output){resultAt(node->op, i), orders[i]});
  if (node->region && !node->region->home) node->region->home = kernel;
  LoopSet loops = currentLoops(kernel, setOf(orders[0]));
  kernel->pinned |= !isSubset(kernel->shared, loops);
  kernel->shared &= loops;
}

Kernel *firstConsumer(const FusionNode *node) {
  Kernel *first = NULL;
  EACH(use, node->uses)
    if (!first || use->kernel->number > first->number) first = use->kernel;
  return first;
}

Use useOver(const Plan *plan, const FusionNode *node, Kernel *kernel, LoopOrder loops) {
  Use use = {.kernel = kernel, .enclosing = setOf(loops), .share = 1};
  Expr extents[MAX_LOOPS], digits[MAX_LOOPS], index[MAX_RANK];
  for (int i = 0; i < loops.count; i++) {
    extents[i] = kernel->extents.items[loops.items[i]];
    digits[i] = loopOf(kernel, loops.items[i]);
  }
  reshapeIndex(loops.count, extents, digits, shapeOf(plan->analysis, resultAt(node->op, 0)), index);
  loopsAtResult(node->s, 0, index, use.byLoop);
  for (int round = 0; round < 2; round++) refreshUse(&use);
  return use;
}

void inlineUses(Plan *plan, FusionNode *node, const Kernel *only) {
  EACH(use, node->uses)
    if (!only || use->kernel == only) inlineAt(plan, node, *use);
}
