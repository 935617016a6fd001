// Short forms for reading and editing IR through the MLIR C API.
#pragma once

#include "dialect/support/text.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/IR.h>

typedef LIST(MlirOperation) OpList;
typedef LIST(MlirValue) ValueList;
typedef LIST(MlirType) TypeList;
typedef LIST(MlirAttribute) AttributeList;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared.
/// The loop's body may move or erase `op`.
#define EACH_OP(op, block)                                                                                   \
  for (MlirOperation op = mlirBlockGetFirstOperation(block), op##Next;                                       \
       op.ptr && (op##Next = mlirOperationGetNextInBlock(op), true); op = op##Next)
// NOLINTEND(bugprone-macro-parentheses)

static inline MlirStringRef stringRef(const char *text) { return mlirStringRefCreateFromCString(text); }
bool refIs(MlirStringRef ref, const char *text);
const char *refString(Arena *arena, MlirStringRef ref);
/// An MlirStringCallback that appends to the Text in `data`.
void textCollect(MlirStringRef piece, void *data);
/// The bytes of the mark that some editors start UTF-8 with; 0 if there is none.
size_t byteOrderMarkLength(MlirStringRef text);

/// Lives as long as the context.
const char *opName(MlirOperation op);
/// False for a null op.
bool opIs(MlirOperation op, const char *name);
bool opInDialect(MlirOperation op, const char *dialect);

static inline int operandCount(MlirOperation op) { return (int)mlirOperationGetNumOperands(op); }
static inline int resultCount(MlirOperation op) { return (int)mlirOperationGetNumResults(op); }
static inline int regionCount(MlirOperation op) { return (int)mlirOperationGetNumRegions(op); }
static inline int argumentCount(MlirBlock block) { return (int)mlirBlockGetNumArguments(block); }
static inline MlirValue operandAt(MlirOperation op, int i) { return mlirOperationGetOperand(op, i); }
static inline MlirValue resultAt(MlirOperation op, int i) { return mlirOperationGetResult(op, i); }
static inline MlirValue argumentAt(MlirBlock block, int i) { return mlirBlockGetArgument(block, i); }
static inline MlirType typeOf(MlirValue value) { return mlirValueGetType(value); }
static inline MlirLocation locationOf(MlirOperation op) { return mlirOperationGetLocation(op); }
static inline bool isUsed(MlirValue value) { return mlirValueGetFirstUse(value).ptr != NULL; }
static inline bool isTensor(MlirValue value) { return mlirTypeIsATensor(typeOf(value)); }
static inline MlirBlock blockOf(MlirOperation op, int region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}
static inline MlirOperation terminatorOf(MlirOperation op, int region) {
  return mlirBlockGetTerminator(blockOf(op, region));
}

/// Null for a block argument.
MlirOperation definerOf(MlirValue value);
/// The op whose region holds the definition of `value`.
MlirOperation scopeOf(MlirValue value);
bool isWithin(MlirOperation op, MlirOperation ancestor);
/// The op of `block` that is `op` or holds it. There must be one.
MlirOperation ancestorIn(MlirBlock block, MlirOperation op);
/// The number of operands in group `segment` of an op with `operandSegmentSizes`.
int segmentSize(MlirOperation op, int segment);

ValueList operandsOf(Arena *arena, MlirOperation op);
ValueList resultsOf(Arena *arena, MlirOperation op);
ValueList argumentsOf(Arena *arena, MlirBlock block);
TypeList typesOf(Arena *arena, ValueList values);
/// The inputs of a function type, or its results.
TypeList partOfFunctionType(Arena *arena, MlirType function, bool isInputs);
OpList opsOf(Arena *arena, MlirBlock block);
/// `root` and all that it holds, each op before those within it.
OpList opsWithin(Arena *arena, MlirOperation root);
/// The operands of `op`, then the values from outside it that its regions use, each once.
ValueList valuesUsedBy(Arena *arena, MlirOperation op);

/// Null if absent.
MlirAttribute attributeOf(MlirOperation op, const char *name);
/// A null value removes the attribute.
void setAttribute(MlirOperation op, const char *name, MlirAttribute value);
MlirAttribute fieldOf(MlirAttribute dictionary, const char *name);
/// The text of a string attribute, which lives as long as the context; null for a null attribute.
const char *stringOf(MlirAttribute attribute);
int64_t integerOf(MlirAttribute attribute);
bool isI64(MlirAttribute attribute);
/// A copy of the elements of an `array<i64>`.
int64_t *wordsOf(Arena *arena, MlirAttribute array);
/// 0 for a null attribute.
int elementCount(MlirAttribute array);
static inline MlirAttribute elementAt(MlirAttribute array, int i) {
  return mlirArrayAttrGetElement(array, i);
}
static inline MlirType functionTypeOf(MlirOperation op) {
  return mlirTypeAttrGetValue(attributeOf(op, "function_type"));
}

/// Whether a symbol can be seen from outside its module.
bool isPublic(MlirOperation symbol);

/// Whether `name` is an associative op of the arith dialect, with which elements can be reduced.
bool isCombiner(const char *name);

/// The value that changes no result of such an op. That of a sum of floats is -0 if `isExact`, and otherwise
/// 0.
MlirAttribute combinerIdentity(const char *name, MlirType type, bool isExact);
/// Whether the op's `fastmath` flags say so.
bool ignoresSignOfZero(Arena *arena, MlirOperation op);

/// Moves the ops of a block, but for its terminator, to just before `place`.
void moveOpsBefore(MlirBlock block, MlirOperation place);

/// The `cf.assert` ops within `root`.
OpList assertionsOf(Arena *arena, MlirOperation root);
/// Of a linalg op on tensors or on buffers. Its other operands are its destinations.
int linalgInputCount(MlirOperation op);
/// Whether the op's result is the memory of its first operand, seen in another way. False for a null op.
bool isMemrefView(MlirOperation op);
/// The buffer behind such views.
MlirValue rootBuffer(MlirValue buffer);
/// How many dynamic sizes a shaped type has before dimension `dim`.
int dynamicDimsBefore(MlirType type, int dim);
/// Has a block's argument take the type and the uses of the one at `position`, which is erased.
void replaceArgument(MlirValue argument, int position);

/// The value of an `arith.constant`, or null.
MlirAttribute constantOf(MlirValue value);

const char *typeString(Arena *arena, MlirType type);

/// Emits an error at `location`, and returns false.
bool errorAt(Arena *arena, MlirLocation location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
