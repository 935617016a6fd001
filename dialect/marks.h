// The attributes that any node may carry beside its parameters.
#pragma once

#include "dialect/builder.h"

/// An integer that orders the node's reads and writes, until fuse-legalize has sorted the graph.
#define SEQUENCE_ATTRIBUTE "sequence"
/// The strict regions that the node is in, outermost first: dictionaries of `id`, `at` and perhaps
/// `unchecked`.
#define STRICT_ATTRIBUTE "fuse.strict"
/// In a partitioned graph, the number of the node's group. A node outside groups has one to itself.
#define GROUP_ATTRIBUTE "fuse.group"
/// Why the partitioner left the node outside groups.
#define UNSUPPORTED_ATTRIBUTE "fuse.unsupported"

/// `id` tells apart regions with the same origin.
MlirAttribute strictTag(const Builder *b, int64_t id, MlirLocation origin, bool checked);
/// Puts the op in those of the regions `tags` that it is not in yet, as outer ones.
void addStrictTags(Arena *arena, MlirOperation op, MlirAttribute tags);
/// The tag, or null.
MlirAttribute outermostRegion(MlirOperation op);

/// Gives an op that does some of the work of `node` its strict regions and its group.
void inheritMarks(MlirOperation op, MlirOperation node);
void removeMarks(MlirOperation op);
