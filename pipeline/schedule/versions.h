// Reads a kernel, and schedules it for each class of its sizes, and perhaps once more for its short sizes.
//
// A short innermost dimension is unrolled, shuffled or left without a loop, but only if its size is a
// constant. Such sizes are channels and coordinates, which seldom change between calls.
#pragma once

#include "pipeline/linalg/analysis.h"
#include "pipeline/schedule/select.h"

/// A kernel's code for all sizes, or for some.
typedef struct {
  KernelContext context;
  Expr applies;          ///< 1 for the sizes that it takes, and 0 for others.
  int partEnd, phaseEnd; ///< Its own are before these, and after those of the version before.
} Version;

typedef struct {
  const char *reference;    ///< If set, why the kernel cannot be vectorized.
  LIST(Version *) versions; ///< The first takes the hinted sizes.
  Selection selection;
} ScheduledKernel;

/// Keeps the schedules that the kernel has, and guesses the rest. Emits an error before it returns false.
bool scheduleKernel(Analysis *a, const Machine *machine, MlirOperation kernel, ScheduledKernel *scheduled);
/// The `fuse.order` of a kernel that the runtime sorts for, or null.
MlirOperation sortIn(MlirOperation kernel);
