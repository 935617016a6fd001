// What shape rules share with each other, and with the lowerings that follow the same geometry.
#pragma once

#include "dialect/node.h"
#include "generated/shape_rules.h"

/// A set of dimensions, a bit for each.
typedef unsigned DimSet;

/// Adds a result, and returns true.
bool addResult(Node *node, DType dtype, Shape shape);

/// Makes a negative `dim` count from the end. A tensor of rank 0 has the dimensions of one of rank 1.
bool wrapDim(Node *node, int64_t dim, int rank, int *wrapped);
/// The dimensions in the list `name`, which must be distinct.
bool readDims(Node *node, const char *name, int rank, DimSet *dims);
bool readShape(Node *node, const char *name, Shape *shape);
bool appendSize(Node *node, Shape *shape, Expr size);

/// Widens `shape` so that `other` broadcasts to it. Only a constant 1 broadcasts.
bool broadcastInto(Node *node, Shape *shape, const Shape *other);
/// Checks that `other` broadcasts to `shape` as it is.
bool broadcastsTo(Node *node, const Shape *other, const Shape *shape, const char *name);

bool requireRank(Node *node, const char *name, int least, int most);
/// Holds if the operand is absent.
bool requireDType(Node *node, const char *name, DType dtype);
bool requireAccepted(Node *node, DType dtype);

/// The dtype that the operands of a pointwise node are converted to.
DType commonType(const Node *node);

/// The dimension named `dim` of the operand `input`, once inference has checked it.
int nodeDim(Node *node);
/// The reduced dimensions of a reduction.
DimSet reducedDims(Node *node);
/// Python's rule for a negative position.
Expr wrapPosition(Expr position, Expr size);
/// The first position that a slice reads.
Expr sliceStart(Node *node);

/// The two dimensions of a diagonal.
bool readDiagonal(Node *node, int *first, int *second);

/// Where `index` puts the dimensions of its broadcast indices.
typedef struct {
  DimSet dims;
  Shape indexShape;
  int position;
} Indexing;
bool readIndexing(Node *node, Indexing *indexing);
/// The shape of what is selected.
bool indexedShape(Node *node, const Indexing *indexing, Shape *shape);

/// A sliding window along one dimension.
typedef struct {
  Expr size;
  int64_t stride, padding, dilation;
} Window;
/// The window of a convolution or a pooling along the `axis`th of its `axes` dimensions.
bool readWindow(Node *node, int axis, int axes, Window *window);
/// The input position of element `tap` of the window for output position `output`.
Expr windowPosition(const Window *window, Expr output, Expr tap);
