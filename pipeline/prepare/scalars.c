// Scalar ops that are formulas of simpler ones, and the parts of a generic's body that nothing needs.
#include "pipeline/prepare/scalars.h"

#include "pipeline/lower/scalar.h"
#include "pipeline/passes.h"

#include <math.h>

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

static MlirValue expandIndexOp(Builder *b, MlirOperation op) {
  static const char *const NAMES[][2] = {{"index.add", "arith.addi"},
                                         {"index.sub", "arith.subi"},
                                         {"index.mul", "arith.muli"},
                                         {"index.divs", "arith.divsi"},
                                         {"index.divu", "arith.divui"},
                                         {"index.rems", "arith.remsi"},
                                         {"index.remu", "arith.remui"},
                                         {"index.maxs", "arith.maxsi"},
                                         {"index.maxu", "arith.maxui"},
                                         {"index.mins", "arith.minsi"},
                                         {"index.minu", "arith.minui"},
                                         {"index.ceildivs", "arith.ceildivsi"},
                                         {"index.floordivs", "arith.floordivsi"},
                                         {"index.casts", "arith.index_cast"},
                                         {"index.castu", "arith.index_castui"}};
  MlirType type = typeOf(resultAt(op, 0));
  if (opIs(op, "index.constant")) return buildConstant(b, type, attributeOf(op, "value"));
  ValueList operands = operandsOf(b->arena, op);
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (opIs(op, NAMES[i][0])) return buildValue(b, NAMES[i][1], type, (Values)ALL(operands));
  return (MlirValue){0};
}

static Scalar applyFormula(Builder *b, MlirOperation op, const Scalar *x) {
  if (opIs(op, "math.fpowi") || opIs(op, "math.ipowi"))
    return scalarPower(b, x[0], scalarCast(b, x[1], x[0].type), x[0].type);
  if (opIs(op, "math.isnan")) return scalarNotEqual(b, x[0], x[0]);
  if (opIs(op, "math.isinf")) return scalarIsInfinite(b, x[0]);
  if (opIs(op, "math.clampf")) return scalarMinimum(b, scalarMaximum(b, x[0], x[1]), x[2]);
  if (opIs(op, "math.isfinite")) {
    Scalar magnitude = scalarAbsolute(b, x[0]);
    return scalarLess(b, magnitude, scalarLiteral(b, magnitude.type, INFINITY));
  }
  Scalar quotient = scalarFloorDivide(b, x[0], x[1]);
  if (opIs(op, "arith.floordivsi")) return quotient;
  Scalar isInexact = scalarNotEqual(b, scalarMultiply(b, quotient, x[1]), x[0]);
  return scalarAdd(b, quotient, scalarCast(b, isInexact, quotient.type));
}

static MlirValue expandFormula(Builder *b, MlirOperation op) {
  static const char *const NAMES[] = {"math.fpowi",  "math.ipowi",    "math.isnan",       "math.isinf",
                                      "math.clampf", "math.isfinite", "arith.floordivsi", "arith.ceildivsi"};
  bool isKnown = false;
  for (int i = 0; i < LENGTH(NAMES); i++) isKnown |= opIs(op, NAMES[i]);
  MlirType type = typeOf(resultAt(op, 0));
  Scalar x[3] = {0};
  DType result;
  // Size analysis reads quotients of indices as they are.
  if (!isKnown || mlirTypeIsAIndex(type) || !dtypeOf(type, &result)) return (MlirValue){0};
  for (int i = 0; i < operandCount(op); i++) {
    x[i].value = operandAt(op, i);
    if (!dtypeOf(typeOf(x[i].value), &x[i].type) || x[i].type == FUSE_BOOL) return (MlirValue){0};
    x[i] = scalarCast(b, x[i], computeType(x[i].type));
  }
  return scalarCast(b, applyFormula(b, op, x), result).value;
}

void expandScalarOps(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  EACH(op, ops) {
    if (resultCount(*op) != 1) continue;
    Builder b = builderBefore(arena, *op);
    MlirValue replacement = opInDialect(*op, "index") ? expandIndexOp(&b, *op) : expandFormula(&b, *op);
    if (!replacement.ptr) continue;
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), replacement);
    mlirOperationDestroy(*op);
  }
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
