// The dialect's types as C structs.
#pragma once

#include "dialect/dtype.h"
#include "dialect/expr/expr.h"
#include "dialect/ir.h"

enum { MAX_RANK = FUSE_MAX_RANK };

typedef struct {
  int rank;
  Expr sizes[MAX_RANK];
} Shape;

/// Any value of a graph. A handle is described as a tensor of rank 0.
typedef struct {
  DType dtype;
  Shape shape;
  Expr strides[MAX_RANK]; ///< In elements; row-major unless `hasStrides`.
  bool hasStrides;
  bool isScalar;
  Expr value; ///< Of a `!fuse.size`.
} ValueType;

/// Returns false unless `type` is a `!fuse.tensor`, `!fuse.size`, `!fuse.handle` or a scalar.
bool readType(ExprPool *pool, MlirType type, ValueType *result);
/// For a type that is known to be readable.
ValueType valueType(ExprPool *pool, MlirType type);
MlirType writeType(MlirContext context, const ValueType *type);

bool isGraphTensor(MlirType type);
/// Whether each result is a `!fuse.tensor`, and none a scalar, a size or a handle.
bool givesOnlyTensors(MlirOperation node);

ValueType denseType(DType dtype, Shape shape);
/// Sets the strides, and notes whether they differ from row-major ones.
void setStrides(ValueType *type, const Expr *strides);
/// For two types of equal sizes.
bool haveSameLayout(ExprPool *pool, MlirType a, MlirType b);

Expr elementTotal(ExprPool *pool, const Shape *shape);
/// The bytes from the first element to the end of the last, for strides that are not negative.
Expr byteSpan(ExprPool *pool, const ValueType *type);
/// Writes the dimensions from outermost to innermost in memory. Returns whether they are provably
/// dense: no gaps and no overlap.
bool memoryOrder(const ValueType *type, int *order);

Expr linearIndex(ExprPool *pool, int rank, const Expr *index, const Expr *strides);
/// The row-major position of `index`, and its inverse.
Expr flattenIndex(ExprPool *pool, const Shape *shape, const Expr *index);
void unflattenIndex(const Shape *shape, Expr position, Expr *index);

/// The index in `shape` of the element that is at `digits` in a tensor of `count` `extents`. Dimensions
/// that neither is split nor merged across are kept apart, which needs no proof about their sizes.
void reshapeIndex(int count, const Expr *extents, const Expr *digits, const Shape *shape, Expr *index);

/// A size is stored as an i64 or a string. Returns null for anything else.
Expr readSize(ExprPool *pool, MlirAttribute attribute);
MlirAttribute writeSize(MlirContext context, Expr size);
MlirAttribute writeSizes(MlirContext context, int count, const Expr *sizes);

/// The builtin tensor, with `?` for each size that is not constant.
MlirType builtinTensorType(MlirType element, const Shape *shape);

/// Text such as `[s, 64]`.
const char *sizesString(Arena *arena, int count, const Expr *sizes);
const char *shapeString(Arena *arena, const Shape *shape);

/// Adds those of its value, sizes and strides, unless `symbols` has them.
void addSymbolsOfType(const ValueType *type, ExprList *symbols);
