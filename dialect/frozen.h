// Inputs whose contents stay the same from call to call.
#pragma once

#include "dialect/builder.h"

/// A unit attribute of an argument of a graph or a function.
#define FROZEN_ATTRIBUTE "fuse.frozen"
#define ARGUMENT_ATTRIBUTES "arg_attrs"

bool isFrozenArgument(MlirOperation function, int position);
typedef LIST(int64_t) Positions;
Positions frozenArguments(Arena *arena, MlirOperation function);
/// Replaces the attributes of all the arguments, unless there are no positions.
void freezeArguments(const Builder *b, MlirOperation function, Positions positions);
