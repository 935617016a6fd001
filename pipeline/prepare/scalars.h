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
/// The same for a comparison; null if it is unsigned and a side may be negative.
Expr compareSizes(IntPredicate predicate, Expr x, Expr y);
/// `chosen` where `indicator` is 1, and `otherwise` where it is 0.
Expr chooseSize(Expr indicator, Expr chosen, Expr otherwise);

/// In shapes.c. The size that a scalar or an element of a list is, or null. It asserts what that assumes.
Expr followSize(Function *f, Analysis *a, MlirValue value);
Expr followListedSize(Function *f, Analysis *a, MlirValue list, int position);

/// The same op on other operands, with one result of `type`.
MlirValue repeatOp(Builder *b, MlirOperation op, Values operands, MlirType type);
/// Moves the ops of `block` to the builder, and gives what it yielded. Its own op must then be erased.
ValueList inlineBlock(Builder *b, MlirBlock block, Values arguments);
