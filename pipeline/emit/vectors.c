// Lanes, masks and shuffles.
#include "pipeline/emit/emit.h"

MlirType vectorType(int width, MlirType element) { return mlirVectorTypeGet(1, (int64_t[]){width}, element); }
int widthOf(MlirValue vector) { return (int)mlirShapedTypeGetDimSize(typeOf(vector), 0); }

MlirValue splat(Builder *b, MlirValue scalar, int width) {
  MlirType type = vectorType(width, typeOf(scalar));
  return constantOf(scalar).ptr ? buildConstant(b, type, constantOf(scalar))
                                : buildValue(b, "vector.broadcast", type, VALUES(scalar));
}

MlirValue shuffle(Builder *b, MlirValue x, MlirValue y, int count, const int64_t *lanes) {
  Field mask = {"mask", mlirDenseI64ArrayGet(b->context, count, lanes)};
  return buildValueWith(b, "vector.shuffle", vectorType(count, elementOf(typeOf(x))), VALUES(x, y),
                        FIELDS(mask));
}

MlirValue pickLanes(Builder *b, MlirValue x, MlirValue y, int count, int first, int step) {
  int64_t lanes[MAX_ACCESS_WIDTH];
  for (int i = 0; i < count; i++) lanes[i] = first + i * step;
  return shuffle(b, x, y, count, lanes);
}

MlirValue joinLanes(Builder *b, ValueList vectors) {
  MlirValue *parts = vectors.items;
  int total = vectors.count * widthOf(parts[0]);
  // LLVM shuffles vectors of equal length, so an odd one out is joined with itself.
  for (int count = vectors.count; count > 1; count = (count + 1) / 2) {
    int width = count == 2 ? total : 2 * widthOf(parts[0]);
    for (int i = 0; i < count; i += 2)
      parts[i / 2] = pickLanes(b, parts[i], parts[i + (i + 1 < count)], width, 0, 1);
  }
  return parts[0];
}

MlirValue laneOf(Builder *b, MlirValue vector, int64_t lane) {
  Field position = {"static_position", mlirDenseI64ArrayGet(b->context, 1, &lane)};
  return buildValueWith(b, "vector.extract", elementOf(typeOf(vector)), VALUES(vector), FIELDS(position));
}

MlirValue laneNumbers(Builder *b, int width, MlirType element) {
  int32_t narrow[MAX_ACCESS_WIDTH];
  int64_t wide[MAX_ACCESS_WIDTH];
  for (int i = 0; i < width; i++) wide[i] = narrow[i] = i;
  MlirType type = vectorType(width, element);
  MlirAttribute numbers = typeBytes(element) == 4 ? mlirDenseElementsAttrInt32Get(type, width, narrow)
                                                  : mlirDenseElementsAttrInt64Get(type, width, wide);
  return buildValueWith(b, "arith.constant", type, (Values){0}, FIELDS({"value", numbers}));
}

MlirValue lanesBelow(Builder *b, MlirValue count, int width) {
  MlirValue lanes = laneNumbers(b, width, typeOf(count));
  return compareIntegers(b, INT_SLT, lanes, splat(b, count, width));
}

MlirValue anyLane(Builder *b, MlirValue mask) {
  MlirValue bits = buildValue(b, "llvm.bitcast", integerType(b, (unsigned)widthOf(mask)), VALUES(mask));
  return compareIntegers(b, INT_NE, bits, buildInteger(b, typeOf(bits), 0));
}

MlirValue bothMasks(Builder *b, MlirValue x, MlirValue y) {
  return x.ptr && y.ptr ? buildBinary(b, "arith.andi", x, y) : x.ptr ? x : y;
}

static void pretendToChange(Builder *b, const char *clobbers) {
  Fields fields =
      FIELDS({"asm_string", stringAttribute(b, "")}, {"constraints", stringAttribute(b, clobbers)},
             {"has_side_effects", mlirUnitAttrGet(b->context)});
  buildOp(b, "llvm.inline_asm", (OpParts){.attributes = fields});
}

void vacateRegisters(Builder *b, const Machine *machine) {
  Text clobbers = {.arena = b->arena};
  for (int i = 0; i < machine->target.registers; i++)
    textFormat(&clobbers, "%s~{%s%d}", i ? "," : "", machine->registerName, i);
  pretendToChange(b, textString(&clobbers));
}

void hideCounter(const Builder *body) {
  Builder b = builderBefore(body->arena, mlirBlockGetFirstOperation(body->block));
  MlirValue counter = argumentAt(body->block, 0);
  MlirValue hidden = buildValueWith(
      &b, "llvm.inline_asm", typeOf(counter), VALUES(counter),
      FIELDS({"asm_string", stringAttribute(&b, "")}, {"constraints", stringAttribute(&b, "=r,0")}));
  MlirOperation own = definerOf(hidden);
  mlirValueReplaceAllUsesExcept(counter, hidden, 1, &own);
}

void forgetLoads(Scope *scope) {
  scope->values = scope->splats = (Table){.arena = scope->b.arena};
  pretendToChange(&scope->b, "~{memory}");
}

MlirValue callByRegister(Emitter *e, Builder *b, const char *name, int lanes, Values operands,
                         Values trailing) {
  int width = widthOf(operands.items[0]);
  MlirValue arguments[8] = {0}, halves[2];
  if (width == lanes) {
    for (int i = 0; i < operands.count + trailing.count; i++)
      arguments[i] = i < operands.count ? operands.items[i] : trailing.items[i - operands.count];
    return callExternal(b, e->externals, name, typeOf(arguments[0]),
                        (Values){operands.count + trailing.count, arguments});
  }
  for (int half = 0; half < 2; half++) {
    for (int i = 0; i < operands.count; i++)
      arguments[i] = pickLanes(b, operands.items[i], operands.items[i], width / 2, half * width / 2, 1);
    halves[half] = callByRegister(e, b, name, lanes, (Values){operands.count, arguments}, trailing);
  }
  return pickLanes(b, halves[0], halves[1], width, 0, 1);
}
