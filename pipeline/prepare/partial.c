#include "pipeline/prepare/partial.h"

#include "pipeline/lower/lowering.h"
#include "pipeline/prepare/bounds.h"
#include "pipeline/prepare/scalars.h"

/// The loops of `position` that can be told from it, given those that are `known`: each step of such a loop
/// is longer than all others together reach.
static LoopSet decidedLoops(const Structured *s, Expr position, LoopSet known) {
  EACH_LOOP(loop, position->loops & ~known) {
    Expr step = NULL, reach = exprScale(position, 0);
    EACH_LOOP(other, position->loops & ~known) {
      Expr stride = exprStride(position, exprLoop(other, s->extents[other]));
      if (!stride || !exprIsConstant(stride)) return 0;
      stride = exprScale(stride, stride->value < 0 ? -1 : 1);
      if (other == loop) step = stride;
      else reach = exprAdd(reach, exprMultiply(stride, exprOffset(s->extents[other], -1)));
    }
    if (step && exprAlwaysNegative(exprSubtract(reach, step))) return loopBit(loop);
  }
  return 0;
}

/// The loops along which two iterations might write the same element.
static LoopSet collidingLoops(const Structured *s, int rank, const Expr *index) {
  LoopSet known = 0, all = 0;
  for (int loop = 0; loop < s->loopCount; loop++) {
    all |= exprLoop(loop, s->extents[loop])->loops;
    for (int dim = 0; dim < rank; dim++) known |= decidedLoops(s, index[dim], known);
  }
  return all & ~known;
}

static MlirValue readOperand(Analysis *a, const Structured *s, Nest *nest, int operand) {
  MlirValue value = operandAt(s->op, operand);
  Expr index[MAX_RANK];
  if (!isTensor(value)) return value;
  if (!isUsed(argumentAt(blockOf(s->op, 0), operand))) return buildZero(&nest->b, elementOf(typeOf(value)));
  operandIndex(s, operand, index);
  return readElement(nest, value, shapeOf(a, value), index);
}

/// Null if an iteration reads what an earlier one wrote, other than to combine with it.
static MlirValue scatter(Function *f, Analysis *a, const Structured *s) {
  MlirBlock body = blockOf(s->op, 0);
  Tensor destination = {.value = operandAt(s->op, s->inputCount)};
  Expr index[MAX_RANK];
  destination.shape = *shapeOf(a, destination.value);
  operandIndex(s, s->inputCount, index);
  for (int dim = 0; dim < destination.shape.rank; dim++)
    if (!isSettled(index[dim], destination.shape.sizes[dim])) return (MlirValue){0};
  LoopSet colliding = collidingLoops(s, destination.shape.rank, index);
  MlirValue element;
  MlirOperation combiner = combinerOf(s, 0, &element);
  if (!dtypeOf(elementOf(typeOf(destination.value)), &destination.dtype) ||
      (colliding && !combiner.ptr && isUsed(argumentAt(body, s->inputCount))))
    return (MlirValue){0};
  bool combines = colliding && combiner.ptr;
  int side = combines && operandAt(combiner, 1).ptr == element.ptr;

  Shape shape = {s->loopCount, {0}};
  for (int loop = 0; loop < s->loopCount; loop++) shape.sizes[loop] = s->extents[loop];
  Nest nest = beginNest(f, shape);
  ValueList arguments = {0};
  for (int i = 0; i < operandCount(s->op); i++)
    PUSH(f->b.arena, arguments,
         combines && i == s->inputCount ? buildZero(&nest.b, typeOf(element)) : readOperand(a, s, &nest, i));
  element = inlineBlock(&nest.b, body, (Values)ALL(arguments)).items[0];
  if (combines) element = operandAt(combiner, side);
  MlirValue result =
      scatterResult(&nest, &destination, index, (Scalar){element, destination.dtype}, (DimSet)colliding, NULL)
          .value;
  if (combines) setAttribute(definerOf(result), "combiner", stringAttribute(&f->b, opName(combiner)));
  return result;
}

bool scatterPartialWrites(Arena *arena, MlirOperation function) {
  OpList steps = stepsOf(arena, function), replaced = {0};
  Analysis a = analysisOf(poolFor(arena, function), function);
  Function f = openFunction(a.pool, function);
  EACH(op, steps) {
    const Structured *s = structuredOf(&a, *op);
    if (!s || !s->isPartial || resultCount(*op) != 1 || s->loopCount > MAX_RANK) continue;
    f.b = builderBefore(arena, *op);
    MlirValue replacement = scatter(&f, &a, s);
    if (!replacement.ptr) continue;
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), replacement);
    PUSH(arena, replaced, *op);
  }
  EACH(op, replaced) mlirOperationDestroy(*op);
  return closeFunction(&f);
}
