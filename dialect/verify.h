// What the verifiers share. Each emits an error before it returns false.
#pragma once

#include "dialect/types.h"

#define REJECT(format, ...) errorAt(pool->arena, locationOf(op), "%s: " format, opName(op), ##__VA_ARGS__)

/// Whether a node may take or give a value of this type.
bool isGraphValue(ExprPool *pool, MlirType type);
/// Whether both are tensors or handles that differ in strides at most.
bool differInStrides(ExprPool *pool, MlirType a, MlirType b);
/// Checks that a block holds nodes, and ends with the op `terminator`.
bool verifyNodes(ExprPool *pool, MlirOperation op, int region, const char *terminator);

// In verify_nodes.c.

bool verifyWrite(ExprPool *pool, MlirOperation op);
bool verifyScalar(ExprPool *pool, MlirOperation op);
bool verifyAssert(ExprPool *pool, MlirOperation op);
bool verifyConstrain(ExprPool *pool, MlirOperation op);
bool verifyIf(ExprPool *pool, MlirOperation op);
bool verifyWhile(ExprPool *pool, MlirOperation op);
/// For `fuse.strict` and `fuse.group`.
bool verifyWrapper(ExprPool *pool, MlirOperation op);
