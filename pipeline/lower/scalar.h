// Arithmetic on one element, with PyTorch's semantics. The bodies in the op table are made of these.
// Operands of one call have the same dtype, which is never a 16-bit float.
#pragma once

#include "dialect/builder.h"

typedef struct {
  MlirValue value;
  DType type;
} Scalar;

Scalar scalarLiteral(Builder *b, DType type, double value);
Scalar scalarInteger(Builder *b, DType type, int64_t value);
/// Takes and gives any dtype. Floats round to nearest even, or truncate on the way to an integer.
Scalar scalarCast(Builder *b, Scalar x, DType type);

Scalar scalarAdd(Builder *b, Scalar x, Scalar y);
Scalar scalarSubtract(Builder *b, Scalar x, Scalar y);
Scalar scalarMultiply(Builder *b, Scalar x, Scalar y);
Scalar scalarDivide(Builder *b, Scalar x, Scalar y);
Scalar scalarNegate(Builder *b, Scalar x);
Scalar scalarAbsolute(Builder *b, Scalar x);
Scalar scalarMaximum(Builder *b, Scalar x, Scalar y);
Scalar scalarMinimum(Builder *b, Scalar x, Scalar y);

Scalar scalarAnd(Builder *b, Scalar x, Scalar y);
Scalar scalarOr(Builder *b, Scalar x, Scalar y);
Scalar scalarXor(Builder *b, Scalar x, Scalar y);
Scalar scalarNot(Builder *b, Scalar x);
Scalar scalarShiftLeft(Builder *b, Scalar x, Scalar y);
Scalar scalarShiftRight(Builder *b, Scalar x, Scalar y);

Scalar scalarEqual(Builder *b, Scalar x, Scalar y);
Scalar scalarNotEqual(Builder *b, Scalar x, Scalar y);
Scalar scalarLess(Builder *b, Scalar x, Scalar y);
Scalar scalarAtMost(Builder *b, Scalar x, Scalar y);
Scalar scalarGreater(Builder *b, Scalar x, Scalar y);
Scalar scalarAtLeast(Builder *b, Scalar x, Scalar y);
Scalar scalarIsInfinite(Builder *b, Scalar x);
Scalar scalarWhere(Builder *b, Scalar condition, Scalar x, Scalar y);

/// An op of the math dialect. Only rounding is applied to integers, and leaves them as they are.
Scalar scalarMath(Builder *b, const char *name, Scalar x);
Scalar scalarMath2(Builder *b, const char *name, Scalar x, Scalar y);

// In quotients.c. An integer divisor of zero is a run-time error. `stored` is the dtype of the result.

Scalar scalarFloorDivide(Builder *b, Scalar x, Scalar y);
Scalar scalarTruncDivide(Builder *b, Scalar x, Scalar y, DType stored);
Scalar scalarRemainder(Builder *b, Scalar x, Scalar y);
Scalar scalarFmod(Builder *b, Scalar x, Scalar y);
Scalar scalarPower(Builder *b, Scalar x, Scalar y, DType stored);

/// Whether `x` is a constant, and then its value.
bool scalarConstant(Scalar x, double *value);
