// Complex values as pairs of real ones. Upstream expands their arithmetic; every other op then either passes
// on both parts, as a loop does, or moves each part by itself, as a slice does.
#include "pipeline/passes.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/slice_lists.h"

#include <string.h>

typedef struct {
  Arena *arena;
  Table parts; ///< From a complex value to an array of its two.
  OpList replaced;
} Splitter;

static bool isComplex(MlirValue value) { return mlirTypeIsAComplex(elementOf(typeOf(value))); }
static MlirType partType(MlirType type) {
  return withElement(type, mlirComplexTypeGetElementType(elementOf(type)));
}

static MlirValue partOf(const Splitter *z, MlirValue value, int part) {
  return isComplex(value) ? ((const MlirValue *)tableGet(&z->parts, value.ptr))[part] : value;
}

static void setParts(Splitter *z, MlirValue value, MlirValue real, MlirValue imaginary) {
  MlirValue both[] = {real, imaginary};
  tableSet(&z->parts, value.ptr, arenaCopy(z->arena, both, 2, sizeof *both));
}

/// The type with one more dimension, of `size`.
static MlirType stacked(Arena *arena, MlirType type, int64_t size) {
  int rank = mlirTypeIsAShaped(type) ? (int)mlirShapedTypeGetRank(type) : 0;
  int64_t *sizes = NEW(arena, int64_t, rank + 1);
  for (int i = 0; i <= rank; i++) sizes[i] = i < rank ? mlirShapedTypeGetDimSize(type, i) : size;
  return mlirRankedTensorTypeGet(rank + 1, sizes, elementOf(type), (MlirAttribute){0});
}

static void unstack(Splitter *z, Builder *b, MlirValue value, MlirType type, MlirValue pairs) {
  MlirValue parts[2];
  for (int part = 0; part < 2; part++) {
    MixedList sizes = sizesOfTensor(b, pairs), offsets = {0};
    int last = sizes.constants.count - 1;
    sizes.constants.items[last] = 1;
    for (int i = 0; i <= last; i++) addConstant(b->arena, &offsets, i == last ? part : 0);
    parts[part] = mlirTypeIsATensor(type) ? buildSlice(b, type, (MlirValue){0}, pairs, offsets, sizes)
                                          : buildValue(b, "tensor.extract", type,
                                                       VALUES(pairs, buildInteger(b, indexType(b), part)));
  }
  setParts(z, value, parts[0], parts[1]);
}

static MlirValue stack(const Splitter *z, Builder *b, MlirValue value) {
  MlirValue parts[] = {partOf(z, value, 0), partOf(z, value, 1)};
  MlirType type = stacked(b->arena, typeOf(parts[0]), 2);
  if (!isTensor(value)) return buildValue(b, "tensor.from_elements", type, (Values){2, parts});
  MixedList sizes = sizesOfTensor(b, parts[0]);
  MlirValue pairs = buildValue(b, "tensor.empty", type, (Values)ALL(sizes.values));
  addConstant(b->arena, &sizes, 1);
  for (int part = 0; part < 2; part++) {
    MixedList offsets = {0};
    for (int i = 1; i <= sizes.constants.count; i++)
      addConstant(b->arena, &offsets, i < sizes.constants.count ? 0 : part);
    pairs = buildSlice(b, type, parts[part], pairs, offsets, sizes);
  }
  return pairs;
}

static void splitConstant(Splitter *z, Builder *b, MlirOperation op) {
  MlirAttribute value = attributeOf(op, "value");
  MlirType type = partType(typeOf(resultAt(op, 0)));
  MlirValue parts[2];
  for (int part = 0; part < 2; part++) {
    if (!mlirTypeIsAShaped(type)) {
      parts[part] = buildConstant(b, type, elementAt(value, part));
      continue;
    }
    MlirStringRef pairs = bytesOfConstant(value);
    size_t width = (size_t)typeBytes(type);
    char *bytes = NEW(b->arena, char, pairs.length / 2 + 1);
    for (size_t at = 0; 2 * at < pairs.length; at += width)
      memcpy(bytes + at, pairs.data + 2 * at + part * width, width);
    parts[part] = buildConstant(b, type, mlirDenseElementsAttrRawBufferGet(type, pairs.length / 2, bytes));
  }
  setParts(z, resultAt(op, 0), parts[0], parts[1]);
}

static ValueList bothParts(const Splitter *z, ValueList values) {
  ValueList all = {0};
  EACH(value, values)
    for (int part = 0; part <= isComplex(*value); part++) PUSH(z->arena, all, partOf(z, *value, part));
  return all;
}

static void splitOps(Splitter *z, MlirBlock block);

/// Moves the ops to a block that has two arguments for each complex one.
static MlirBlock widenBlock(Splitter *z, Builder *b, MlirBlock old) {
  if (!old.ptr) return old;
  Builder wide = builderInNewBlock(b, 0, NULL);
  ValueList arguments = argumentsOf(z->arena, old);
  EACH(argument, arguments) {
    MlirType type = isComplex(*argument) ? partType(typeOf(*argument)) : typeOf(*argument);
    MlirValue first = mlirBlockAddArgument(wide.block, type, b->origin);
    if (isComplex(*argument))
      setParts(z, *argument, first, mlirBlockAddArgument(wide.block, type, b->origin));
    else mlirValueReplaceAllUsesOfWith(*argument, first);
  }
  EACH_OP(op, old) {
    mlirOperationRemoveFromParent(op);
    insertOp(&wide, op);
  }
  splitOps(z, wide.block);
  return wide.block;
}

static void passBothParts(Splitter *z, Builder *b, MlirOperation op) {
  ValueList given = operandsOf(z->arena, op), operands = bothParts(z, given),
            results = resultsOf(z->arena, op);
  TypeList types = {0};
  EACH(result, results)
    for (int part = 0; part <= isComplex(*result); part++)
      PUSH(z->arena, types, isComplex(*result) ? partType(typeOf(*result)) : typeOf(*result));
  MlirBlock blocks[2];
  for (int i = 0; i < regionCount(op); i++) blocks[i] = widenBlock(z, b, blockOf(op, i));
  AttributeList maps = {0};
  bool isGeneric = opIs(op, "linalg.generic");
  for (int i = 0; isGeneric && i < given.count; i++)
    for (int part = 0; part <= isComplex(given.items[i]); part++)
      PUSH(z->arena, maps, elementAt(attributeOf(op, "indexing_maps"), i));
  Fields fields = isGeneric
                      ? FIELDS({"indexing_maps", arrayAttribute(b, maps)},
                               {"iterator_types", attributeOf(op, "iterator_types")},
                               segmentsField(b, 2, (int32_t[]){operands.count - types.count, types.count}))
                      : FIELDS({"unsignedCmp", attributeOf(op, "unsignedCmp")});
  MlirOperation wide =
      buildOp(b, opName(op), (OpParts){ALL(operands), ALL(types), fields, {regionCount(op), blocks}});
  int next = 0;
  EACH(result, results) {
    if (isComplex(*result)) setParts(z, *result, resultAt(wide, next), resultAt(wide, next + 1));
    else mlirValueReplaceAllUsesOfWith(*result, resultAt(wide, next));
    next += 1 + isComplex(*result);
  }
}

/// For an op with one result, which may have a region that yields an element.
static void moveEachPart(Splitter *z, Builder *b, MlirOperation op) {
  MlirValue result = resultAt(op, 0), parts[2];
  for (int part = 0; part <= isComplex(result); part++) {
    MlirOperation copy = mlirOperationClone(op);
    insertOp(b, copy);
    for (int i = 0; i < operandCount(op); i++)
      mlirOperationSetOperand(copy, i, partOf(z, operandAt(op, i), part));
    if (isComplex(result)) mlirValueSetType(resultAt(copy, 0), partType(typeOf(result)));
    parts[part] = resultAt(copy, 0);
    if (!regionCount(op)) continue;
    splitOps(z, blockOf(copy, 0));
    MlirOperation yield = terminatorOf(copy, 0);
    mlirOperationSetOperands(yield, 1, (MlirValue[]){operandAt(yield, part)});
  }
  if (isComplex(result)) setParts(z, result, parts[0], parts[1]);
  else mlirValueReplaceAllUsesOfWith(result, parts[0]);
}

static bool holdsBoth(MlirOperation op) {
  return opIs(op, "linalg.generic") || opIs(op, "scf.for") || opIs(op, "scf.while") || opIs(op, "scf.if");
}

static bool touchesComplex(MlirOperation op) {
  bool touches = false;
  for (int i = 0; i < operandCount(op); i++) touches |= isComplex(operandAt(op, i));
  for (int i = 0; i < resultCount(op); i++) touches |= isComplex(resultAt(op, i));
  return touches;
}

static void splitOps(Splitter *z, MlirBlock block) {
  EACH_OP(op, block) {
    Builder b = builderBefore(z->arena, op);
    if (!touchesComplex(op)) {
      for (int i = 0; i < regionCount(op) && blockOf(op, i).ptr; i++) splitOps(z, blockOf(op, i));
      continue;
    }
    if (op.ptr == mlirBlockGetTerminator(block).ptr) {
      ValueList operands = operandsOf(z->arena, op);
      EACH(operand, operands)
        if (opIs(op, "func.return") && isComplex(*operand)) *operand = stack(z, &b, *operand);
      operands = bothParts(z, operands);
      mlirOperationSetOperands(op, operands.count, operands.items);
      continue;
    }
    if (opIs(op, "complex.re") || opIs(op, "complex.im"))
      mlirValueReplaceAllUsesOfWith(resultAt(op, 0), partOf(z, operandAt(op, 0), opIs(op, "complex.im")));
    else if (opIs(op, "complex.create")) setParts(z, resultAt(op, 0), operandAt(op, 0), operandAt(op, 1));
    else if (opIs(op, "complex.constant") || opIs(op, "arith.constant")) splitConstant(z, &b, op);
    else (holdsBoth(op) ? passBothParts : moveEachPart)(z, &b, op);
    PUSH(z->arena, z->replaced, op);
  }
}

static bool checkSplittable(Arena *arena, MlirOperation function) {
  static const char *const NAMES[] = {"complex.re",     "complex.im",   "complex.create", "complex.constant",
                                      "arith.constant", "arith.select", "linalg.yield",   "linalg.pack",
                                      "linalg.unpack",  "scf.yield",    "scf.condition",  "func.return"};
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    bool hasRule = !touchesComplex(*op) ||
                   (holdsBoth(*op) && (resultCount(*op) || opInDialect(*op, "scf"))) ||
                   opInDialect(*op, "tensor");
    for (int i = 0; i < LENGTH(NAMES); i++) hasRule |= opIs(*op, NAMES[i]);
    if (!hasRule)
      return errorAt(arena, locationOf(*op), "'%s' cannot be compiled for complex elements", opName(*op));
  }
  return true;
}

bool splitComplex(Arena *arena, MlirOperation function) {
  if (!hasElements(arena, function, mlirTypeIsAComplex)) return true;
  if (!runPipeline(arena, function, "convert-complex-to-standard") || !generalizeOps(arena, function) ||
      !checkSplittable(arena, function))
    return false;
  MlirBlock body = blockOf(function, 0);
  Splitter z = {arena, {.arena = arena}, {0}};
  Builder b = builderBefore(arena, mlirBlockGetFirstOperation(body));
  b.origin = locationOf(function);
  ValueList arguments = argumentsOf(arena, body);
  EACH(argument, arguments) {
    if (!isComplex(*argument)) continue;
    MlirType type = partType(typeOf(*argument));
    unstack(&z, &b, *argument, type, mlirBlockAddArgument(body, stacked(arena, type, 2), b.origin));
  }
  splitOps(&z, body);
  // An op that held a block comes after what was in it, and what is outside may still name its arguments.
  EACH(op, z.replaced) mlirOperationSetOperands(*op, 0, NULL);
  for (int i = z.replaced.count - 1; i >= 0; i--) mlirOperationDestroy(z.replaced.items[i]);
  EACH(argument, arguments)
    if (isComplex(*argument)) replaceArgument(*argument, arguments.count);
  return true;
}
