// Run-time checks for the ops of a reference kernel that fuse-prepare-linalg could not see into.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Whether the kernel has such an op.
bool needsVerification(Analysis *a, MlirOperation kernel);
/// Takes the module's functions on tensors to loops on buffers, with a `cf.assert` before each access and
/// division. Emits an error before it returns false.
bool lowerWithVerification(Arena *arena, MlirOperation module, const char *toBuffers);
