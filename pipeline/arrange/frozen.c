// Finds the work that gives the same result in every call.
#include "pipeline/arrange/arrange.h"

#include "dialect/frozen.h"
#include "dialect/marks.h"

#include <math.h>

/// A frozen tensor that is larger than this and than its sources, such as an outer product, is not kept.
static const double MAX_EXPANDED_ELEMENTS = 1 << 20;
/// A smaller literal is taken for part of a formula.
enum { MIN_WEIGHT_ELEMENTS = 1024 };

static void freeze(Arranger *r, MlirValue value) { tableSet(&r->frozen, value.ptr, value.ptr); }
bool isFrozen(const Arranger *r, MlirValue value) { return tableGet(&r->frozen, value.ptr); }

bool noteFrozenArguments(Arranger *r) {
  MlirOperation function = r->function->op;
  for (int i = 0; i < argumentCount(blockOf(function, 0)); i++)
    if (isFrozenArgument(function, i)) freeze(r, argumentAt(blockOf(function, 0), i));
  return r->frozen.count;
}

bool isWeightLiteral(MlirOperation op) {
  if (!opIs(op, "arith.constant") || !isTensor(resultAt(op, 0))) return false;
  MlirAttribute value = attributeOf(op, "value");
  return !(mlirAttributeIsADenseElements(value) && mlirDenseElementsAttrIsSplat(value)) &&
         mlirElementsAttrGetNumElements(value) >= MIN_WEIGHT_ELEMENTS;
}

static bool isFixed(MlirValue value) {
  return !isTensor(value) || mlirShapedTypeHasStaticShape(typeOf(value));
}

/// Whether the op could fail, or read outside a tensor, where the program would not have run it.
static bool needsItsPlace(const Structured *s) {
  bool needs = s->hasAssertions;
  EACH(read, s->reads)
    for (int i = 0; i < read->rank; i++) needs |= read->index[i]->hasOpaque;
  return needs;
}

void noteFrozen(Arranger *r, MlirOperation op) {
  Arena *arena = r->analysis->pool->arena;
  const Structured *s = structuredOf(r->analysis, op);
  bool isScalar = opIs(op, "tensor.empty") || opInDialect(op, "arith") || opInDialect(op, "math");
  if (s ? s->unsupported || attributeOf(op, ATTENTION_ATTRIBUTE).ptr || outermostRegion(op).ptr : !isScalar)
    return;
  ValueList used = valuesUsedBy(arena, op);
  EACH(value, used)
    if (!isFrozen(r, *value)) return;
  for (int i = 0; i < resultCount(op); i++)
    if (!isFixed(resultAt(op, i))) return;
  MlirOperation outermost = ancestorIn(blockOf(r->function->op, 0), op);
  if (outermost.ptr != op.ptr) {
    if (s ? needsItsPlace(s) : operandCount(op) > 0) return;
    mlirOperationMoveBefore(op, outermost);
  }
  for (int i = 0; i < resultCount(op); i++) freeze(r, resultAt(op, i));
}

void keepStored(MlirValue tensor, const char *why) {
  setAttribute(definerOf(tensor), STORED_ATTRIBUTE,
               mlirStringAttrGet(mlirValueGetContext(tensor), stringRef(why)));
}

static void storeFrozen(Arranger *r, MlirValue tensor, Table *seen) {
  MlirOperation op = definerOf(tensor);
  const Structured *s = op.ptr && !tableGet(seen, op.ptr) ? structuredOf(r->analysis, op) : NULL;
  if (!s || attributeOf(op, STORED_ATTRIBUTE).ptr) return;
  tableSet(seen, op.ptr, op.ptr);
  double read = 0;
  EACH(access, s->reads) read += elementsOfTensor(r, access->tensor);
  bool computes =
      (s->reduced || s->cost > 0 || s->reads.count > 1) && !attributeOf(op, DECODER_ATTRIBUTE).ptr;
  if (computes && elementsOfTensor(r, tensor) <= fmax(read, MAX_EXPANDED_ELEMENTS))
    keepStored(tensor, STORED_FROZEN);
  else
    EACH(access, s->reads) storeFrozen(r, access->tensor, seen);
}

void storeFrozenOperands(Arranger *r, MlirOperation op) {
  Arena *arena = r->analysis->pool->arena;
  if (!resultCount(op) || !isUsed(resultAt(op, 0)) || isFrozen(r, resultAt(op, 0))) return;
  ValueList used = valuesUsedBy(arena, op);
  Table seen = {.arena = arena};
  EACH(value, used)
    if (isTensor(*value) && isFrozen(r, *value)) storeFrozen(r, *value, &seen);
}
