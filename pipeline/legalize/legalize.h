// What the passes on graphs share.
#pragma once

#include "dialect/ir.h"

/// In legalize.c. Replaces a `fuse.strict` or a `fuse.group` by its nodes. Emits an error for a cycle.
bool unwrapNodes(Arena *arena, MlirOperation wrapper);

/// In simplify.c. The graph must be sorted.
void simplifyGraph(Arena *arena, MlirOperation graph);
/// Replaces each node that gives a size by a `fuse.size`, which needs no operands.
void foldSizes(Arena *arena, MlirOperation graph);

/// Emits an error unless every value is defined before its uses, and strict regions have become tags.
bool checkSorted(Arena *arena, MlirOperation graph);
