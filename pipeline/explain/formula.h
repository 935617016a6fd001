// Writing the elements of a kernel's tensors as formulas, in Python's notation.
#pragma once

#include "pipeline/explain/reading.h"

/// How tightly text binds. It gets parentheses where a tighter one is needed.
typedef enum {
  BINDS_CONDITIONAL,
  BINDS_OR,
  BINDS_AND,
  BINDS_COMPARISON,
  BINDS_BITS,
  BINDS_SUM,
  BINDS_PRODUCT,
  BINDS_SIGN,
  BINDS_ATOM
} Binding;

typedef struct {
  const char *text;
  Binding binds;
} Phrase;

/// The formulas of one kernel.
typedef struct {
  Reading *r;
  Table names; ///< From a tensor, or an argument of the kernel, to its name. Others are written out in place.
  Table hidden;   ///< From a tensor that is a buffer to that ReportBuffer's `hidden`.
  Strings asides; ///< Such as `v0 = x[i0] * 2`, for the line that is being written.
  int asideCount, tensorCount;
} Formulas;

/// One iteration of a structured op, or with no op, the kernel's own scalars.
typedef struct {
  Formulas *f;
  const Structured *s;
  Expr byLoop[MAX_NEST_LOOPS]; ///< The op's loops, in terms of those of the line.
  Table phrases;               ///< From a scalar to its Phrase.
  int depth;
} Iteration;

// In formula.c.

Phrase elementPhrase(Iteration *it, MlirValue tensor, int rank, const Expr *index);
/// The name of a tensor as a whole.
const char *tensorName(Formulas *f, MlirValue tensor);

// In phrases.c.

Phrase scalarPhrase(Iteration *it, MlirValue value);
/// An index of the op's loops, in terms of the line's.
Expr indexHere(const Iteration *it, Expr index);
/// With parentheses, if it binds less tightly than `least`.
const char *boundText(Arena *arena, Phrase phrase, Binding least);
/// `x op y` or `op(x, y)`, for an op of two operands.
Phrase combinedPhrase(Arena *arena, MlirOperation op, Phrase x, Phrase y);
/// Such as `max` for `arith.maximumf`.
const char *functionName(const char *op);
