// `fuse.insert` and `fuse.scan`, which linalg cannot express because some of their loops must run in order.
// Each ends a kernel, into which the producers of its values and positions fuse.
#pragma once

#include "pipeline/linalg/analysis.h"

static inline bool isOrdered(MlirOperation op) { return opIs(op, "fuse.insert") || opIs(op, "fuse.scan"); }

/// `fuse.order` needs its keys in memory, so it is a kernel by itself.
static inline bool isSort(MlirOperation op) { return opIs(op, "fuse.order"); }

/// The operand whose dimensions are the op's loops.
static inline MlirValue orderedValues(MlirOperation op) { return operandAt(op, opIs(op, "fuse.insert")); }

/// The op's loops, and its reads of all but the destination. `inOrder` gets the loops that are not parallel.
/// Null if some size is unknown.
const Structured *orderedStructure(Analysis *a, MlirOperation op, LoopSet *inOrder);

/// Replaces each op of the three within `root` by `scf.for` loops.
void expandOrderedOps(Arena *arena, MlirOperation root);
