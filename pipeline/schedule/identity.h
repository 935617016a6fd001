// Tells equal kernels apart from others, by all that their code depends on and nothing of their origins.
#pragma once

#include "pipeline/linalg/function.h"
#include "pipeline/machine/machine.h"

/// The place that equal kernels with equal schedules and the same `tag` share, within one context.
void **slotForKernel(Interner *interner, MlirOperation kernel, const void *tag);

/// A name such as `k_3fa9c2d10b7e55aa`, which a kernel on buffers has in any process and any graph. It covers
/// the hinted sizes and the machine's registers, and not the kernel's schedules. `hashes` saves work between
/// calls.
const char *kernelKey(ExprPool *pool, const Machine *machine, MlirOperation kernel, Table *hashes);
bool isKernelKey(const char *name);
