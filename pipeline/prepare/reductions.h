// Reductions as other compilers write them, in the form that is vectorized: one associative op for each
// result.
#pragma once

#include "pipeline/linalg/trace.h"

/// Their operands must have been checked.
bool simplifyReductions(Arena *arena, MlirOperation function);

/// A nest over an op's results, which all have one indexing map, and the iteration that it stands at.
typedef struct {
  Nest nest;
  Visit at;
  Expr position, count; ///< Among the reduced iterations, and how many there are.
} Restatement;
/// It has the op's reduced loops only if `reduces`.
Restatement *restate(Function *f, Analysis *a, const Structured *s, bool reduces);
/// The element at the nest's index of a tensor with the results' shape.
MlirValue readResultLike(Restatement *r, MlirValue tensor);
/// The values of the body that depend on an accumulator, each with the set of those, as bits.
Table findAccumulated(Arena *arena, const Structured *s);

/// In selections.c. If the op compares and selects to find an extreme, and perhaps its position, builds its
/// results.
bool rebuildSelection(Function *f, Analysis *a, const Structured *s, MlirValue *results);
