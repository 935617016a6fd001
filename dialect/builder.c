#include "dialect/builder.h"

#include "dialect/origins.h"

#include <string.h>

Builder builderAtEnd(Arena *arena, MlirBlock block, MlirLocation origin) {
  return (Builder){arena, mlirLocationGetContext(origin), block, {0}, origin};
}

Builder builderBefore(Arena *arena, MlirOperation op) {
  return (Builder){arena, mlirOperationGetContext(op), mlirOperationGetBlock(op), op, locationOf(op)};
}

Builder builderInNewBlock(const Builder *outer, int argumentCount, const MlirType *argumentTypes) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  for (int i = 0; i < argumentCount; i++) mlirBlockAddArgument(block, argumentTypes[i], outer->origin);
  return builderAtEnd(outer->arena, block, outer->origin);
}

MlirLocation enterOrigin(Builder *b, MlirLocation origin) {
  MlirLocation outer = b->origin;
  b->origin = originUnite(b->arena, outer, origin);
  return outer;
}

void insertOp(Builder *b, MlirOperation op) { mlirBlockInsertOwnedOperationBefore(b->block, b->before, op); }

static MlirNamedAttribute namedAttribute(const Builder *b, Field field) {
  return mlirNamedAttributeGet(mlirIdentifierGet(b->context, stringRef(field.name)), field.value);
}

MlirOperation buildOp(Builder *b, const char *name, OpParts parts) {
  MlirOperationState state = mlirOperationStateGet(stringRef(name), b->origin);
  if (parts.operands.count) mlirOperationStateAddOperands(&state, parts.operands.count, parts.operands.items);
  if (parts.results.count) mlirOperationStateAddResults(&state, parts.results.count, parts.results.items);
  for (int i = 0; i < parts.attributes.count; i++) {
    if (!parts.attributes.items[i].value.ptr) continue;
    MlirNamedAttribute attribute = namedAttribute(b, parts.attributes.items[i]);
    mlirOperationStateAddAttributes(&state, 1, &attribute);
  }
  for (int i = 0; i < parts.regions.count; i++) {
    MlirRegion region = mlirRegionCreate();
    if (parts.regions.items[i].ptr) mlirRegionAppendOwnedBlock(region, parts.regions.items[i]);
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  MlirOperation op = mlirOperationCreate(&state);
  insertOp(b, op);
  return op;
}

MlirOperation buildCall(Builder *b, const char *callee, Values arguments, Types results) {
  Field symbol = {"callee", mlirFlatSymbolRefAttrGet(b->context, stringRef(callee))};
  return buildOp(b, "func.call", (OpParts){arguments, results, FIELDS(symbol), {0}});
}

MlirOperation buildLike(Builder *b, const char *name, MlirOperation like, Values operands, Types results) {
  LIST(Field) fields = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(like); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(like, i);
    PUSH(b->arena, fields, (Field){mlirIdentifierStr(attribute.name).data, attribute.attribute});
  }
  Blocks regions = {regionCount(like), NEW(b->arena, MlirBlock, regionCount(like))};
  MlirOperation op = buildOp(b, name, (OpParts){operands, results, ALL(fields), regions});
  for (int i = 0; i < regions.count; i++)
    mlirRegionTakeBody(mlirOperationGetRegion(op, i), mlirOperationGetRegion(like, i));
  return op;
}

MlirValue buildValueWith(Builder *b, const char *name, MlirType type, Values operands, Fields attributes) {
  return resultAt(buildOp(b, name, (OpParts){operands, {1, &type}, attributes, {0}}), 0);
}

MlirValue buildValue(Builder *b, const char *name, MlirType type, Values operands) {
  return buildValueWith(b, name, type, operands, (Fields){0});
}

MlirValue buildUnary(Builder *b, const char *name, MlirValue x) {
  return buildValue(b, name, typeOf(x), VALUES(x));
}

MlirValue buildBinary(Builder *b, const char *name, MlirValue x, MlirValue y) {
  return buildValue(b, name, typeOf(x), VALUES(x, y));
}

MlirValue buildSelect(Builder *b, MlirValue condition, MlirValue x, MlirValue y) {
  return buildValue(b, "arith.select", typeOf(x), VALUES(condition, x, y));
}

static MlirValue compare(Builder *b, const char *name, int predicate, MlirValue x, MlirValue y) {
  Field field = {"predicate", integerAttribute(b, predicate)};
  return buildValueWith(b, name, shapedLike(typeOf(x), integerType(b, 1)), VALUES(x, y), FIELDS(field));
}

MlirValue compareIntegers(Builder *b, IntPredicate predicate, MlirValue x, MlirValue y) {
  return compare(b, "arith.cmpi", (int)predicate, x, y);
}

MlirValue compareFloats(Builder *b, FloatPredicate predicate, MlirValue x, MlirValue y) {
  return compare(b, "arith.cmpf", (int)predicate, x, y);
}

MlirValue buildConstant(Builder *b, MlirType type, MlirAttribute element) {
  Field value = {"value", mlirTypeIsAVector(type) ? mlirDenseElementsAttrSplatGet(type, element) : element};
  return buildValueWith(b, "arith.constant", type, (Values){0}, FIELDS(value));
}

MlirAttribute wrappedInteger(MlirType type, int64_t value) {
  unsigned bits = mlirTypeIsAIndex(type) ? 64 : mlirIntegerTypeGetWidth(type);
  return mlirIntegerAttrGet(type,
                            bits < 64 ? (int64_t)((uint64_t)value & ((UINT64_C(1) << bits) - 1)) : value);
}

MlirValue buildInteger(Builder *b, MlirType type, int64_t value) {
  return buildConstant(b, type, wrappedInteger(elementOf(type), value));
}

MlirValue buildReal(Builder *b, MlirType type, double value) {
  return buildConstant(b, type, mlirFloatAttrDoubleGet(b->context, elementOf(type), value));
}

static const char *const ERROR_KINDS[] = {[FUSE_ERROR_ASSERTION] = "assertion",
                                          [FUSE_ERROR_ARGUMENT] = "size",
                                          [FUSE_ERROR_INDEX] = "index",
                                          [FUSE_ERROR_ZERO_DIVISION] = "division",
                                          [FUSE_ERROR_OVERFLOW] = "overflow"};

MlirValue buildZero(Builder *b, MlirType type) {
  return mlirTypeIsAFloat(elementOf(type)) ? buildReal(b, type, 0) : buildInteger(b, type, 0);
}

void buildAssert(Builder *b, MlirValue condition, FuseStatusCode code, const char *message) {
  Fields fields = FIELDS({"msg", stringAttribute(b, message)},
                         {ERROR_KIND_ATTRIBUTE, stringAttribute(b, ERROR_KINDS[code])});
  buildOp(b, "cf.assert", (OpParts){.operands = VALUES(condition), .attributes = fields});
}

FuseStatusCode assertCode(MlirOperation assertion) {
  const char *kind = stringOf(attributeOf(assertion, ERROR_KIND_ATTRIBUTE));
  for (int code = 0; kind && code < LENGTH(ERROR_KINDS); code++)
    if (ERROR_KINDS[code] && strcmp(kind, ERROR_KINDS[code]) == 0) return (FuseStatusCode)code;
  return FUSE_ERROR_ASSERTION;
}

MlirType elementOf(MlirType type) {
  return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}

int typeBytes(MlirType type) {
  type = elementOf(type);
  if (mlirTypeIsAFloat(type)) return (int)mlirFloatTypeGetWidth(type) / 8;
  return mlirTypeIsAInteger(type) ? ((int)mlirIntegerTypeGetWidth(type) + 7) / 8 : 8;
}

int typeBits(MlirType type) {
  type = elementOf(type);
  if (mlirTypeIsAFloat(type)) return (int)mlirFloatTypeGetWidth(type);
  return mlirTypeIsAInteger(type) ? (int)mlirIntegerTypeGetWidth(type) : 64;
}

MlirType shapedLike(MlirType like, MlirType element) {
  if (!mlirTypeIsAVector(like)) return element;
  return mlirVectorTypeGet(1, (int64_t[]){mlirShapedTypeGetDimSize(like, 0)}, element);
}

MlirType withElement(MlirType like, MlirType element) {
  if (mlirTypeIsAUnrankedTensor(like)) return mlirUnrankedTensorTypeGet(element);
  if (!mlirTypeIsARankedTensor(like)) return shapedLike(like, element);
  enum { MOST_DIMS = 64 };
  int64_t sizes[MOST_DIMS],
      rank = mlirShapedTypeGetRank(like) < MOST_DIMS ? mlirShapedTypeGetRank(like) : MOST_DIMS;
  for (int i = 0; i < rank; i++) sizes[i] = mlirShapedTypeGetDimSize(like, i);
  return mlirRankedTensorTypeGet(rank, sizes, element, (MlirAttribute){0});
}

bool isScalarOrRow(MlirType type) {
  return !mlirTypeIsAShaped(type) || (mlirTypeIsAVector(type) && mlirShapedTypeGetRank(type) == 1);
}

MlirType integerType(const Builder *b, unsigned bits) { return mlirIntegerTypeGet(b->context, bits); }
MlirType indexType(const Builder *b) { return mlirIndexTypeGet(b->context); }

MlirAttribute integerAttribute(const Builder *b, int64_t value) {
  return mlirIntegerAttrGet(integerType(b, 64), value);
}

MlirAttribute stringAttribute(const Builder *b, const char *text) {
  return text ? mlirStringAttrGet(b->context, stringRef(text)) : (MlirAttribute){0};
}

MlirAttribute arrayAttribute(const Builder *b, AttributeList items) {
  return mlirArrayAttrGet(b->context, items.count, items.items);
}

MlirAttribute dictionaryAttribute(const Builder *b, Fields fields) {
  LIST(MlirNamedAttribute) present = {0};
  for (int i = 0; i < fields.count; i++)
    if (fields.items[i].value.ptr) PUSH(b->arena, present, namedAttribute(b, fields.items[i]));
  return mlirDictionaryAttrGet(b->context, present.count, present.items);
}

MlirAttribute parseAttribute(const Builder *b, const char *text) {
  return mlirAttributeParseGet(b->context, stringRef(text));
}

Field segmentsField(const Builder *b, int count, const int32_t *sizes) {
  return (Field){"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, count, sizes)};
}
