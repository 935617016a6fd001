// Gives a function from another compiler the signature that a lowered graph has from the start.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Names each dynamic size of an argument with a symbol of its own. The results come later.
bool nameArguments(Arena *arena, MlirOperation function);
/// Gives one name to the sizes that the function needs to be equal.
void unifyArguments(Arena *arena, MlirOperation function);

/// Adds the results to the signature.
bool completeSignature(Arena *arena, MlirOperation function);
