// Masked loads, stores, gathers and scatters, one register at a time.
//
// For AVX, LLVM 22 may find out late that a load's mask is constant, as when it divides a wide load whose
// mask is partly so. It then takes false lanes for true ones, and loads them all. So each mask that it gets
// is for one register, and is either plainly constant or out of its sight.
//
// For AVX-512, it folds a truncation into a masked store. If the mask is a constant with one lane, it then
// stores that lane at its width before the truncation. So such a store's mask is always out of its sight.
#include "pipeline/emit/emit.h"

typedef struct {
  Lanes lanes;
  MlirValue mask;
  MlirType element;
  int width; ///< Of a part.
} Parts;

/// The widest equal parts whose elements and indices each fit in a register.
static Parts partsOf(const Emitter *e, Lanes lanes, MlirType element, MlirValue mask) {
  int bytes = typeBytes(element), width = widthOf(mask);
  if (lanes.indices.ptr && typeBytes(typeOf(lanes.indices)) > bytes) bytes = typeBytes(typeOf(lanes.indices));
  int most = e->machine->target.vectorBits / 8 / bytes;
  while (width > most && width % most) most /= 2;
  return (Parts){lanes, mask, element, width < most ? width : most};
}

static MlirValue partOf(Builder *b, const Parts *parts, MlirValue vector, int first) {
  return widthOf(vector) == parts->width ? vector : pickLanes(b, vector, vector, parts->width, first, 1);
}

static MlirValue addressOfPart(Builder *b, const Parts *parts, int first) {
  Lanes lanes = parts->lanes;
  if (!lanes.indices.ptr && !first) return lanes.base;
  return elementPointer(b, lanes.base, parts->element,
                        lanes.indices.ptr ? partOf(b, parts, lanes.indices, first)
                                          : buildInteger(b, integerType(b, 64), first));
}

static Field alignmentOf(const Builder *b, MlirType type) {
  return (Field){"alignment", mlirIntegerAttrGet(integerType(b, 32), typeBytes(type))};
}

/// The same mask, of which LLVM knows nothing. No task has a negative number.
static MlirValue hidden(Emitter *e, Builder *b, MlirValue mask, MlirType element) {
  Builder *root = &e->root->b;
  MlirType lane = integerType(b, 8 * (unsigned)typeBytes(element));
  MlirValue none = argumentAt(root->block, PARAMETER_BEGIN);
  none = buildBinary(root, "arith.shrsi", none, buildInteger(root, typeOf(none), 63));
  if (typeBytes(lane) < 8) none = buildValue(root, "arith.trunci", lane, VALUES(none));
  none = splat(root, none, widthOf(mask));
  MlirValue bits =
      buildBinary(b, "arith.addi", buildValue(b, "arith.extsi", typeOf(none), VALUES(mask)), none);
  return compareIntegers(b, INT_SLT, bits, buildZero(b, typeOf(bits)));
}

static MlirValue hiddenUnlessConstant(Emitter *e, Builder *b, MlirValue mask, MlirType element) {
  return buildSelect(b, buildValue(b, "llvm.intr.is.constant", integerType(b, 1), VALUES(mask)), mask,
                     hidden(e, b, mask, element));
}

MlirValue loadLanes(Emitter *e, Builder *b, Lanes lanes, MlirType type, MlirValue mask) {
  if (!mask.ptr) return loadFrom(b, lanes.base, type);
  Parts parts = partsOf(e, lanes, elementOf(type), mask);
  MlirType part = vectorType(parts.width, parts.element);
  ValueList loaded = {0};
  for (int first = 0; first < widthOf(mask); first += parts.width) {
    MlirValue address = addressOfPart(b, &parts, first), wanted = partOf(b, &parts, mask, first);
    if (e->machine->target.vectorBits == 256 && typeBytes(type) >= 4 && !lanes.indices.ptr)
      wanted = hiddenUnlessConstant(e, b, wanted, parts.element);
    PUSH(b->arena, loaded,
         buildValueWith(b, lanes.indices.ptr ? "llvm.intr.masked.gather" : "llvm.intr.masked.load", part,
                        VALUES(address, wanted, buildZero(b, part)), FIELDS(alignmentOf(b, type))));
  }
  return joinLanes(b, loaded);
}

void storeLanes(Emitter *e, Builder *b, Lanes lanes, MlirValue value, MlirValue mask) {
  if (!mask.ptr) {
    storeTo(b, lanes.base, value);
    return;
  }
  Parts parts = partsOf(e, lanes, elementOf(typeOf(value)), mask);
  bool mayBeTruncated = e->machine->target.vectorBits == 512 && !lanes.indices.ptr &&
                        typeBytes(parts.element) < 8 && !mlirTypeIsAF32(parts.element);
  for (int first = 0; first < widthOf(mask); first += parts.width) {
    MlirValue address = addressOfPart(b, &parts, first), wanted = partOf(b, &parts, mask, first);
    if (mayBeTruncated) wanted = hidden(e, b, wanted, parts.element);
    buildOp(b, lanes.indices.ptr ? "llvm.intr.masked.scatter" : "llvm.intr.masked.store",
            (OpParts){.operands = VALUES(partOf(b, &parts, value, first), address, wanted),
                      .attributes = FIELDS(alignmentOf(b, typeOf(value)))});
  }
}

void storeWhere(Builder *b, MlirValue condition, MlirValue address, MlirValue value) {
  Builder taken = builderInNewBlock(b, 0, NULL);
  storeTo(&taken, address, value);
  buildOp(&taken, "scf.yield", (OpParts){0});
  buildOp(b, "scf.if", (OpParts){.operands = VALUES(condition), .regions = BLOCKS(taken.block, {0})});
}

void storeFirstLanes(Emitter *e, Builder *b, MlirValue base, MlirValue value, MlirValue count,
                     MlirValue mask) {
  enum { PIECEWISE_COST = 8 };
  int bits = e->machine->target.vectorBits, width = widthOf(value);
  bool hasMasks = bits == 512 || (bits == 256 && typeBytes(typeOf(value)) >= 4);
  if (hasMasks && e->machine->costs.maskedStore <= PIECEWISE_COST) {
    storeLanes(e, b, (Lanes){.base = base}, value, mask);
    return;
  }
  // A plain store for each bit of the count.
  MlirValue none = buildZero(b, typeOf(count));
  storeWhere(b, compareIntegers(b, INT_EQ, count, buildInteger(b, typeOf(count), width)), base, value);
  while (width /= 2) {
    MlirValue part = buildBinary(b, "arith.andi", count, buildInteger(b, typeOf(count), width));
    MlirValue isWanted = compareIntegers(b, INT_NE, part, none),
              low = pickLanes(b, value, value, width, 0, 1);
    storeWhere(b, isWanted, base, low);
    base = elementPointer(b, base, elementOf(typeOf(value)), part);
    value = buildSelect(b, isWanted, pickLanes(b, value, value, width, width, 1), low);
  }
}
