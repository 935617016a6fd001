// Brings a function that another compiler wrote into the form that our own lowering gives.
#pragma once

#include "dialect/ir.h"

/// Gives it a signature. It may be replaced by a copy. Scalar results become tensors of rank 0 if
/// `boxesResults`.
bool adoptFunction(Arena *arena, MlirOperation *function, bool boxesResults);
