#include "pipeline/terms/narrow.h"

#include <string.h>

bool isNarrowFloatType(MlirType type) { return mlirTypeIsAF16(type) || mlirTypeIsABF16(type); }

MlirType heldType(MlirType type) {
  if (!isNarrowFloatType(type) && !mlirTypeIsAIndex(type)) return type;
  return mlirIntegerTypeGet(mlirTypeGetContext(type), mlirTypeIsAIndex(type) ? 64 : 16);
}

static bool isBool(MlirType type) { return mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 1; }

MlirType memoryType(MlirType type) {
  return isBool(type) ? mlirIntegerTypeGet(mlirTypeGetContext(type), 8) : heldType(type);
}

Term widen(Terms *t, Term x, MlirType type) {
  MlirType f32 = mlirF32TypeGet(t->context);
  if (mlirTypeIsAF16(type))
    return termConvert(t, "arith.extf", f32, termConvert(t, "arith.bitcast", type, x));
  if (!mlirTypeIsABF16(type)) return x;
  Term bits = termConvert(t, "arith.extui", mlirIntegerTypeGet(t->context, 32), x);
  return termConvert(t, "arith.bitcast", f32, termWith(t, "arith.shli", bits, 16));
}

Term bitsOfBf16(Term x) {
  Term shifted = termIs(x, "arith.bitcast") && x->hasShortNans ? x->operands[0]->operands[0] : NULL;
  return shifted && termIs(shifted, "arith.extui") && typeBytes(shifted->operands[0]->type) == 2
             ? shifted->operands[0]
             : NULL;
}

static Term bitsOfF16(Term x) {
  return termIs(x, "arith.extf") && termIs(x->operands[0], "arith.bitcast") ? x->operands[0]->operands[0]
                                                                            : NULL;
}

Term narrow(Terms *t, Term x, MlirType type) {
  if (!isNarrowFloatType(type)) return x;
  x = termConvert(t, "arith.truncf", mlirF32TypeGet(t->context), x);
  Term held = mlirTypeIsABF16(type) ? bitsOfBf16(x) : bitsOfF16(x);
  if (held && widen(t, held, type) == x) return held;
  if (mlirTypeIsAF16(type))
    return termConvert(t, "arith.bitcast", heldType(type), termConvert(t, "arith.truncf", type, x));
  // Adding just under half a unit, and one more if the kept part is odd, rounds ties to even.
  Term bits = termConvert(t, "arith.bitcast", mlirIntegerTypeGet(t->context, 32), x);
  Term odd = termWith(t, "arith.andi", termWith(t, "arith.shrui", bits, 16), 1);
  Term rounded = termBinary(t, "arith.addi", termWith(t, "arith.addi", bits, 0x7FFF), odd);
  Term isNan = termOp(t, "arith.cmpf", t->always->type, FLOAT_UNO, 2, (Term[]){x, x});
  // Only a NaN with low bits set could be rounded into something else.
  if (!x->hasShortNans) rounded = termSelect(t, isNan, termInteger(t, bits->type, 0x7FC00000), rounded);
  return termConvert(t, "arith.trunci", heldType(type), termWith(t, "arith.shrui", rounded, 16));
}

/// Follows the first operands of a chain of ops, and the last of a select, which may be absent.
static Term through(Term x, const char *const *names) {
  for (; x && *names; names++) {
    if (termIs(x, "arith.select")) x = x->operands[2];
    x = x->kind == TERM_OP && termIs(x, *names) ? x->operands[0] : NULL;
  }
  return x;
}

Term beforeRounding(Terms *t, Term x) {
  static const char *const F16[] = {"arith.extf", "arith.bitcast", "arith.bitcast", "arith.truncf", NULL};
  static const char *const BF16[] = {"arith.bitcast", "arith.shli",    "arith.extui",
                                     "arith.trunci",  "arith.shrui",   "arith.addi",
                                     "arith.addi",    "arith.bitcast", NULL};
  Term found = x->kind == TERM_OP && x->count == 1 ? through(x, termIs(x, "arith.extf") ? F16 : BF16) : NULL;
  MlirType type = termIs(x, "arith.extf") ? mlirF16TypeGet(t->context) : mlirBF16TypeGet(t->context);
  return found && mlirTypeIsAF32(found->type) && widen(t, narrow(t, found, type), type) == x ? found : x;
}

Term heldConstant(Terms *t, MlirAttribute value) {
  MlirType type = mlirAttributeGetType(value);
  if (mlirTypeIsAIndex(type)) return termInteger(t, heldType(type), integerOf(value));
  if (!isNarrowFloatType(type)) return termConstant(t, value);
  MlirType holder = mlirRankedTensorTypeGet(0, NULL, type, (MlirAttribute){0});
  uint16_t bits;
  memcpy(&bits, mlirDenseElementsAttrGetRawData(mlirDenseElementsAttrSplatGet(holder, value)), sizeof bits);
  return termInteger(t, heldType(type), bits);
}

Term fromMemory(Terms *t, Term loaded, MlirType type) {
  return isBool(type) ? termOp(t, "arith.cmpi", type, INT_NE, 2, (Term[]){loaded, termZero(t, loaded->type)})
                      : loaded;
}

Term toMemory(Terms *t, Term value) { return termConvert(t, "arith.extui", memoryType(value->type), value); }
