// The ops of a block that fusion places, and what each costs.
#include "dialect/marks.h"
#include "pipeline/fuse/plan.h"

#include <math.h>

Unit *producerOf(const Plan *plan, MlirValue tensor) {
  return definerOf(tensor).ptr ? tableGet(&plan->units, definerOf(tensor).ptr) : NULL;
}

static double elementsOf(const Plan *plan, MlirValue tensor) {
  return exprEstimate(elementTotal(plan->analysis->pool, shapeOf(plan->analysis, tensor)));
}

static bool hasOneUse(MlirValue value) {
  MlirOpOperand use = mlirValueGetFirstUse(value);
  return use.ptr && !mlirOpOperandGetNextUse(use).ptr;
}

static void estimateCost(const Plan *plan, Unit *unit) {
  const Structured *s = unit->s;
  double repeats = 1, largest = -1;
  EACH_LOOP(loop, s->reduced) repeats *= exprEstimate(s->extents[loop]);
  unit->elements = elementsOf(plan, resultAt(unit->op, 0));
  unit->isFree = !s->reduced && s->cost == 0;
  unit->inlineCost = s->cost * repeats;
  EACH(read, s->reads) {
    const Unit *producer = producerOf(plan, read->tensor);
    bool isPlain = producer && producer->s && !isContraction(producer->s);
    bool isOwn = isPlain && !isLongReduction(producer) && hasOneUse(read->tensor);
    double elements = elementsOf(plan, read->tensor);
    unit->inlineCost +=
        fmin(repeats, elements / fmax(unit->elements, 1)) * (isOwn ? producer->inlineCost : LOAD_COST);
    if (elements <= largest || (isPlain && !producer->source)) continue;
    largest = elements;
    unit->source = isPlain ? producer->source : read->tensor.ptr;
    unit->reducedSource = isPlain && elements == unit->elements ? producer->reducedSource : 0;
  }
  if (isLongReduction(unit)) unit->reducedSource = s->reduced;
}

static MlirValue wholeOf(const Plan *plan, MlirValue tensor) {
  const Unit *producer = producerOf(plan, tensor);
  return producer && producer->whole.ptr ? producer->whole : tensor;
}

/// Reading a part before it is overwritten costs less than the copy of the whole that would otherwise be
/// made.
int deadlineOf(const Plan *plan, const Unit *unit) {
  int deadline = 0;
  EACH(read, unit->s->reads) {
    const Kernel *overwriter = tableGet(&plan->overwriters, wholeOf(plan, read->tensor).ptr);
    if (overwriter && !unit->whole.ptr && unit->elements <= elementsOf(plan, read->tensor) &&
        overwriter->number > deadline)
      deadline = overwriter->number;
  }
  return deadline;
}

/// Sizes, scalars and constants are copied into the kernels that use them, or passed to them.
static bool isUnit(Analysis *a, MlirOperation op) {
  Expr value;
  bool isEquality, makesTensor = false;
  for (int i = 0; i < resultCount(op); i++) makesTensor |= isTensor(resultAt(op, i));
  if (opIs(op, "cf.assert")) return !readComparison(a, operandAt(op, 0), &value, &isEquality);
  if (opIs(op, "tensor.empty") || opIs(op, "arith.constant")) return false;
  return makesTensor || !resultCount(op);
}

/// Whether the op can stand between kernels: it makes tensors of known sizes, or scalars without effects.
static bool isSeparable(Analysis *a, MlirOperation op) {
  int tensors = 0;
  for (int i = 0; i < resultCount(op); i++)
    tensors += isTensor(resultAt(op, i)) && shapeOf(a, resultAt(op, i));
  if (tensors) return tensors == resultCount(op);
  if (resultCount(op) && mlirTypeIsAShaped(typeOf(resultAt(op, 0)))) return false;
  return opInDialect(op, "arith") || opInDialect(op, "math") || opIs(op, "affine.apply") ||
         opIs(op, "tensor.dim") || opIs(op, "tensor.extract") || opIs(op, "cf.assert") ||
         opIs(op, "fuse.call_out") || layoutsOf(op).ptr;
}

MlirOperation findInseparable(const Plan *plan) {
  MlirOperation end = mlirBlockGetTerminator(plan->block);
  EACH_OP(op, plan->block)
    if (op.ptr != end.ptr && !isSeparable(plan->analysis, op)) return op;
  return (MlirOperation){0};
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
static void findOriginal(const Plan *plan, Unit *unit) {
  MlirValue result = resultAt(unit->op, 0), read = unit->s->reads.items[0].tensor;
  Unit *original = producerOf(plan, read);
  if (!original || !original->s || original->copy || original->region || unit->region ||
      unit->elements <= 1 || hasOneUse(read) || !hasOneUse(result) ||
      !mlirTypeEqual(typeOf(read), typeOf(result)) ||
      mlirOpOperandGetOwner(mlirValueGetFirstUse(result)).ptr != mlirBlockGetTerminator(plan->block).ptr)
    return;
  unit->original = original;
  original->copy = unit;
}

UnitList findUnits(Plan *plan) {
  Arena *arena = plan->analysis->pool->arena;
  MlirOperation end = mlirBlockGetTerminator(plan->block);
  UnitList units = {0};
  EACH_OP(op, plan->block) {
    if (op.ptr == end.ptr || !isUnit(plan->analysis, op)) continue;
    const Structured *s = structuredOf(plan->analysis, op);
    Unit *unit = NEW(arena, Unit, 1);
    *unit = (Unit){.op = op,
                   .s = s && !s->unsupported && plan->mode != FUSE_MODE_REFERENCE ? s : NULL,
                   .storedFor = -1,
                   .region = regionOf(plan, op),
                   .group = attributeOf(op, GROUP_ATTRIBUTE)};
    if (unit->s) estimateCost(plan, unit);
    if (s && unit->isFree && s->reads.count == 1 &&
        elementsOf(plan, s->reads.items[0].tensor) == unit->elements)
      unit->whole = wholeOf(plan, s->reads.items[0].tensor);
    tableSet(&plan->units, op.ptr, unit);
    if (unit->whole.ptr && plan->mode == FUSE_MODE_FUSED) findOriginal(plan, unit);
    if (!unit->original) PUSH(arena, units, unit);
  }
  UnitList ordered = {0};
  EACH(unit, units) {
    PUSH(arena, ordered, *unit);
    if ((*unit)->copy) PUSH(arena, ordered, (*unit)->copy);
  }
  return ordered;
}
