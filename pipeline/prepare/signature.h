// Gives a function from another compiler the signature that a lowered graph has from the start.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Whether the shape of a tensor or a slice is computed from the value. Any other index may be negative.
bool leadsToSize(Arena *arena, MlirValue start);

/// False if no argument can have the type. Dynamic sizes and strides are named by counting on from
/// `*symbols`.
bool describeArgument(ExprPool *pool, MlirType type, int *symbols, ValueType *described);
/// Names each dynamic size of an argument with a symbol of its own. The results come later.
bool nameArguments(Arena *arena, MlirOperation function);
/// Gives one name to the sizes that the function needs to be equal.
void unifyArguments(Arena *arena, MlirOperation function);

/// Adds the results to the signature.
/// `original` is the type that the function had before it was rewritten.
bool completeSignature(Arena *arena, MlirOperation function, MlirType original);
