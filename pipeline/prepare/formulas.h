// The scalar ops of other compilers' linalg, in terms of those that fusion and the vectorizer read.
#pragma once

#include "dialect/builder.h"

/// Replaces the ops of the index dialect within `root` by those of arith.
void expandIndexOps(Arena *arena, MlirOperation root);
/// Replaces each op within `root` that is a formula of simpler ones.
void expandScalarOps(Arena *arena, MlirOperation root);

/// In rounding.c. Null, having built nothing, if the op rounds rightly as it is.
MlirValue expandRounding(Builder *b, MlirOperation op);
