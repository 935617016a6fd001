// Writes integer expressions as arith ops.
#pragma once

#include "dialect/builder.h"

/// Gives the value of an operand of an expression, in the type that is being built.
typedef MlirValue (*OperandValue)(Expr operand, void *data);

/// The ops for the outermost level of `e`, which is no symbol, loop or opaque atom. `type` is an
/// integer or index type, or a vector of one. No division can trap.
MlirValue buildExpr(Builder *b, MlirType type, Expr e, OperandValue valueOf, void *data);

/// How far the first step of `loop` moves `offset`, for typical sizes.
double firstStride(Expr offset, Expr loop);
