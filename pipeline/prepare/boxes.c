// StableHLO's lowering computes the body of a reduction on tensors of rank 0.
#include "pipeline/passes.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/scalars.h"

static MlirValue extract(Builder *b, MlirValue box, OpList *pending) {
  if (!isTensor(box)) return box;
  MlirValue value = buildValue(b, "tensor.extract", elementOf(typeOf(box)), VALUES(box));
  PUSH(b->arena, *pending, definerOf(value));
  return value;
}

/// The box's element, by the scalar form of the op that makes it; or null.
static MlirValue contentsOf(Builder *b, MlirValue box, OpList *pending) {
  MlirOperation op = definerOf(box);
  MlirAttribute constant = constantOf(box);
  MlirType element = elementOf(typeOf(box));
  if (opIs(op, "tensor.from_elements") || opIs(op, "tensor.splat") || opIs(op, "tensor.insert"))
    return operandAt(op, 0);
  if (constant.ptr && mlirAttributeIsADenseElements(constant) && !mlirTypeIsAComplex(element))
    return buildConstant(b, element, mlirDenseElementsAttrGetSplatValue(constant));
  bool isLinalg = op.ptr && opInDialect(op, "linalg") && regionCount(op);
  if (!op.ptr || constant.ptr || !(isLinalg || opInDialect(op, "arith") || opInDialect(op, "math")))
    return (MlirValue){0};
  ValueList operands = operandsOf(b->arena, op);
  EACH(operand, operands)
    if (isTensor(*operand) && mlirShapedTypeGetRank(typeOf(*operand))) return (MlirValue){0};
  EACH(operand, operands) *operand = extract(b, *operand, pending);
  if (!isLinalg)
    return resultCount(op) == 1 ? repeatOp(b, op, (Values)ALL(operands), element) : (MlirValue){0};
  MlirOperation copy = mlirOperationClone(op);
  MlirValue value =
      inlineBlock(b, blockOf(copy, 0), (Values)ALL(operands)).items[mlirOpResultGetResultNumber(box)];
  mlirOperationDestroy(copy);
  return value;
}

static bool isInBody(MlirOperation op) {
  while ((op = mlirOperationGetParentOperation(op)).ptr)
    if (opInDialect(op, "linalg")) return true;
  return false;
}

void unboxScalars(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function), pending = {0};
  EACH(op, ops)
    if (opIs(*op, "tensor.extract") && operandCount(*op) == 1) PUSH(arena, pending, *op);
  Table known = {.arena = arena};
  bool hasChanged = false;
  while (pending.count) {
    MlirOperation op = pending.items[--pending.count];
    MlirValue box = operandAt(op, 0), value = {tableGet(&known, box.ptr)};
    if (!definerOf(box).ptr || !isInBody(definerOf(box))) continue;
    Builder b = builderBefore(arena, definerOf(box));
    if (!value.ptr) value = contentsOf(&b, box, &pending);
    if (!value.ptr) continue;
    tableSet(&known, box.ptr, value.ptr);
    mlirValueReplaceAllUsesOfWith(resultAt(op, 0), value);
    // What was taken for another box's contents may be the extraction that has just been replaced.
    known =
        definerOf(value).ptr && opIs(definerOf(value), "tensor.extract") ? (Table){.arena = arena} : known;
    hasChanged = true;
  }
  if (hasChanged) eraseDeadOps(arena, function);
}
