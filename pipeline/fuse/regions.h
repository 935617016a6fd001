// The check that the work of a strict region is one kernel.
#pragma once

#include "pipeline/fuse/plan.h"

/// Anchors each region that has several kernels. Returns whether there was one.
bool anchorFailedRegions(const Plan *plan);
/// Emits an error for each checked region that has several kernels or an unfused operator.
bool checkRegions(const Plan *plan);
