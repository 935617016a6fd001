// Origins: the graph nodes that an op came from, kept in its location.
//
// One origin is `fused<{target = ..., module = ...}>["name"(stack)]`, where the stack is a chain of call
// sites. Any other location that is not fused, such as a file and line, is one origin too. A fused
// location without a target is the union of its parts.
#pragma once

#include "dialect/ir.h"
#include "dialect/support/table.h"
#include <fuse-mlir/types.h>

MlirLocation originCreate(MlirContext context, const FuseOrigin *origin);

/// A set of origins, in the order in which they were added.
typedef struct {
  LIST(MlirLocation) members;
  Table seen;
} OriginSet;

static inline OriginSet originSetIn(Arena *arena) { return (OriginSet){.seen = {.arena = arena}}; }
void originSetAdd(OriginSet *set, MlirLocation location);
/// Unknown if the set is empty.
MlirLocation originSetLocation(const OriginSet *set, MlirContext context);

MlirLocation originUnite(Arena *arena, MlirLocation a, MlirLocation b);
bool hasOrigin(MlirLocation location);

/// Reads one member of an OriginSet. The strings are copied into `arena`, and none is null.
FuseOrigin originRead(Arena *arena, MlirLocation origin);

/// Text such as `model.py:12 (relu_1)` for the first origin of `location`; empty if it has none.
const char *originString(Arena *arena, MlirLocation location);

/// Gives each op within `root` that has none the origin of its first user, or else of the op around it.
void restoreOrigins(Arena *arena, MlirOperation root);
/// Emits an error for the first op within `root` that has no origin.
bool verifyOrigins(Arena *arena, MlirOperation root);
