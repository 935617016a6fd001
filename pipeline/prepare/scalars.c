// Moves scalar ops, and drops the parts of a generic's body that nothing needs.
#include "pipeline/prepare/scalars.h"

#include "pipeline/passes.h"

MlirValue repeatOp(Builder *b, MlirOperation op, Values operands, MlirType type) {
  MlirOperation copy = mlirOperationClone(op);
  mlirOperationSetOperands(copy, operands.count, operands.items);
  mlirValueSetType(resultAt(copy, 0), type);
  insertOp(b, copy);
  return resultAt(copy, 0);
}

ValueList inlineBlock(Builder *b, MlirBlock block, Values arguments) {
  MlirOperation end = mlirBlockGetTerminator(block);
  for (int i = 0; i < arguments.count; i++)
    mlirValueReplaceAllUsesOfWith(argumentAt(block, i), arguments.items[i]);
  EACH_OP(op, block) {
    if (op.ptr == end.ptr) break;
    mlirOperationRemoveFromParent(op);
    insertOp(b, op);
  }
  ValueList yielded = operandsOf(b->arena, end);
  mlirOperationSetOperands(end, 0, NULL);
  return yielded;
}

/// Marks the values of the body that `value` is computed from.
static void markSources(Arena *arena, Table *needed, MlirBlock body, MlirValue value) {
  ValueList pending = {0};
  PUSH(arena, pending, value);
  while (pending.count) {
    value = pending.items[--pending.count];
    if (tableGet(needed, value.ptr)) continue;
    tableSet(needed, value.ptr, value.ptr);
    MlirOperation op = definerOf(value);
    ValueList sources =
        op.ptr && mlirOperationGetBlock(op).ptr == body.ptr ? valuesUsedBy(arena, op) : (ValueList){0};
    EACH(source, sources) PUSH(arena, pending, *source);
  }
}

/// A result is kept if it is used, if a kept one or an assertion reads its accumulator, or if the results'
/// indexing maps differ, since each may then give a loop its extent.
static bool *keptResults(Arena *arena, MlirOperation op) {
  MlirBlock body = blockOf(op, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  MlirAttribute maps = attributeOf(op, "indexing_maps");
  int inputs = operandCount(op) - resultCount(op);
  bool *kept = NEW(arena, bool, resultCount(op));
  Table needed = {.arena = arena};
  EACH_OP(inner, body) {
    ValueList used = inner.ptr != yield.ptr && (!resultCount(inner) || regionCount(inner))
                         ? valuesUsedBy(arena, inner)
                         : (ValueList){0};
    EACH(value, used) markSources(arena, &needed, body, *value);
  }
  bool mapsDiffer = false;
  for (int i = 1; i < resultCount(op); i++)
    mapsDiffer |= elementAt(maps, inputs + i).ptr != elementAt(maps, inputs).ptr;
  for (bool grew = true; grew;) {
    grew = false;
    for (int i = 0; i < resultCount(op); i++) {
      if (kept[i] ||
          !(mapsDiffer || isUsed(resultAt(op, i)) || tableGet(&needed, argumentAt(body, inputs + i).ptr)))
        continue;
      kept[i] = grew = true;
      markSources(arena, &needed, body, operandAt(yield, i));
    }
  }
  return kept;
}

static void dropResults(Arena *arena, MlirOperation op) {
  const bool *kept = keptResults(arena, op);
  MlirBlock body = blockOf(op, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  int inputs = operandCount(op) - resultCount(op);
  ValueList operands = {0}, yielded = {0};
  TypeList types = {0};
  AttributeList maps = {0};
  for (int i = 0; i < operandCount(op); i++) {
    if (i >= inputs && !kept[i - inputs]) continue;
    PUSH(arena, operands, operandAt(op, i));
    PUSH(arena, maps, elementAt(attributeOf(op, "indexing_maps"), i));
    if (i >= inputs) PUSH(arena, yielded, operandAt(yield, i - inputs));
    if (i >= inputs) PUSH(arena, types, typeOf(operandAt(op, i)));
  }
  if (!types.count || types.count == resultCount(op)) return;
  mlirOperationSetOperands(yield, yielded.count, yielded.items);
  eraseDeadOps(arena, op);
  for (int i = resultCount(op) - 1; i >= 0; i--)
    if (!kept[i]) mlirBlockEraseArgument(body, (unsigned)(inputs + i));
  mlirBlockDetach(body);
  Builder b = builderBefore(arena, op);
  Fields fields = FIELDS({"indexing_maps", arrayAttribute(&b, maps)},
                         {"iterator_types", attributeOf(op, "iterator_types")},
                         segmentsField(&b, 2, (int32_t[]){inputs, types.count}));
  MlirOperation narrower =
      buildOp(&b, "linalg.generic", (OpParts){ALL(operands), ALL(types), fields, BLOCKS(body)});
  for (int i = 0, next = 0; i < resultCount(op); i++)
    if (kept[i]) mlirValueReplaceAllUsesOfWith(resultAt(op, i), resultAt(narrower, next++));
  mlirOperationDestroy(op);
}

/// Only then is it known that erasing the ops which read a dropped accumulator changes nothing else.
static bool hasPlainBody(MlirOperation op) {
  EACH_OP(inner, blockOf(op, 0))
    if (!opInDialect(inner, "arith") && !opInDialect(inner, "math") && !opInDialect(inner, "linalg") &&
        !opIs(inner, "tensor.extract") && !opIs(inner, "scf.if") && !opIs(inner, "cf.assert"))
      return false;
  return true;
}

void dropUnusedResults(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation op = ops.items[i];
    if (opIs(op, "linalg.generic") && resultCount(op) > 1 && hasPlainBody(op)) dropResults(arena, op);
  }
}
