// Other compilers' loops and branches, in the form whose blocks can hold kernels. See LAYOUTS_ATTRIBUTE.
#pragma once

#include "pipeline/linalg/layouts.h"

/// Whether `op` is a loop or a branch around ops on whole tensors, that carries only tensors and scalars of
/// our dtypes. One that works element by element is better as a single reference kernel.
bool isCoarseControlFlow(Arena *arena, MlirOperation op);

/// Builds an `scf.while` or an `scf.if` on tensors alone before `op`, to replace it. Returns the new ops of
/// that block, in order. `op` is left with no uses and no contents, for the caller to erase.
OpList convertControlFlow(Function *f, MlirOperation op);

/// Kernels read the scalars that they use by recursion, so this puts tensors into long chains of them.
void storeDeepScalars(Function *f);

/// Makes each assertion a kernel, but for those on sizes that every call must meet before anything runs.
bool placeAssertions(Arena *arena, MlirOperation function);

/// Whether every tensor within the function's loops and branches has a shape, and all that they yield has the
/// shape in their layouts.
bool keepsShapes(Arena *arena, MlirOperation function);
