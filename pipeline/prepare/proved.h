// Checks of positions that cannot fail, such as those of a gather at clamped indices. Fusion may put the
// clamp into another kernel, so they are dropped before it.
#pragma once

#include "dialect/ir.h"

/// In the structured ops that have assertions, erases those that hold, and choices that always go one way.
void dropProvedChecks(Arena *arena, MlirOperation function);
