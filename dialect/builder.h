// The one place where ops are made. A builder holds the insertion point and the current origin, and
// stamps that origin on all that it makes.
#pragma once

#include "dialect/types.h"

typedef struct {
  Arena *arena;
  MlirContext context;
  MlirBlock block;
  MlirOperation before; ///< Null to append.
  MlirLocation origin;
} Builder;

Builder builderAtEnd(Arena *arena, MlirBlock block, MlirLocation origin);
/// Inserts before `op`, with its origin.
Builder builderBefore(Arena *arena, MlirOperation op);
/// A builder with the same origin that appends to a new block, which no op holds yet.
Builder builderInNewBlock(const Builder *outer, int argumentCount, const MlirType *argumentTypes);

/// Adds to the current origin, and returns the one to put back when the scope ends.
MlirLocation enterOrigin(Builder *b, MlirLocation origin);

typedef struct {
  const char *name;
  MlirAttribute value; ///< Null leaves the attribute out.
} Field;

#define SPAN(Type)                                                                                           \
  struct {                                                                                                   \
    int count;                                                                                               \
    const Type *items;                                                                                       \
  }
typedef SPAN(MlirValue) Values;
typedef SPAN(MlirType) Types;
typedef SPAN(MlirBlock) Blocks;
typedef SPAN(Field) Fields;

#define SPAN_OF(Span, Type, ...) ((Span){sizeof((Type[]){__VA_ARGS__}) / sizeof(Type), (Type[]){__VA_ARGS__}})
#define VALUES(...) SPAN_OF(Values, MlirValue, __VA_ARGS__)
#define TYPES(...) SPAN_OF(Types, MlirType, __VA_ARGS__)
#define BLOCKS(...) SPAN_OF(Blocks, MlirBlock, __VA_ARGS__)
#define FIELDS(...) SPAN_OF(Fields, Field, __VA_ARGS__)
#define ALL(list) {(list).count, (list).items}

typedef struct {
  Values operands;
  Types results;
  Fields attributes;
  Blocks regions; ///< A block for each region; a null block leaves its region empty.
} OpParts;

MlirOperation buildOp(Builder *b, const char *name, OpParts parts);
MlirValue buildValue(Builder *b, const char *name, MlirType type, Values operands);
MlirValue buildValueWith(Builder *b, const char *name, MlirType type, Values operands, Fields attributes);
/// An op with the attributes of `like`, which also gives up its regions to it.
MlirOperation buildLike(Builder *b, const char *name, MlirOperation like, Values operands, Types results);
/// A `func.call`.
MlirOperation buildCall(Builder *b, const char *callee, Values arguments, Types results);
void insertOp(Builder *b, MlirOperation op);

/// The result has the type of the first operand.
MlirValue buildUnary(Builder *b, const char *name, MlirValue x);
MlirValue buildBinary(Builder *b, const char *name, MlirValue x, MlirValue y);
MlirValue buildSelect(Builder *b, MlirValue condition, MlirValue x, MlirValue y);

/// The predicates of `arith.cmpi` and `arith.cmpf`, by their numbers.
typedef enum {
  INT_EQ,
  INT_NE,
  INT_SLT,
  INT_SLE,
  INT_SGT,
  INT_SGE,
  INT_ULT,
  INT_ULE,
  INT_UGT,
  INT_UGE
} IntPredicate;
typedef enum {
  FLOAT_OEQ = 1,
  FLOAT_OGT,
  FLOAT_OGE,
  FLOAT_OLT,
  FLOAT_OLE,
  FLOAT_ONE,
  FLOAT_UGE = 10,
  FLOAT_UNE = 13,
  FLOAT_UNO
} FloatPredicate;

MlirValue compareIntegers(Builder *b, IntPredicate predicate, MlirValue x, MlirValue y);
MlirValue compareFloats(Builder *b, FloatPredicate predicate, MlirValue x, MlirValue y);

/// Constants of a scalar or vector type.
MlirValue buildConstant(Builder *b, MlirType type, MlirAttribute element);
MlirValue buildInteger(Builder *b, MlirType type, int64_t value);
MlirValue buildReal(Builder *b, MlirType type, double value);
MlirValue buildZero(Builder *b, MlirType type);

/// What kind of failure a `cf.assert` reports at run time.
#define ERROR_KIND_ATTRIBUTE "fuse.error"
void buildAssert(Builder *b, MlirValue condition, FuseStatusCode code, const char *message);
FuseStatusCode assertCode(MlirOperation assertion);

/// The type itself, unless it is a tensor or a vector.
MlirType elementOf(MlirType type);
/// The bytes of one element in memory.
int typeBytes(MlirType type);
/// Of an element; 64 for an `index`.
int typeBits(MlirType type);
/// `element` in a vector as long as `like`, or alone if `like` is no vector.
MlirType shapedLike(MlirType like, MlirType element);
/// The same for a tensor too.
MlirType withElement(MlirType like, MlirType element);
/// Whether it is no tensor, buffer or vector of several dimensions, so that the builders above take it.
bool isScalarOrRow(MlirType type);
MlirType integerType(const Builder *b, unsigned bits);
MlirType indexType(const Builder *b);

/// The low bits of `value`, as an attribute of an integer type.
MlirAttribute wrappedInteger(MlirType type, int64_t value);
MlirAttribute integerAttribute(const Builder *b, int64_t value);
MlirAttribute stringAttribute(const Builder *b, const char *text);
MlirAttribute arrayAttribute(const Builder *b, AttributeList items);
MlirAttribute dictionaryAttribute(const Builder *b, Fields fields);
MlirAttribute parseAttribute(const Builder *b, const char *text);
Field segmentsField(const Builder *b, int count, const int32_t *sizes);
