// When a step can put a result into the memory of a tensor that it is given.
#pragma once

#include "pipeline/linalg/analysis.h"

/// The tensor whose memory a step would best update to make `result`, or null: what a kernel scatters into, a
/// loop's input, or what a branch's result comes from by such updates. `known` keeps the answers.
MlirValue tiedOperand(Table *known, MlirValue result);

/// Whether the step uses `tensor` for nothing but to update it into `result`, which is tied to it.
bool onlyUpdates(MlirValue result, MlirValue tensor);

/// Whether a kernel's `result` can replace `tensor`, each element of which is read only for the same element
/// of the kernel's results.
bool canOverwrite(Analysis *a, MlirValue result, MlirValue tensor);
