// Brings a function that another compiler wrote into the form that our own lowering gives.
#pragma once

#include "dialect/ir.h"

/// Gives it a signature. It may be replaced by a copy. If `isForCalls`, it then takes and returns only what a
/// call can pass: scalars and tensors of our dtypes, and a tensor of rank 0 for a scalar result.
bool adoptFunction(Arena *arena, MlirOperation *function, bool isForCalls);
