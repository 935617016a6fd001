// Emits the machine's dot instructions. Terms hold the factors of a lane in one i32.
#include "pipeline/emit/emit.h"
#include "pipeline/linalg/scalar_ops.h"

static MlirValue asLanesOf(Builder *b, MlirValue x, MlirType element) {
  MlirType type = vectorType(widthOf(x) * typeBytes(typeOf(x)) / typeBytes(element), element);
  return mlirTypeEqual(type, typeOf(x)) ? x : buildValue(b, "llvm.bitcast", type, VALUES(x));
}

/// LLVM would otherwise reorder the additions of integers, into a tree whose products overflow the registers.
static MlirValue pinned(Builder *b, MlirValue total) {
  return buildValueWith(b, "llvm.inline_asm", typeOf(total), VALUES(total),
                        FIELDS({"asm_string", stringAttribute(b, "")},
                               {"constraints", stringAttribute(b, "=v,0")},
                               {"has_side_effects", mlirUnitAttrGet(b->context)}));
}

static MlirValue inRegister(Emitter *e, Builder *b, const DotInstruction *dot, const MlirValue *x) {
  MlirValue left = asLanesOf(b, x[0], dtypeStorage(b->context, dot->left));
  MlirValue right = asLanesOf(b, x[1], dtypeStorage(b->context, dot->right));
  MlirValue total = asLanesOf(b, x[2], dtypeStorage(b->context, dot->sum));
  total =
      dot->accumulates
          ? callExternal(b, e->externals, dot->intrinsic, typeOf(total), VALUES(total, left, right))
          : buildBinary(b, "arith.addi", total,
                        callExternal(b, e->externals, dot->intrinsic, typeOf(total), VALUES(left, right)));
  return asLanesOf(b, dot->accumulates ? total : pinned(b, total), elementOf(typeOf(x[2])));
}

MlirValue addDot(Emitter *e, Builder *b, Term dot, MlirValue left, MlirValue right, MlirValue total) {
  if (!mlirTypeIsAVector(typeOf(total)))
    return firstLane(
        b, addDot(e, b, dot, splat(b, left, e->lanes), splat(b, right, e->lanes), splat(b, total, e->lanes)));
  ValueList parts = {0};
  for (int first = 0; first < widthOf(total); first += e->lanes) {
    MlirValue x[] = {left, right, total};
    for (int i = 0; widthOf(total) > e->lanes && i < LENGTH(x); i++)
      x[i] = pickLanes(b, x[i], x[i], e->lanes, first, 1);
    PUSH(b->arena, parts, inRegister(e, b, e->machine->dots.items[dot->detail], x));
  }
  return joinLanes(b, parts);
}

MlirValue joinHalves(Builder *b, MlirValue low, MlirValue high) {
  if (!mlirTypeIsAVector(typeOf(low)))
    return firstLane(b, joinHalves(b, splat(b, low, 1), splat(b, high, 1)));
  int64_t lanes[2 * MAX_WIDTH];
  int width = widthOf(low);
  for (int i = 0; i < 2 * width; i++) lanes[i] = i % 2 * width + i / 2;
  return asLanesOf(b, shuffle(b, low, high, 2 * width, lanes),
                   integerType(b, 16 * (unsigned)typeBytes(typeOf(low))));
}

MlirValue zipLanes(Emitter *e, Builder *b, MlirValue x, MlirValue y, int zip) {
  int64_t lanes[MAX_WIDTH];
  int run = zip & ZIP_PAIRS ? 2 : 1, first = zip & ZIP_SECOND ? e->lanes / 2 : 0;
  for (int i = 0; i < e->lanes; i++)
    lanes[i] = i / run % 2 * widthOf(x) + first + i / (2 * run) * run + i % run;
  return shuffle(b, x, y, e->lanes, lanes);
}

MlirValue widenPair(Builder *b, MlirValue pairs, bool isSigned) {
  bool isVector = mlirTypeIsAVector(typeOf(pairs));
  MlirValue bytes = asLanesOf(b, isVector ? pairs : splat(b, pairs, 1), integerType(b, 8));
  MlirValue halves = buildValue(b, isSigned ? "arith.extsi" : "arith.extui",
                                vectorType(widthOf(bytes), integerType(b, 16)), VALUES(bytes));
  MlirValue words = asLanesOf(b, halves, integerType(b, 32));
  return isVector ? words : firstLane(b, words);
}
