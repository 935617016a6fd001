// Makes sure that another compiler's function stays inside its tensors. What cannot be proved is checked:
// before the call if it depends on sizes alone, and otherwise where it happens. Ops that the vectorizer
// cannot take are left to fuse-lower-reference, which checks all that they do.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Notes the function's own `tensor.extract` ops, before any is added that is right by construction.
void markExtracts(Arena *arena, MlirOperation function);
/// The sizes of tensors, and the operands of structured ops.
bool checkOperands(Arena *arena, MlirOperation function);
/// The marked ops, and index arithmetic that is read as if it could not overflow.
bool checkIndices(Arena *arena, MlirOperation function);

/// The position that a structured op's indexing map gives an operand, by loops of the op's extents.
void operandIndex(const Structured *s, int operand, Expr *index);
/// Whether checkOperands has settled that an operand's positions along one dimension lie inside it.
bool isSettled(Expr position, Expr size);
