// How loads and stores run through memory.
#pragma once

#include "pipeline/terms/program.h"

/// The longest stride that is read or written with whole vectors and a shuffle.
enum { MAX_SHUFFLED_STRIDE = 4 };

/// The loops in the order of falling `strides`, which are by loop number.
ExprList sortedBy(Arena *arena, ExprList loops, const double *strides);
/// The same by their strides in `offset`.
ExprList sortedByStride(Arena *arena, ExprList loops, Expr offset);
/// The one load that `term` is computed from, or null.
Term onlyLoad(Arena *arena, Term term);

/// Whether `load` is contiguous across one loop, and far from it along the other.
bool isTransposable(const Program *p, Term load, Expr along, Expr across);
/// The shared loop across which tiles of `load` can be transposed, so that it is contiguous along `vector`;
/// or null.
Expr transposedLoop(const Program *p, Term load, Expr vector);
