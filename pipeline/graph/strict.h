// What counts as the work of a strict region.
#pragma once

#include "dialect/ir.h"

/// Takes guards, and the nodes that only they need, out of their regions.
void exemptGuards(Arena *arena, MlirOperation graph);
/// For a node of a region that can be in no kernel, its signature and the reason; otherwise null.
const char *whyUnfused(Arena *arena, MlirOperation node);
