#include "pipeline/prepare/sub_bytes.h"

#include "pipeline/prepare/formulas.h"
#include "pipeline/prepare/scalars.h"

#include <string.h>

bool isSubByte(MlirType element) {
  return mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) > 1 &&
         mlirIntegerTypeGetWidth(element) < 8;
}

static MlirValue cast(Builder *b, MlirValue x, MlirType type) {
  return buildValue(b, "builtin.unrealized_conversion_cast", type, VALUES(x));
}

static MlirValue extended(Builder *b, MlirValue byte, MlirType narrow, bool isSigned) {
  int bits = (int)mlirIntegerTypeGetWidth(narrow);
  MlirValue amount = buildInteger(b, typeOf(byte), isSigned ? 8 - bits : (1 << bits) - 1);
  return isSigned ? buildBinary(b, "arith.shrsi", buildBinary(b, "arith.shli", byte, amount), amount)
                  : buildBinary(b, "arith.andi", byte, amount);
}

static bool readsSigns(MlirOperation op) {
  int64_t predicate = integerOf(attributeOf(op, "predicate"));
  return opIs(op, "arith.cmpi") ? predicate >= INT_SLT && predicate <= INT_SGE
                                : strstr(opName(op), "si") || opIs(op, "arith.index_cast");
}

static void widenOp(Builder *b, MlirOperation op) {
  MlirType type = typeOf(resultAt(op, 0)), byte = integerType(b, 8), computed = isSubByte(type) ? byte : type;
  ValueList operands = operandsOf(b->arena, op);
  bool isNarrow = isSubByte(type);
  EACH(operand, operands) {
    if (!isSubByte(typeOf(*operand))) continue;
    isNarrow = true;
    bool isAmount = operand > operands.items && opIs(op, "arith.shrsi");
    *operand = extended(b, cast(b, *operand, byte), typeOf(*operand), readsSigns(op) && !isAmount);
  }
  if (!isNarrow) return;
  bool resizes = opIs(op, "arith.extsi") || opIs(op, "arith.extui") || opIs(op, "arith.trunci") ||
                 opIs(op, "arith.bitcast");
  if (attributeOf(op, "overflowFlags").ptr)
    setAttribute(op, "overflowFlags", parseAttribute(b, "#arith.overflow<none>"));
  MlirValue x = resizes && mlirTypeEqual(typeOf(operands.items[0]), computed)
                    ? operands.items[0]
                    : repeatOp(b, op, (Values)ALL(operands), computed);
  mlirValueReplaceAllUsesOfWith(resultAt(op, 0),
                                isSubByte(type) ? cast(b, extended(b, x, type, false), type) : x);
  mlirOperationDestroy(op);
}

void computeInBytes(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    Builder b = builderBefore(arena, *op);
    if (resultCount(*op) == 1 && operandCount(*op) && (opInDialect(*op, "arith") || opInDialect(*op, "math")))
      widenOp(&b, *op);
  }
}
