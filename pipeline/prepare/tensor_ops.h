// Rewrites the ops that other compilers use beside structured ones as linalg.generic.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Builds the equal of `op` at the function's insertion point and returns it. Returns null, having built
/// nothing, if there is no rule for the op or its sizes are unknown.
MlirValue rewriteTensorOp(Function *f, Analysis *a, MlirOperation op);
