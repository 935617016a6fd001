#include "pipeline/bufferize/reuse.h"

#include <string.h>

static int numberOf(MlirValue result) { return (int)mlirOpResultGetResultNumber(result); }

/// The argument of a kernel's body that it scatters into, or null.
static MlirValue scatterTarget(MlirValue result) {
  MlirOperation scatter = definerOf(operandAt(terminatorOf(definerOf(result), 0), numberOf(result)));
  bool isArgument = opIs(scatter, "fuse.insert") && !definerOf(operandAt(scatter, 0)).ptr;
  return isArgument ? operandAt(scatter, 0) : (MlirValue){0};
}

static MlirValue findTie(Table *known, MlirValue result) {
  MlirOperation step = definerOf(result);
  if (opIs(step, "fuse.kernel") && scatterTarget(result).ptr)
    return operandAt(step, (int)mlirBlockArgumentGetArgNumber(scatterTarget(result)));
  if (opIs(step, "scf.while")) return operandAt(step, numberOf(result));
  for (int region = 0; opIs(step, "scf.if") && region < 2; region++) {
    MlirValue value = operandAt(terminatorOf(step, region), numberOf(result));
    while (value.ptr && scopeOf(value).ptr == step.ptr) value = tiedOperand(known, value);
    if (value.ptr) return value;
  }
  return (MlirValue){0};
}

MlirValue tiedOperand(Table *known, MlirValue result) {
  MlirValue tied = {tableGet(known, result.ptr)};
  if (!tied.ptr && definerOf(result).ptr) {
    tied = findTie(known, result);
    tableSet(known, result.ptr, tied.ptr ? tied.ptr : result.ptr);
  }
  return tied.ptr == result.ptr ? (MlirValue){0} : tied;
}

static int usesWithin(MlirValue value, MlirOperation op) {
  int count = 0;
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    count += isWithin(mlirOpOperandGetOwner(use), op);
  return count;
}

// Within a branch, the steps of each block see to the other uses.
bool onlyUpdates(MlirValue result, MlirValue tensor) {
  MlirOperation step = definerOf(result);
  if (opIs(step, "scf.if")) return true;
  return usesWithin(tensor, step) == 1 &&
         (!opIs(step, "fuse.kernel") || usesWithin(scatterTarget(result), step) == 1);
}

static bool readsOwnElement(Analysis *a, const Structured *s, const Access *read) {
  const Shape *shape = shapeOf(a, read->tensor);
  for (int result = 0; result < resultCount(s->op); result++) {
    const Access *written = &s->operands[s->inputCount + result];
    const Shape *made = shapeOf(a, written->tensor);
    size_t bytes = (size_t)read->rank * sizeof(Expr);
    if (read->rank != written->rank || memcmp(read->index, written->index, bytes) != 0 ||
        memcmp(shape->sizes, made->sizes, bytes) != 0)
      return false;
  }
  return true;
}

// Such a kernel has one loop body, whose loads all come before its stores.
bool canOverwrite(Analysis *a, MlirValue result, MlirValue tensor) {
  MlirOperation kernel = definerOf(result), yield = terminatorOf(kernel, 0);
  MlirAttribute loops = attributeOf(kernel, "output_loops");
  if (attributeOf(kernel, "reference").ptr) return false;
  for (int i = 1; i < elementCount(loops); i++)
    if (elementAt(loops, i).ptr != elementAt(loops, 0).ptr) return false;
  Table derived = {.arena = a->pool->arena};
  for (int i = 0; i < segmentSize(kernel, 0); i++)
    if (operandAt(kernel, i).ptr == tensor.ptr)
      tableSet(&derived, argumentAt(blockOf(kernel, 0), i).ptr, tensor.ptr);
  EACH_OP(op, blockOf(kernel, 0)) {
    if (op.ptr == yield.ptr || !isTensor(resultAt(op, 0)) || opIs(op, "tensor.empty")) continue;
    const Structured *s = structuredOf(a, op);
    if (!s || s->unsupported || !isShortReduction(s)) return false;
    EACH(read, s->reads) {
      if (!tableGet(&derived, read->tensor.ptr)) continue;
      if (!readsOwnElement(a, s, read)) return false;
      for (int i = 0; i < resultCount(op); i++) tableSet(&derived, resultAt(op, i).ptr, tensor.ptr);
    }
  }
  return true;
}
