// Interprets a kernel's linalg ops into terms. An op is evaluated at each index that a consumer asks
// for, so what fusion put together needs no memory in between.
#pragma once

#include "pipeline/linalg/analysis.h"
#include "pipeline/terms/program.h"

/// For a `fuse.kernel` on buffers. Returns null, or why it cannot be vectorized.
const char *readKernel(Analysis *a, MlirOperation kernel, KernelContext *context, Program *program);
