// Builds one linalg.generic from the formula of an element.
#pragma once

#include "pipeline/linalg/function.h"

#include <mlir-c/AffineMap.h>

/// The parallel loops of a result, and as many reduced ones.
enum { MAX_NEST_LOOPS = 2 * MAX_RANK };

typedef struct {
  MlirValue tensor;
  int rank;
  int loops[MAX_NEST_LOOPS]; ///< For each dimension its loop, or -1 for position 0.
} NestInput;

typedef struct {
  Builder b; ///< Appends to the body, or to the innermost open guard.
  Function *function;
  MlirBlock body;
  Shape shape;   ///< Of the result; its dimensions are the first loops.
  MlirType type; ///< Of the result, if it is to hide sizes that the shape knows; otherwise null.
  int loopCount;
  Expr extents[MAX_NEST_LOOPS];
  Expr index[MAX_RANK]; ///< The position in the result, until the caller changes it.
  LIST(NestInput) inputs;
  Table indexValues;
} Nest;

Nest beginNest(Function *f, Shape shape);
/// A nest whose result has `type`, and so its static sizes in place of those of `shape`.
Nest beginTyped(Function *f, Shape shape, MlirType type);
Expr addReducedLoop(Nest *nest, Expr extent);

/// An `index` for an expression of the loops.
MlirValue indexValue(Nest *nest, Expr index);
/// An index for a value of type `index` that the body has computed.
Expr dataIndex(Nest *nest, MlirValue value);

/// An operand with an indexing map where loops index it directly, and otherwise `tensor.extract`.
MlirValue readElement(Nest *nest, MlirValue tensor, const Shape *shape, const Expr *index);

/// Ops between the two calls run only where every condition is at least 0.
typedef struct {
  Builder outer;
  MlirValue condition; ///< Null if it always holds.
} Guard;
Guard beginGuard(Nest *nest, int count, const Expr *conditions);
/// The same for `0 <= index < shape`.
Guard beginBoundsGuard(Nest *nest, const Shape *shape, const Expr *index);
/// `otherwise` must have been made before the guard began.
MlirValue endGuard(Nest *nest, Guard guard, MlirValue value, MlirValue otherwise);

MlirValue finishMap(Nest *nest, MlirValue element);
/// The same with a result for each element.
MlirOperation finishMaps(Nest *nest, Values elements);
/// Combines the elements over the reduced loops with the op `combiner`, starting from `identity`. An
/// extreme that is zero may have either sign.
MlirValue finishReduction(Nest *nest, MlirValue element, const char *combiner, MlirAttribute identity);

/// A generic that copies `tensor` into one of `type`.
MlirValue buildCopy(Function *f, MlirValue tensor, const Shape *shape, MlirType type);
/// A generic that fills a tensor of `type` with `scalar`.
MlirValue buildFill(Function *f, MlirValue scalar, const Shape *shape, MlirType type);
