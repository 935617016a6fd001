// Globals of the LLVM dialect, aligned as buffers are.
#pragma once

#include "dialect/builder.h"

/// Appends one with the contents of a `fuse.literal` to the module.
void defineLiteral(ExprPool *pool, MlirOperation module, MlirOperation literal, MlirAttribute name);
/// One that may be written, and takes no room in an object file.
void defineZeros(Arena *arena, MlirOperation module, MlirAttribute name, int64_t bytes);
