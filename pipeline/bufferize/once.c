// fuse-hoist-frozen: marks the kernels whose results follow from frozen inputs and literals alone. The
// runtime runs them once, and keeps their buffers outside the arena.
#include "dialect/frozen.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/linalg/function.h"
#include "pipeline/passes.h"

typedef struct {
  ExprPool *pool;
  Table frozen;  ///< The buffers whose contents never change.
  Table writers; ///< From a buffer to the one op that may write it, or to itself if there are several.
} Hoister;

static bool hasFixedLayout(const Hoister *h, MlirValue buffer) {
  ValueType type = valueType(h->pool, typeOf(buffer));
  return !type.value && exprIsConstant(byteSpan(h->pool, &type)) &&
         exprIsConstant(elementTotal(h->pool, &type.shape));
}

static void noteWriters(Hoister *h, MlirOperation op) {
  if (opIs(op, "fuse.call_out")) return;
  for (int i = opIs(op, "fuse.kernel") ? segmentSize(op, 0) : 0; i < operandCount(op); i++) {
    const void *buffer = operandAt(op, i).ptr;
    tableSet(&h->writers, buffer, tableGet(&h->writers, buffer) ? buffer : op.ptr);
  }
}

/// Without frozen inputs, only what fuse-arrange asked for is kept: a fill, say, is cheaper than its memory.
static bool runsOnce(const Hoister *h, MlirOperation kernel, bool hasFrozenInputs) {
  bool isAsked = false;
  for (int i = 0; i < operandCount(kernel); i++) {
    MlirValue buffer = operandAt(kernel, i);
    bool isSettled = i < segmentSize(kernel, 0) ? tableGet(&h->frozen, buffer.ptr) != NULL
                                                : opIs(definerOf(buffer), "fuse.alloc") &&
                                                      tableGet(&h->writers, buffer.ptr) == kernel.ptr;
    if (!isSettled || !hasFixedLayout(h, buffer)) return false;
  }
  EACH_OP(op, blockOf(kernel, 0)) isAsked |= isMarked(op, STORED_ATTRIBUTE, STORED_FROZEN);
  return isAsked || hasFrozenInputs;
}

static void hoistFunction(Arena *arena, MlirOperation function) {
  Hoister h = {poolFor(arena, function), {.arena = arena}, {.arena = arena}};
  MlirBlock body = blockOf(function, 0);
  MlirAttribute mark = mlirUnitAttrGet(mlirOperationGetContext(function));
  OpList steps = stepsOf(arena, function);
  EACH(step, steps) noteWriters(&h, *step);
  for (int i = 0; i < argumentCount(body); i++)
    if (isFrozenArgument(function, i)) tableSet(&h.frozen, argumentAt(body, i).ptr, function.ptr);
  bool hasFrozenInputs = h.frozen.count;
  EACH_OP(op, body) {
    if (opIs(op, "fuse.literal")) tableSet(&h.frozen, resultAt(op, 0).ptr, op.ptr);
    if (!opIs(op, "fuse.kernel") || !runsOnce(&h, op, hasFrozenInputs)) continue;
    setAttribute(op, ONCE_ATTRIBUTE, mark);
    for (int i = segmentSize(op, 0); i < operandCount(op); i++)
      tableSet(&h.frozen, operandAt(op, i).ptr, op.ptr);
  }
  // What only other such kernels read is a temporary of the first call.
  EACH(step, steps) {
    for (int i = 0; !attributeOf(*step, ONCE_ATTRIBUTE).ptr && i < operandCount(*step); i++) {
      MlirValue buffer = operandAt(*step, i);
      if (tableGet(&h.frozen, buffer.ptr) && opIs(definerOf(buffer), "fuse.alloc"))
        setAttribute(definerOf(buffer), CACHED_ATTRIBUTE, mark);
    }
  }
}

static bool run(Pass *pass) {
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (attributeOf(*function, REQUIREMENTS_ATTRIBUTE).ptr) hoistFunction(pass->arena, *function);
  return true;
}

const PassInfo HOIST_FROZEN_PASS = {
    .name = "fuse-hoist-frozen", .summary = "Mark the kernels that need to run only once", .run = run};
