// A function of linalg on tensors while ops are added to it.
//
// Its attribute `fuse.signature` is a function type of the dialect's types. That names each symbolic
// size and gives the layout of each argument and result, which builtin tensors cannot.
#pragma once

#include "dialect/builder.h"

#define SIGNATURE_ATTRIBUTE "fuse.signature"
/// A dictionary of what each symbol typically is.
#define HINTS_ATTRIBUTE "fuse.hints"
/// On a linalg op: the dimensions of its result from outermost to innermost, should it be stored.
#define ORDER_ATTRIBUTE "fuse.memory_order"
/// On a kernel: the origin of the consumer that its `boundary` is about.
#define CONSUMER_ATTRIBUTE "fuse.consumer"

/// Null if the function has none.
MlirType signatureOf(MlirOperation function);
/// The same for a `fuse.call_out`.
MlirType callSignature(MlirOperation call);
/// A pool that knows the function's hints.
ExprPool *poolFor(Arena *arena, MlirOperation function);
/// The `func.func` ops of a module that have a signature.
OpList compiledFunctions(Arena *arena, MlirOperation module);

typedef struct {
  Builder b; ///< Where tensor ops go.
  ExprPool *pool;
  MlirOperation op;
  MlirOperation sizesEnd; ///< Sizes are computed before this placeholder, so they dominate all else.
  Table sizeValues;
  Expr unbound; ///< A symbol that was needed, and that no argument gives a value.
} Function;

Function openFunction(ExprPool *pool, MlirOperation function);
/// Emits an error and returns false if a symbol was unbound.
bool closeFunction(Function *f);

/// An `index` for an expression of symbols.
MlirValue sizeValue(Function *f, Expr size);
MlirValue emptyTensor(Function *f, MlirType type, const Shape *shape);
/// Makes the call fail before any kernel runs, unless `value` is 0 (or, if not `isEquality`, at least 0).
void assertSize(Function *f, Expr value, bool isEquality, FuseStatusCode code, const char *message);
