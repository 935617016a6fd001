// Blocks that can hold kernels, and the LAYOUTS_ATTRIBUTE of the branches and loops that have them.
#pragma once

#include "pipeline/linalg/analysis.h"

void writeLayouts(MlirOperation op, TypeList types);
/// Gives `op` its layouts from the shapes of `values`. Returns false if one is unknown.
bool setLayouts(Analysis *a, MlirOperation op, ValueList values);
/// An op that cannot stand between kernels, or null.
MlirOperation findInseparable(Analysis *a, MlirBlock block);
