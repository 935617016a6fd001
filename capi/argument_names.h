// The names that MLIR text gives a function's arguments.
#pragma once

#include "capi/handles.h"

/// A string attribute of an argument or a result.
#define NAME_ATTRIBUTE "fuse.name"

/// The function's ARGUMENT_ATTRIBUTES, with a name for each argument that lacks one, if the text or its
/// location has one that is free. `text` is null for bytecode.
MlirAttribute argumentsWithNames(Arena *arena, MlirOperation function, const char *text,
                                 const char *textName);
