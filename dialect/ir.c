#include "dialect/ir.h"

#include "dialect/support/table.h"

#include <math.h>
#include <mlir-c/Diagnostics.h>
#include <string.h>

bool refIs(MlirStringRef ref, const char *text) { return mlirStringRefEqual(ref, stringRef(text)); }
const char *refString(Arena *arena, MlirStringRef ref) { return arenaString(arena, ref.data, ref.length); }

// MLIR ends the storage of every string attribute with a NUL.
const char *opName(MlirOperation op) { return mlirIdentifierStr(mlirOperationGetName(op)).data; }

bool opIs(MlirOperation op, const char *name) { return op.ptr && strcmp(opName(op), name) == 0; }

bool opInDialect(MlirOperation op, const char *dialect) {
  size_t length = strlen(dialect);
  return op.ptr && strncmp(opName(op), dialect, length) == 0 && opName(op)[length] == '.';
}

MlirOperation definerOf(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
}

MlirOperation scopeOf(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOperationGetParentOperation(mlirOpResultGetOwner(value))
                                     : mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
}

bool isWithin(MlirOperation op, MlirOperation ancestor) {
  while (op.ptr && op.ptr != ancestor.ptr) op = mlirOperationGetParentOperation(op);
  return op.ptr != NULL;
}

int segmentSize(MlirOperation op, int segment) {
  return mlirDenseI32ArrayGetElement(attributeOf(op, "operandSegmentSizes"), segment);
}

ValueList operandsOf(Arena *arena, MlirOperation op) {
  ValueList values = {0};
  for (int i = 0; i < operandCount(op); i++) PUSH(arena, values, operandAt(op, i));
  return values;
}

ValueList resultsOf(Arena *arena, MlirOperation op) {
  ValueList values = {0};
  for (int i = 0; i < resultCount(op); i++) PUSH(arena, values, resultAt(op, i));
  return values;
}

ValueList argumentsOf(Arena *arena, MlirBlock block) {
  ValueList values = {0};
  for (int i = 0; i < argumentCount(block); i++) PUSH(arena, values, argumentAt(block, i));
  return values;
}

TypeList typesOf(Arena *arena, ValueList values) {
  TypeList types = {0};
  EACH(value, values) PUSH(arena, types, typeOf(*value));
  return types;
}

OpList opsOf(Arena *arena, MlirBlock block) {
  OpList ops = {0};
  EACH_OP(op, block) PUSH(arena, ops, op);
  return ops;
}

static void collectOps(Arena *arena, MlirOperation root, OpList *ops) {
  PUSH(arena, *ops, root);
  for (int region = 0; region < regionCount(root); region++)
    for (MlirBlock block = blockOf(root, region); block.ptr; block = mlirBlockGetNextInRegion(block))
      EACH_OP(op, block) collectOps(arena, op, ops);
}

OpList opsWithin(Arena *arena, MlirOperation root) {
  OpList ops = {0};
  collectOps(arena, root, &ops);
  return ops;
}

ValueList valuesUsedBy(Arena *arena, MlirOperation op) {
  ValueList values = {0};
  Table seen = {.arena = arena};
  OpList ops = opsWithin(arena, op);
  EACH(user, ops) {
    for (int i = 0; i < operandCount(*user); i++) {
      MlirValue value = operandAt(*user, i);
      if (tableGet(&seen, value.ptr) || isWithin(scopeOf(value), op)) continue;
      tableSet(&seen, value.ptr, value.ptr);
      PUSH(arena, values, value);
    }
  }
  return values;
}

MlirAttribute attributeOf(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, stringRef(name));
}

void setAttribute(MlirOperation op, const char *name, MlirAttribute value) {
  if (value.ptr) mlirOperationSetAttributeByName(op, stringRef(name), value);
  else mlirOperationRemoveAttributeByName(op, stringRef(name));
}

MlirAttribute fieldOf(MlirAttribute dictionary, const char *name) {
  if (!dictionary.ptr || !mlirAttributeIsADictionary(dictionary)) return (MlirAttribute){0};
  return mlirDictionaryAttrGetElementByName(dictionary, stringRef(name));
}

const char *stringOf(MlirAttribute attribute) {
  if (!attribute.ptr || !mlirAttributeIsAString(attribute)) return NULL;
  MlirStringRef text = mlirStringAttrGetValue(attribute);
  return text.length ? text.data : "";
}

int64_t integerOf(MlirAttribute attribute) {
  if (!attribute.ptr || !mlirAttributeIsAInteger(attribute)) return 0;
  return mlirAttributeIsABool(attribute) ? mlirBoolAttrGetValue(attribute)
                                         : mlirIntegerAttrGetValueInt(attribute);
}

bool isI64(MlirAttribute attribute) {
  MlirContext context = mlirAttributeGetContext(attribute);
  return mlirAttributeIsAInteger(attribute) &&
         mlirTypeEqual(mlirAttributeGetType(attribute), mlirIntegerTypeGet(context, 64));
}

int64_t *wordsOf(Arena *arena, MlirAttribute array) {
  int count = (int)mlirDenseArrayGetNumElements(array);
  int64_t *words = NEW(arena, int64_t, count);
  for (int i = 0; i < count; i++) words[i] = mlirDenseI64ArrayGetElement(array, i);
  return words;
}

int elementCount(MlirAttribute array) {
  return array.ptr && mlirAttributeIsAArray(array) ? (int)mlirArrayAttrGetNumElements(array) : 0;
}

bool isPublic(MlirOperation symbol) {
  const char *visibility = stringOf(attributeOf(symbol, "sym_visibility"));
  return !visibility || strcmp(visibility, "public") == 0;
}

bool isCombiner(const char *name) {
  static const char *const ASSOCIATIVE[] = {
      "arith.addf",    "arith.mulf",  "arith.maximumf", "arith.minimumf", "arith.maxnumf",
      "arith.minnumf", "arith.addi",  "arith.muli",     "arith.maxsi",    "arith.minsi",
      "arith.maxui",   "arith.minui", "arith.andi",     "arith.ori",      "arith.xori"};
  for (int i = 0; i < LENGTH(ASSOCIATIVE); i++)
    if (strcmp(name, ASSOCIATIVE[i]) == 0) return true;
  return false;
}

MlirAttribute combinerIdentity(const char *name, MlirType type, bool isExact) {
  bool isMax = strstr(name, "max"), isMin = strstr(name, "min"), isProduct = strstr(name, "mul");
  if (mlirTypeIsAFloat(type))
    return mlirFloatAttrDoubleGet(mlirTypeGetContext(type), type,
                                  strstr(name, "num") ? NAN
                                  : isMax             ? -INFINITY
                                  : isMin             ? INFINITY
                                  : isProduct         ? 1.0
                                  : isExact           ? -0.0
                                                      : 0.0);
  uint64_t all = mlirTypeIsAIndex(type) ? UINT64_MAX : UINT64_MAX >> (64 - mlirIntegerTypeGetWidth(type));
  uint64_t greatest = strstr(name, "si") ? all >> 1 : all;
  return mlirIntegerAttrGet(type, (int64_t)(isMax                          ? all - greatest
                                            : isMin || strstr(name, "and") ? greatest
                                                                           : isProduct));
}

OpList assertionsOf(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root), assertions = {0};
  EACH(op, ops)
    if (opIs(*op, "cf.assert")) PUSH(arena, assertions, *op);
  return assertions;
}

int linalgInputCount(MlirOperation op) {
  if (opIs(op, "linalg.pack") || opIs(op, "linalg.unpack")) return 1;
  if (attributeOf(op, "operandSegmentSizes").ptr) return segmentSize(op, 0);
  return opIs(op, "linalg.reduce") ? operandCount(op) / 2 : operandCount(op) - 1;
}

bool isMemrefView(MlirOperation op) {
  return opIs(op, "memref.subview") || opIs(op, "memref.cast") || opIs(op, "memref.expand_shape") ||
         opIs(op, "memref.collapse_shape") || opIs(op, "memref.transpose") ||
         opIs(op, "memref.assume_alignment");
}

MlirValue rootBuffer(MlirValue buffer) {
  while (isMemrefView(definerOf(buffer))) buffer = operandAt(definerOf(buffer), 0);
  return buffer;
}

int dynamicDimsBefore(MlirType type, int dim) {
  int count = 0;
  for (int i = 0; i < dim; i++) count += mlirShapedTypeIsDynamicDim(type, i);
  return count;
}

void replaceArgument(MlirValue argument, int position) {
  MlirBlock block = mlirBlockArgumentGetOwner(argument);
  mlirValueSetType(argument, typeOf(argumentAt(block, position)));
  mlirValueReplaceAllUsesOfWith(argumentAt(block, position), argument);
  mlirBlockEraseArgument(block, (unsigned)position);
}

bool ignoresSignOfZero(Arena *arena, MlirOperation op) {
  Text flags = {.arena = arena};
  if (attributeOf(op, "fastmath").ptr) mlirAttributePrint(attributeOf(op, "fastmath"), textCollect, &flags);
  return strstr(textString(&flags), "nsz") || strstr(textString(&flags), "<fast>");
}

void moveOpsBefore(MlirBlock block, MlirOperation place) {
  MlirOperation end = mlirBlockGetTerminator(block);
  EACH_OP(op, block)
    if (op.ptr != end.ptr) mlirOperationMoveBefore(op, place);
}

MlirAttribute constantOf(MlirValue value) {
  MlirOperation op = definerOf(value);
  return opIs(op, "arith.constant") ? attributeOf(op, "value") : (MlirAttribute){0};
}

const char *typeString(Arena *arena, MlirType type) {
  Text text = {.arena = arena};
  mlirTypePrint(type, textCollect, &text);
  return textString(&text);
}

bool errorAt(Arena *arena, MlirLocation location, const char *format, ...) {
  Text text = {.arena = arena};
  va_list arguments;
  va_start(arguments, format);
  textFormatList(&text, format, arguments);
  va_end(arguments);
  mlirEmitError(location, textString(&text));
  return false;
}

TypeList partOfFunctionType(Arena *arena, MlirType function, bool isInputs) {
  TypeList types = {0};
  for (intptr_t i = 0;
       i < (isInputs ? mlirFunctionTypeGetNumInputs : mlirFunctionTypeGetNumResults)(function); i++)
    PUSH(arena, types, (isInputs ? mlirFunctionTypeGetInput : mlirFunctionTypeGetResult)(function, i));
  return types;
}

MlirOperation ancestorIn(MlirBlock block, MlirOperation op) {
  while (mlirOperationGetBlock(op).ptr != block.ptr) op = mlirOperationGetParentOperation(op);
  return op;
}

void textCollect(MlirStringRef piece, void *data) { textAppend(data, piece.data, piece.length); }

size_t byteOrderMarkLength(MlirStringRef text) {
  return text.length >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}
