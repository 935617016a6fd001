// Builds the kernels of a plan. Ops are cloned, since one op can be a member of several.
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "pipeline/fuse/plan.h"

typedef struct {
  Analysis *analysis;
  Table *stored; ///< From an op's result to that of the kernel that stores it.
  Builder body;
  Table inside; ///< From a value of the function to its counterpart in the body.
  ValueList inputs;
  OriginSet origins;
} Cloner;

static MlirValue storedValue(const Table *stored, MlirValue value) {
  const void *replacement = tableGet(stored, value.ptr);
  return replacement ? (MlirValue){replacement} : value;
}

static void cloneOp(Cloner *c, MlirOperation op);

static MlirValue valueInside(Cloner *c, MlirValue value) {
  if (tableGet(&c->inside, value.ptr)) return (MlirValue){tableGet(&c->inside, value.ptr)};
  MlirOperation op = definerOf(value);
  bool isSize = mlirTypeIsAIndex(typeOf(value)) && !constantOf(value).ptr && sizeOf(c->analysis, value);
  if (opIs(op, "tensor.empty") || (op.ptr && !isTensor(value) && !isSize)) {
    cloneOp(c, op);
  } else {
    PUSH(c->body.arena, c->inputs, storedValue(c->stored, value));
    tableSet(&c->inside, value.ptr,
             mlirBlockAddArgument(c->body.block, typeOf(value), mlirValueGetLocation(value)).ptr);
  }
  return (MlirValue){tableGet(&c->inside, value.ptr)};
}

static void cloneOp(Cloner *c, MlirOperation op) {
  MlirOperation clone = mlirOperationClone(op);
  OpList users = opsWithin(c->body.arena, clone);
  EACH(user, users) {
    for (int i = 0; i < operandCount(*user); i++) {
      MlirValue value = operandAt(*user, i);
      if (!isWithin(scopeOf(value), clone)) mlirOperationSetOperand(*user, i, valueInside(c, value));
    }
  }
  removeMarks(clone);
  setAttribute(clone, UNFUSED_ATTRIBUTE, (MlirAttribute){0});
  insertOp(&c->body, clone);
  for (int i = 0; i < resultCount(op); i++) tableSet(&c->inside, resultAt(op, i).ptr, resultAt(clone, i).ptr);
}

static MlirAttribute loopNumbers(const Builder *b, LoopOrder loops, LoopSet used) {
  int64_t numbers[MAX_LOOPS];
  for (int i = 0; i < loops.count; i++)
    numbers[i] = __builtin_popcountll(used & (loopBit(loops.items[i]) - 1));
  return mlirDenseI64ArrayGet(b->context, loops.count, numbers);
}

/// Writes the loops that outputs use, numbered from 0.
static void describeLoops(const Builder *b, const Kernel *kernel, MlirOperation op) {
  LoopSet used = 0;
  EACH(output, kernel->outputs) used |= currentLoops(kernel, setOf(output->loops));
  ExprList extents = {0};
  LoopOrder shared = {0};
  AttributeList outputs = {0};
  EACH_LOOP(loop, used) PUSH(b->arena, extents, kernel->extents.items[loop]);
  EACH_LOOP(loop, kernel->shared) PUSH(b->arena, shared, loop);
  EACH(output, kernel->outputs)
    PUSH(b->arena, outputs, loopNumbers(b, currentOrder(kernel, b->arena, output->loops), used));
  setAttribute(op, "loops", writeSizes(b->context, extents.count, extents.items));
  setAttribute(op, "shared_loops", loopNumbers(b, shared, used));
  setAttribute(op, "output_loops", arrayAttribute(b, outputs));
}

static void buildKernel(const Plan *plan, Function *f, const Kernel *kernel, Table *stored) {
  Arena *arena = f->b.arena;
  Cloner c = {plan->analysis,   stored, builderInNewBlock(&f->b, 0, NULL),
              {.arena = arena}, {0},    originSetIn(arena)};
  for (int i = kernel->members.count - 1; i >= 0; i--) {
    cloneOp(&c, kernel->members.items[i]->op);
    originSetAdd(&c.origins, locationOf(kernel->members.items[i]->op));
  }
  f->b.origin = c.body.origin = originSetLocation(&c.origins, f->b.context);
  int inputs = c.inputs.count;
  ValueList yielded = {0}, operands = c.inputs;
  TypeList types = {0};
  EACH(output, kernel->outputs) {
    PUSH(arena, yielded, valueInside(&c, output->value));
    PUSH(arena, types, typeOf(output->value));
    PUSH(arena, operands, emptyTensor(f, typeOf(output->value), shapeOf(plan->analysis, output->value)));
  }
  buildOp(&c.body, "fuse.yield", (OpParts){.operands = ALL(yielded)});
  Fields fields = FIELDS(segmentsField(&f->b, 2, (int32_t[]){inputs, types.count}),
                         {"reference", stringAttribute(&f->b, kernel->reference)},
                         {"boundary", stringAttribute(&f->b, refusalText(kernel->boundary))});
  MlirOperation op =
      buildOp(&f->b, "fuse.kernel", (OpParts){ALL(operands), ALL(types), fields, BLOCKS(c.body.block)});
  if (kernel->consumer)
    setAttribute(op, CONSUMER_ATTRIBUTE, mlirLocationGetAttribute(locationOf(kernel->consumer->op)));
  if (!kernel->reference) describeLoops(&f->b, kernel, op);
  for (int i = 0; i < types.count; i++)
    tableSet(stored, kernel->outputs.items[i].value.ptr, resultAt(op, i).ptr);
}

/// Moves a step or a terminator to the end, after the scalars that it reads from tensors of rank 0.
static void moveStep(Arena *arena, MlirOperation step, MlirOperation end, const Table *stored) {
  for (int i = 0; i < operandCount(step); i++) {
    MlirOperation unboxing = definerOf(operandAt(step, i));
    if (opIs(unboxing, "tensor.extract")) moveStep(arena, unboxing, end, stored);
  }
  if (step.ptr != end.ptr) mlirOperationMoveBefore(step, end);
  removeMarks(step);
  setAttribute(step, UNFUSED_ATTRIBUTE, (MlirAttribute){0});
  OpList users = opsWithin(arena, step);
  EACH(user, users)
    for (int i = 0; i < operandCount(*user); i++)
      mlirOperationSetOperand(*user, i, storedValue(stored, operandAt(*user, i)));
}

bool materializeKernels(const Plan *plan) {
  Arena *arena = plan->analysis->pool->arena;
  MlirOperation end = mlirBlockGetTerminator(plan->block);
  OpList originals = opsOf(arena, plan->block);
  Function f = openFunction(plan->analysis->pool, plan->analysis->function);
  Table stored = {.arena = arena}, steps = {.arena = arena};
  f.b = builderBefore(arena, end);
  for (int i = plan->kernels.count - 1; i >= 0; i--) {
    const Kernel *kernel = plan->kernels.items[i];
    if (kernel->step.ptr) {
      moveStep(arena, kernel->step, end, &stored);
      tableSet(&steps, kernel->step.ptr, kernel);
    } else {
      buildKernel(plan, &f, kernel, &stored);
    }
  }
  moveStep(arena, end, end, &stored);
  for (int i = originals.count - 2; i >= 0; i--) {
    MlirOperation op = originals.items[i];
    bool isNeeded = tableGet(&steps, op.ptr) || (!resultCount(op) && !tableGet(&plan->nodes, op.ptr));
    for (int j = 0; j < resultCount(op); j++) isNeeded |= isUsed(resultAt(op, j));
    if (isNeeded) removeMarks(op);
    else mlirOperationDestroy(op);
  }
  return closeFunction(&f);
}
