// Strict regions: what counts as their work, and the check that it is one kernel.
#pragma once

#include "dialect/ir.h"

// In nodes.c, for graphs.

/// Takes guards, and the nodes that only they need, out of their regions.
void exemptGuards(Arena *arena, MlirOperation graph);
/// For a node of a region that can be in no kernel, its signature and the reason; otherwise null.
const char *whyUnfused(Arena *arena, MlirOperation node);

// In check.c, for plans.

struct Plan;
/// Anchors each region that has several kernels. Returns whether there was one.
bool anchorFailedRegions(const struct Plan *plan);
/// Emits an error for each checked region that has several kernels or an unfused operator.
bool checkRegions(const struct Plan *plan);
