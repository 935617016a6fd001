// The scalar ops in and between other compilers' linalg ops.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Removes the results of generics that nothing needs, such as the position that comes with a maximum.
void dropUnusedResults(Arena *arena, MlirOperation root);

/// Replaces what `op` and the ops within it compute from sizes alone by size expressions. The replaced ops
/// stay.
void foldSizeArithmetic(Function *f, Analysis *a, MlirOperation op);

/// 1 where a condition on sizes holds, and 0 elsewhere; null if it depends on anything else.
Expr indicatorOf(Analysis *a, MlirValue condition);
/// `chosen` where `indicator` is 1, and `otherwise` where it is 0.
Expr chooseSize(Expr indicator, Expr chosen, Expr otherwise);

/// The same op on other operands, with one result of `type`.
MlirValue repeatOp(Builder *b, MlirOperation op, Values operands, MlirType type);
/// Moves the ops of `block` to the builder, and gives what it yielded. Its own op must then be erased.
ValueList inlineBlock(Builder *b, MlirBlock block, Values arguments);
