// Reads linalg on tensors as integer expressions: the shape of each tensor, the value of each index,
// and the loops and accesses of each structured op. Nothing here depends on an op's name within linalg.
//
// Answers are kept by address, so ops must not be erased while an analysis is in use.
#pragma once

#include "pipeline/linalg/function.h"
#include "pipeline/linalg/nest.h"

typedef struct {
  ExprPool *pool;
  MlirOperation function;
  Table shapes, indices, structured;
  int depth;
} Analysis;

Analysis analysisOf(ExprPool *pool, MlirOperation function);

/// The type of the dialect that describes an argument, a buffer, or what a call-out, a branch or a loop
/// gives; else null.
MlirType declaredType(const Analysis *a, MlirValue value);
/// Null if some size is not an expression of the function's symbols.
const Shape *shapeOf(Analysis *a, MlirValue tensor);

/// The value of an `index`, in terms of symbols and the loops of the op whose body holds it. What has
/// no such form is an opaque atom whose source is its MlirValue.
Expr indexOf(Analysis *a, MlirValue value);
/// The same, but null unless it is made of symbols alone.
Expr sizeOf(Analysis *a, MlirValue value);

/// Reads an `arith.cmpi` of indices as `*value >= 0`, or as `*value == 0` if `*isEquality`.
bool readComparison(Analysis *a, MlirValue condition, Expr *value, bool *isEquality);

Expr readAffineExpr(ExprPool *pool, MlirAffineExpr affine, const Expr *dims, const Expr *symbols);

/// The elements of a tensor that an op reads or writes, by the op's loops.
typedef struct {
  MlirValue tensor; ///< Or a scalar operand, with rank 0.
  int rank;
  Expr index[MAX_RANK];
  bool guarded; ///< Read only in some iterations.
} Access;

typedef struct {
  MlirOperation op;
  ExprPool *pool;
  int loopCount;
  Expr extents[MAX_NEST_LOOPS];
  LoopSet reduced; ///< Loops of extent 1 are in no set.
  int inputCount;
  Access *operands;   ///< The inputs, then the destinations.
  LIST(Access) reads; ///< The operands that the body uses, and its `tensor.extract` ops.
  double cost;        ///< Of one iteration, as in scalar_ops.h.
  int valueCount;     ///< In its body, with the scalars that it captures.
  /// Why the vectorizer cannot take it, or null. If set, the other fields may be incomplete.
  const char *unsupported;
  bool hasAssertions;
  bool lacksCombiner; ///< The only reason is that it does not reduce with one associative op for each result.
  bool isPartial;     ///< The reason is that it does not write each element of a result exactly once.
} Structured;

MlirAffineMap indexingMapOf(MlirOperation op, int operand);
/// Null unless `op` is a structured op of linalg.
const Structured *structuredOf(Analysis *a, MlirOperation op);

/// For result `result` of a reduction: the op that combines, and its operand that is not the accumulator.
MlirOperation combinerOf(const Structured *s, int result, MlirValue *element);

LoopSet loopsOfAccess(const Access *access);
/// Whether the op only moves the elements of one tensor, perhaps with a constant between them.
bool isCopy(const Structured *s);

/// A 3x3 or 4x4 window is unrolled. A row of 16 is not: it fills a vector by itself.
enum { SHORT_EXTENT = 4, SHORT_TOTAL = 16 };
/// Whether a reduction is so short that it is unrolled, and so behaves as a pointwise op.
bool isShortReduction(const Structured *s);
/// Whether a long reduction streams several operands, and reuses one of them along a parallel loop.
bool isContraction(const Structured *s);

/// Gives each parallel loop its position in result `result`.
void loopsAtResult(const Structured *s, int result, const Expr *index, Expr *byLoop);

/// A way to replace a loop by two, `high * factor + low`, that removes a division from `e`.
bool findSplit(Expr e, Expr *loop, Expr *factor);
