#include "dialect/scalars.h"

#include "dialect/verify.h"

#include <string.h>

ArithKind arithKind(const char *name) {
  static const char *const NAMES[ARITH_KIND_COUNT] = {
      "add", "sub", "mul", "floordiv", "mod", "min", "max", "truediv", "eq",  "ne",
      "lt",  "le",  "gt",  "ge",       "and", "or",  "not", "neg",     "int", "float"};
  ArithKind kind = 0;
  while (kind < ARITH_KIND_COUNT && strcmp(name, NAMES[kind]) != 0) kind++;
  return kind;
}

DType arithOperandType(ArithKind kind, int count, const ValueType *operands) {
  if (kind >= ARITH_AND && kind <= ARITH_NOT) return FUSE_BOOL;
  bool isReal = kind == ARITH_TRUEDIV || kind == ARITH_FLOAT;
  for (int i = 0; i < count; i++) isReal |= isFloat(operands[i].dtype);
  return isReal ? FUSE_F64 : FUSE_I64;
}

/// Null unless the result is a size too. A divisor that may be 0 needs a check at run time.
static Expr sizeArithmetic(ArithKind kind, Expr x, Expr y) {
  if (!x || !y) return NULL;
  switch (kind) {
  case ARITH_ADD: return exprAdd(x, y);
  case ARITH_SUB: return exprSubtract(x, y);
  case ARITH_MUL: return exprMultiply(x, y);
  case ARITH_FLOORDIV: return y->low > 0 ? exprFloorDivide(x, y) : NULL;
  case ARITH_MOD: return y->low > 0 ? exprModulo(x, y) : NULL;
  case ARITH_MIN: return exprMin(x, y);
  case ARITH_MAX: return exprMax(x, y);
  case ARITH_NEG: return exprScale(x, -1);
  default: return NULL;
  }
}

static const char *inferArith(ExprPool *pool, const char *name, int count, const ValueType *operands,
                              ValueType *result) {
  ArithKind kind = arithKind(name);
  if (kind == ARITH_KIND_COUNT) return arenaFormat(pool->arena, "there is no kind '%s'", name);
  if (count != (kind >= ARITH_NOT ? 1 : 2))
    return arenaFormat(pool->arena, "'%s' takes %s", name,
                       kind >= ARITH_NOT ? "one operand" : "two operands");
  for (int i = 0; i < count; i++)
    if (!operands[i].isScalar) return "the operands must be scalars or sizes";
  *result = (ValueType){.dtype = kind >= ARITH_EQ && kind <= ARITH_NOT ? FUSE_BOOL
                                 : kind == ARITH_INT ? FUSE_I64
                                                     : arithOperandType(kind, count, operands),
                        .isScalar = true,
                        .value = sizeArithmetic(kind, operands[0].value, operands[count - 1].value)};
  return pool->overflowed ? "a size overflows 64 bits" : NULL;
}

static const char *inferItem(ExprPool *pool, const ValueType *input, ValueType *result) {
  if (input->isScalar || input->dtype == FUSE_HANDLE || !exprIs(elementTotal(pool, &input->shape), 1))
    return "the operand must be a tensor of one element";
  DType dtype = isFloat(input->dtype) ? FUSE_F64 : input->dtype == FUSE_BOOL ? FUSE_BOOL : FUSE_I64;
  *result = (ValueType){.dtype = dtype, .isScalar = true};
  return NULL;
}

static const char *inferDim(const ValueType *input, int64_t dim, ValueType *result) {
  int rank = input->shape.rank;
  if (dim < -rank || dim >= rank) return "the operand has no such dimension";
  *result = (ValueType){
      .dtype = FUSE_I64, .isScalar = true, .value = input->shape.sizes[dim < 0 ? dim + rank : dim]};
  return NULL;
}

const char *inferScalar(ExprPool *pool, MlirOperation op, ValueType *result) {
  ValueType *types = NEW(pool->arena, ValueType, operandCount(op) + 1);
  for (int i = 0; i < operandCount(op); i++)
    if (!isGraphValue(pool, typeOf(operandAt(op, i))) || !readType(pool, typeOf(operandAt(op, i)), &types[i]))
      return "a scalar must be an f64, an i64, an i1 or a size";
  if (opIs(op, "fuse.item")) return inferItem(pool, types, result);
  if (opIs(op, "fuse.dim")) return inferDim(types, integerOf(attributeOf(op, "dim")), result);
  return inferArith(pool, stringOf(attributeOf(op, "kind")), operandCount(op), types, result);
}

bool isCondition(ExprPool *pool, MlirType type) {
  ValueType value;
  return readType(pool, type, &value) && value.dtype == FUSE_BOOL &&
         exprIs(elementTotal(pool, &value.shape), 1);
}

bool isGuard(MlirOperation op) { return opIs(op, "fuse.assert") || opIs(op, "fuse.constrain"); }

bool isScalarNode(MlirOperation op) {
  return isGuard(op) || opIs(op, "fuse.item") || opIs(op, "fuse.dim") || opIs(op, "fuse.arith");
}
