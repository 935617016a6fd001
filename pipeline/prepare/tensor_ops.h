// Rewrites the ops that other compilers use beside structured ones as linalg.generic.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Builds the equal of `op` at the function's insertion point and returns it. Returns null, having built
/// nothing, if there is no rule for the op or its sizes are unknown.
MlirValue rewriteTensorOp(Function *f, Analysis *a, MlirOperation op);

/// A generic that copies `tensor` into one of `type`.
MlirValue buildCopy(Function *f, MlirValue tensor, const Shape *shape, MlirType type);
/// A generic that fills a tensor of `type` with `scalar`.
MlirValue buildFill(Function *f, MlirValue scalar, const Shape *shape, MlirType type);
