// The function that takes the host's memrefs and runs one planned function's kernels.
#pragma once

#include "pipeline/embed/embed.h"

typedef struct {
  Host *host;
  ExprPool *pool;
  MlirOperation module, planned;
  Builder b;       ///< Appends to the function's body. An op with blocks is added after they are filled.
  Table sizes;     ///< From an expression to its value.
  Table addresses; ///< Of the planned function's arguments.
  Expr unbound;
  MlirValue frame, words, arena;
  MlirValue kept, isPrepared; ///< Null if no kernel runs once.
} Entry;

// In views.c. All integers are i64.

/// Where the elements of a memref lie. A complex number is a last dimension of two parts.
typedef struct {
  MlirValue address; ///< Of the first element, as an integer.
  int rank, bytes;
  MlirValue sizes[MAX_RANK], strides[MAX_RANK];
} View;

View viewOf(Builder *b, MlirValue memref);
MlirValue word(Builder *b, int64_t value);
MlirValue asPointer(Builder *b, MlirValue address);
MlirValue sizeIn(Entry *e, Expr size);
/// Calls a function of helpers.mlir. `result` may be null.
MlirValue callHelper(Builder *b, const char *name, MlirType result, Values arguments);
MlirValue addressOfSymbol(Builder *b, MlirAttribute name);
void assertAt(Builder *b, MlirValue condition, MlirLocation origin, const char *message);
void setWord(Entry *e, Builder *b, int position, MlirValue value);

// In steps.c.

/// Emits an error before it returns false.
bool buildSteps(Entry *e, Builder *b, MlirBlock block);
