// The nodes that compute or check a scalar: `fuse.item`, `fuse.dim`, `fuse.arith`, `fuse.assert` and
// `fuse.constrain`.
#pragma once

#include "dialect/types.h"

typedef enum {
  ARITH_ADD,
  ARITH_SUB,
  ARITH_MUL,
  ARITH_FLOORDIV,
  ARITH_MOD,
  ARITH_MIN,
  ARITH_MAX,
  ARITH_TRUEDIV,
  ARITH_EQ,
  ARITH_NE,
  ARITH_LT,
  ARITH_LE,
  ARITH_GT,
  ARITH_GE,
  ARITH_AND,
  ARITH_OR,
  ARITH_NOT,
  ARITH_NEG,
  ARITH_INT,
  ARITH_FLOAT,
  ARITH_KIND_COUNT
} ArithKind;

/// ARITH_KIND_COUNT if there is no such kind.
ArithKind arithKind(const char *name);
/// The dtype that the operands are converted to.
DType arithOperandType(ArithKind kind, int count, const ValueType *operands);

/// The type of what a `fuse.item`, a `fuse.dim` or a `fuse.arith` gives. Returns null, or why it is
/// malformed.
const char *inferScalar(ExprPool *pool, MlirOperation op, ValueType *result);

/// Whether it is an `i1`, or a tensor of one bool.
bool isCondition(ExprPool *pool, MlirType type);

/// Whether the op is `fuse.assert` or `fuse.constrain`.
bool isGuard(MlirOperation op);
/// Whether it is any of the five.
bool isScalarNode(MlirOperation op);
