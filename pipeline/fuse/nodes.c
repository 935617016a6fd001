// The ops of a block that fusion places, and what each costs.
#include "dialect/marks.h"
#include "pipeline/fuse/plan.h"

#include <math.h>

FusionNode *producerOf(const Plan *plan, MlirValue tensor) {
  return definerOf(tensor).ptr ? tableGet(&plan->nodes, definerOf(tensor).ptr) : NULL;
}

static double elementsOf(const Plan *plan, MlirValue tensor) {
  return exprEstimate(elementTotal(plan->analysis->pool, shapeOf(plan->analysis, tensor)));
}

static bool hasOneUse(MlirValue value) {
  MlirOpOperand operand = mlirValueGetFirstUse(value);
  return operand.ptr && !mlirOpOperandGetNextUse(operand).ptr;
}

static bool isPosition(const Plan *plan, const Structured *s) {
  bool isAll = !s->reduced && mlirTypeEqual(elementOf(typeOf(resultAt(s->op, 0))),
                                            mlirIntegerTypeGet(mlirOperationGetContext(s->op), 64));
  EACH(read, s->reads) {
    const FusionNode *producer = isTensor(read->tensor) ? producerOf(plan, read->tensor) : NULL;
    isAll &= !isTensor(read->tensor) || (producer && producer->isPosition);
  }
  EACH_OP(op, blockOf(s->op, 0))
    isAll &= !resultCount(op) || mlirTypeIsAIndex(typeOf(resultAt(op, 0))) || opIs(op, "arith.constant") ||
             opIs(op, "arith.index_cast") || opIs(op, "arith.addi") || opIs(op, "arith.subi") ||
             opIs(op, "arith.muli");
  return isAll;
}

static void estimateCost(const Plan *plan, FusionNode *node) {
  const Structured *s = node->s;
  double repeats = 1, largest = -1;
  EACH_LOOP(loop, s->reduced) repeats *= exprEstimate(s->extents[loop]);
  node->elements = elementsOf(plan, resultAt(node->op, 0));
  node->isFree = !s->reduced && s->cost == 0;
  node->isPosition = isPosition(plan, s);
  node->inlineCost = s->cost * repeats;
  EACH(read, s->reads) {
    const FusionNode *producer = producerOf(plan, read->tensor);
    bool isPlain = producer && producer->s && !isContraction(producer->s);
    bool isOwn = isPlain && !isLongReduction(producer) && hasOneUse(read->tensor);
    double elements = elementsOf(plan, read->tensor);
    node->inlineCost +=
        fmin(repeats, elements / fmax(node->elements, 1)) * (isOwn ? producer->inlineCost : LOAD_COST);
    if (elements <= largest || (isPlain && !producer->source)) continue;
    largest = elements;
    node->source = isPlain ? producer->source : read->tensor.ptr;
    node->reducedSource = isPlain && elements == node->elements ? producer->reducedSource : 0;
  }
  if (isLongReduction(node)) node->reducedSource = s->reduced;
}

static MlirValue wholeOf(const Plan *plan, MlirValue tensor) {
  const FusionNode *producer = producerOf(plan, tensor);
  return producer && producer->whole.ptr ? producer->whole : tensor;
}

/// Reading a part before it is overwritten costs less than the copy of the whole that would otherwise be
/// made.
int deadlineOf(const Plan *plan, const FusionNode *node) {
  int deadline = 0;
  EACH(read, node->s->reads) {
    const Kernel *overwriter = tableGet(&plan->overwriters, wholeOf(plan, read->tensor).ptr);
    if (overwriter && !node->whole.ptr && node->elements <= elementsOf(plan, read->tensor) &&
        overwriter->number > deadline)
      deadline = overwriter->number;
  }
  return deadline;
}

/// Sizes, scalars and constants are copied into the kernels that use them, or passed to them.
static bool isNode(Analysis *a, MlirOperation op) {
  Expr value;
  bool isEquality, makesTensor = false;
  for (int i = 0; i < resultCount(op); i++) makesTensor |= isTensor(resultAt(op, i));
  if (opIs(op, "cf.assert")) return !readComparison(a, operandAt(op, 0), &value, &isEquality);
  if (opIs(op, "tensor.empty") || opIs(op, "arith.constant")) return false;
  return makesTensor || !resultCount(op);
}

static Region *regionOf(const Plan *plan, MlirOperation op) {
  MlirAttribute tag = outermostRegion(op);
  if (!tag.ptr || plan->mode != FUSE_MODE_FUSED) return NULL;
  Region *region = tableGet(plan->regions, tag.ptr);
  if (!region) tableSet(plan->regions, tag.ptr, region = NEW(plan->regions->arena, Region, 1));
  region->home = NULL;
  return region;
}

/// Writing to an input ends in such a copy. Placed beside its original, it can share that op's kernel.
static void findOriginal(const Plan *plan, FusionNode *node) {
  MlirValue result = resultAt(node->op, 0), read = node->s->reads.items[0].tensor;
  FusionNode *original = producerOf(plan, read);
  if (!original || !original->s || original->copy || original->region || node->region ||
      node->elements <= 1 || hasOneUse(read) || !hasOneUse(result) ||
      !mlirTypeEqual(typeOf(read), typeOf(result)) ||
      mlirOpOperandGetOwner(mlirValueGetFirstUse(result)).ptr != mlirBlockGetTerminator(plan->block).ptr)
    return;
  node->original = original;
  original->copy = node;
}

NodeList findNodes(Plan *plan) {
  Arena *arena = plan->analysis->pool->arena;
  MlirOperation end = mlirBlockGetTerminator(plan->block);
  NodeList nodes = {0};
  EACH_OP(op, plan->block) {
    if (op.ptr == end.ptr || !isNode(plan->analysis, op)) continue;
    const Structured *s = structuredOf(plan->analysis, op);
    FusionNode *node = NEW(arena, FusionNode, 1);
    *node = (FusionNode){.op = op,
                         .s = s && !s->unsupported && plan->mode != FUSE_MODE_REFERENCE ? s : NULL,
                         .storedFor = -1,
                         .region = regionOf(plan, op),
                         .group = attributeOf(op, GROUP_ATTRIBUTE)};
    if (node->s) estimateCost(plan, node);
    if (s && node->isFree && s->reads.count == 1 &&
        elementsOf(plan, s->reads.items[0].tensor) == node->elements)
      node->whole = wholeOf(plan, s->reads.items[0].tensor);
    tableSet(&plan->nodes, op.ptr, node);
    if (node->whole.ptr && plan->mode == FUSE_MODE_FUSED) findOriginal(plan, node);
    if (!node->original) PUSH(arena, nodes, node);
  }
  NodeList ordered = {0};
  EACH(node, nodes) {
    PUSH(arena, ordered, *node);
    if ((*node)->copy) PUSH(arena, ordered, (*node)->copy);
  }
  return ordered;
}
