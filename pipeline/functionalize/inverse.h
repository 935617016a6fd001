// Nodes that undo a view.
#pragma once

#include "dialect/node.h"

/// Adds nodes on behalf of one that is being replaced, with its origin and its marks.
typedef struct {
  Builder b;
  ExprPool *pool;
  MlirOperation node;
} NodeMaker;

/// `value`, converted and broadcast to `type`. It is new memory if `copies`.
MlirValue makeConverted(NodeMaker *maker, MlirValue value, MlirType type, bool copies);

/// `base`, the tensor that `view` was taken of, with the elements of the view replaced by `value`. Emits an
/// error and returns null if they cannot be.
MlirValue makeUpdated(NodeMaker *maker, MlirValue view, MlirValue base, MlirValue value);
