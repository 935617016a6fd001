// Elements that kernels hold as signless integers: those with a sign, those of less than a byte, and 8-bit
// floats, which compute in f32.
#include "dialect/glue.h"
#include "dialect/origins.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/formulas.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/sub_bytes.h"

#include <math.h>

typedef enum {
  HAS_INFINITY, ///< As in IEEE 754.
  LAST_IS_NAN,  ///< The greatest magnitude.
  MINUS_0_IS_NAN,
} Specials;

typedef struct {
  bool (*is)(MlirType);
  int digits, bias; ///< The former are the stored bits of the significand.
  Specials specials;
} Format;

static const Format *formatOf(MlirType type) {
  static const Format FORMATS[] = {
      {mlirTypeIsAFloat8E5M2, 2, 15, HAS_INFINITY},         {mlirTypeIsAFloat8E4M3, 3, 7, HAS_INFINITY},
      {mlirTypeIsAFloat8E3M4, 4, 3, HAS_INFINITY},          {mlirTypeIsAFloat8E4M3FN, 3, 7, LAST_IS_NAN},
      {mlirTypeIsAFloat8E5M2FNUZ, 2, 16, MINUS_0_IS_NAN},   {mlirTypeIsAFloat8E4M3FNUZ, 3, 8, MINUS_0_IS_NAN},
      {mlirTypeIsAFloat8E4M3B11FNUZ, 3, 11, MINUS_0_IS_NAN}};
  for (int i = 0; mlirTypeIsAFloat(type) && i < LENGTH(FORMATS); i++)
    if (FORMATS[i].is(type)) return &FORMATS[i];
  return NULL;
}

static bool isHeldAsInteger(MlirType element) {
  return formatOf(element) || isSubByte(element) ||
         (mlirTypeIsAInteger(element) && !mlirIntegerTypeIsSignless(element));
}

static MlirType heldElement(MlirType element) {
  if (!isHeldAsInteger(element)) return element;
  return mlirIntegerTypeGet(mlirTypeGetContext(element),
                            formatOf(element) || isSubByte(element) ? 8 : mlirIntegerTypeGetWidth(element));
}

int storageOf(MlirType element, DType *dtype) {
  if (mlirTypeIsAComplex(element))
    return 2 * (dtypeOf(mlirComplexTypeGetElementType(element), dtype) && isFloat(*dtype));
  *dtype = FUSE_U8;
  return formatOf(element) ||
         ((dtypeOf(element, dtype) || dtypeOf(heldElement(element), dtype)) && *dtype != FUSE_HANDLE);
}

/// Its arguments and results, and the arguments of its blocks.
static ValueList valuesDefinedBy(Arena *arena, MlirOperation op) {
  ValueList values = resultsOf(arena, op);
  for (int region = 0; region < regionCount(op); region++)
    for (MlirBlock block = blockOf(op, region); block.ptr; block = mlirBlockGetNextInRegion(block))
      for (int i = 0; i < argumentCount(block); i++) PUSH(arena, values, argumentAt(block, i));
  return values;
}

bool hasElements(Arena *arena, MlirOperation root, bool (*has)(MlirType)) {
  OpList ops = opsWithin(arena, root);
  EACH(op, ops) {
    ValueList values = valuesDefinedBy(arena, *op);
    EACH(value, values)
      if (has(elementOf(typeOf(*value)))) return true;
  }
  return false;
}

bool generalizeOps(Arena *arena, MlirOperation function) {
  bool succeeded = runPipeline(arena, function, "linalg-generalize-named-ops,convert-elementwise-to-linalg");
  restoreOrigins(arena, function);
  return succeeded;
}

MlirStringRef bytesOfConstant(MlirAttribute elements) {
  if (!mlirAttributeIsADenseElements(elements)) return glueResourceBytes(elements);
  MlirType element = elementOf(mlirAttributeGetType(elements));
  int64_t bytes = mlirTypeIsAComplex(element) ? 2 * typeBytes(mlirComplexTypeGetElementType(element))
                                              : typeBytes(element);
  int64_t count = mlirDenseElementsAttrIsSplat(elements) ? 1 : mlirElementsAttrGetNumElements(elements);
  return (MlirStringRef){mlirDenseElementsAttrGetRawData(elements), (size_t)(bytes * count)};
}

static MlirValue with(Builder *b, const char *name, MlirValue x, int64_t y) {
  return buildBinary(b, name, x, buildInteger(b, typeOf(x), y));
}

static MlirValue choose(Builder *b, IntPredicate predicate, MlirValue x, int64_t y, MlirValue chosen,
                        MlirValue otherwise) {
  return buildSelect(b, compareIntegers(b, predicate, x, buildInteger(b, typeOf(x), y)), chosen, otherwise);
}

static MlirValue as(Builder *b, const char *name, MlirType type, MlirValue x) {
  return buildValue(b, name, type, VALUES(x));
}

enum {
  DIGITS = 23,
  BIAS = 127,
  INFINITE = 0x7F800000,
  NOT_A_NUMBER = 0x7FC00000,
  SIGN = 0x80,
  MAGNITUDE = 0x7F
};

/// The least magnitude that is not a finite number.
static int firstSpecial(const Format *f) {
  return f->specials == HAS_INFINITY  ? SIGN - (1 << f->digits)
         : f->specials == LAST_IS_NAN ? MAGNITUDE
                                      : SIGN;
}

static MlirValue decode(Builder *b, const Format *f, MlirValue x) {
  MlirType word = integerType(b, 32), real = mlirF32TypeGet(b->context);
  MlirValue code = as(b, "arith.extui", word, as(b, "arith.bitcast", integerType(b, 8), x));
  MlirValue size = with(b, "arith.andi", code, MAGNITUDE), nan = buildInteger(b, word, NOT_A_NUMBER);
  MlirValue bits = with(b, "arith.addi", with(b, "arith.shli", size, DIGITS - f->digits),
                        (int64_t)(BIAS - f->bias) << DIGITS);
  MlirValue small = as(b, "arith.sitofp", real, size);
  small = buildBinary(b, "arith.mulf", small, buildReal(b, real, ldexp(1, 1 - f->bias - f->digits)));
  bits = choose(b, INT_SLT, size, 1 << f->digits, as(b, "arith.bitcast", word, small), bits);
  if (f->specials == MINUS_0_IS_NAN) bits = choose(b, INT_EQ, code, SIGN, nan, bits);
  else bits = choose(b, INT_SGE, size, firstSpecial(f), nan, bits);
  if (f->specials == HAS_INFINITY)
    bits = choose(b, INT_EQ, size, firstSpecial(f), buildInteger(b, word, INFINITE), bits);
  return as(b, "arith.bitcast", real,
            buildBinary(b, "arith.ori", bits, with(b, "arith.shli", with(b, "arith.andi", code, SIGN), 24)));
}

/// Rounds to nearest even. What is too large becomes infinite, or else NaN.
static MlirValue encode(Builder *b, MlirType type, MlirValue x) {
  const Format *f = formatOf(type);
  MlirType word = integerType(b, 32);
  int dropped = DIGITS - f->digits;
  MlirValue bits = as(b, "arith.bitcast", word, x), size = with(b, "arith.andi", bits, INT32_MAX);
  MlirValue odd = with(b, "arith.andi", with(b, "arith.shrui", size, dropped), 1);
  MlirValue code =
      with(b, "arith.addi", size, (INT64_C(1) << (dropped - 1)) - 1 - ((int64_t)(BIAS - f->bias) << DIGITS));
  code = with(b, "arith.shrui", buildBinary(b, "arith.addi", code, odd), dropped);
  // Adding a float whose last place is the least denormal rounds to a count of those.
  MlirValue rounder = buildReal(b, typeOf(x), ldexp(1, 1 - f->bias + dropped));
  MlirValue small =
      as(b, "arith.bitcast", word, buildBinary(b, "arith.addf", buildUnary(b, "math.absf", x), rounder));
  code = choose(b, INT_SLT, size, (int64_t)(BIAS + 1 - f->bias) << DIGITS, with(b, "arith.andi", small, 0xFF),
                code);
  code = with(b, "arith.minui", code, firstSpecial(f));
  if (f->specials == HAS_INFINITY)
    code = choose(b, INT_SGT, size, INFINITE, buildInteger(b, word, firstSpecial(f) | 1 << (f->digits - 1)),
                  code);
  MlirValue withSign =
      buildBinary(b, "arith.ori", code, with(b, "arith.andi", with(b, "arith.shrui", bits, 24), SIGN));
  if (f->specials == MINUS_0_IS_NAN) withSign = choose(b, INT_EQ, code, 0, code, withSign);
  return as(b, "arith.bitcast", type, as(b, "arith.trunci", integerType(b, 8), withSign));
}

static void computeInF32(Builder *b, MlirOperation op) {
  MlirType type = typeOf(resultAt(op, 0)), real = mlirF32TypeGet(b->context),
           computed = formatOf(type) ? real : type;
  ValueList operands = operandsOf(b->arena, op);
  bool hasSmall = formatOf(type);
  EACH(operand, operands) {
    hasSmall |= formatOf(typeOf(*operand)) != NULL;
    if (formatOf(typeOf(*operand))) *operand = decode(b, formatOf(typeOf(*operand)), *operand);
  }
  if (!hasSmall) return;
  MlirValue x = operands.items[0];
  if (!opIs(op, "arith.extf") && !opIs(op, "arith.truncf"))
    x = repeatOp(b, op, (Values)ALL(operands), computed);
  else if (!mlirTypeEqual(typeOf(x), computed))
    x = as(b, typeBytes(typeOf(x)) < typeBytes(computed) ? "arith.extf" : "arith.truncf", computed, x);
  mlirValueReplaceAllUsesOfWith(resultAt(op, 0), formatOf(type) ? encode(b, type, x) : x);
  mlirOperationDestroy(op);
}

static MlirAttribute heldConstant(MlirAttribute value, MlirType type) {
  if (!mlirTypeIsAShaped(type)) {
    MlirType box = mlirRankedTensorTypeGet(0, NULL, mlirAttributeGetType(value), (MlirAttribute){0});
    return mlirDenseElementsAttrGetSplatValue(
        heldConstant(mlirDenseElementsAttrSplatGet(box, value), withElement(box, type)));
  }
  MlirStringRef bytes = bytesOfConstant(value);
  return mlirDenseElementsAttrRawBufferGet(type, bytes.length, bytes.data);
}

bool storeAsIntegers(Arena *arena, MlirOperation function) {
  if (!hasElements(arena, function, isHeldAsInteger)) return true;
  if (!generalizeOps(arena, function)) return false;
  expandScalarOps(arena, function);
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    bool moves = opIs(*op, "arith.constant") || opIs(*op, "arith.select") || opIs(*op, "arith.bitcast");
    Builder b = builderBefore(arena, *op);
    if (!moves && resultCount(*op) == 1 && (opInDialect(*op, "arith") || opInDialect(*op, "math")))
      computeInF32(&b, *op);
  }
  computeInBytes(arena, function);
  ops = opsWithin(arena, function);
  EACH(op, ops) {
    ValueList values = valuesDefinedBy(arena, *op);
    EACH(value, values) {
      MlirType type = typeOf(*value);
      if (!isHeldAsInteger(elementOf(type))) continue;
      mlirValueSetType(*value, withElement(type, heldElement(elementOf(type))));
      if (constantOf(*value).ptr)
        setAttribute(*op, "value", heldConstant(constantOf(*value), typeOf(*value)));
    }
    bool isCast = (opIs(*op, "builtin.unrealized_conversion_cast") || opIs(*op, "tensor.bitcast")) &&
                  operandCount(*op) == 1 && resultCount(*op) == 1;
    if (!isCast || !mlirTypeEqual(typeOf(operandAt(*op, 0)), typeOf(resultAt(*op, 0)))) continue;
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), operandAt(*op, 0));
    mlirOperationDestroy(*op);
  }
  return true;
}
