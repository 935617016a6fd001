// The lowerings of the nodes that are not in the op table.
#pragma once

#include "dialect/scalars.h"
#include "pipeline/lower/lowering.h"

// In lower.c.

const Tensor *loweredValue(const Lowering *l, MlirValue original);
/// Records that `lowered` stands for `original`, and returns the record.
Tensor *bindLowered(Lowering *l, MlirValue original, MlirValue lowered);
MlirType loweredType(ExprPool *pool, MlirType type);
/// Lowers all but the terminator, at the function's insertion point. Emits an error before it returns false.
bool lowerBlock(Lowering *l, MlirBlock nodes);

// In checks.c.

/// Makes the call fail unless a fact about sizes holds: before any kernel runs, or inside a branch or a loop,
/// if that gets here.
void requireSize(Lowering *l, const Requirement *requirement);
/// For the nodes of dialect/scalars.h.
void lowerScalarNode(Lowering *l, MlirOperation op);
/// An `i1`, read from a tensor of rank 0 that is made for it.
MlirValue lowerCondition(Lowering *l, MlirValue condition);

// In numbers.c.

/// For `fuse.arith`. The operands have their own dtypes, and a kind that takes one gets it twice.
Scalar computeArith(Builder *b, ArithKind kind, Scalar x, Scalar y);

// In control.c.

bool lowerControlFlow(Lowering *l, MlirOperation op);
