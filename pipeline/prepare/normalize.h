// Rewrites of another compiler's function that need no knowledge of its sizes, in the order in which they
// run. Each leaves alone what it cannot take.
#pragma once

#include "dialect/builder.h"

/// On a `tensor.insert_slice`: its destination is memory that should be changed where it lies.
#define IN_PLACE_ATTRIBUTE "fuse.in_place"

/// In globals.c. Loads of globals that nothing writes become constants.
void inlineGlobals(Arena *arena, MlirOperation function);
/// In parallel.c. `scf.forall` and `scf.parallel` become nests of `scf.for`.
void serializeLoops(Arena *arena, MlirOperation function);
/// In memrefs.c. Buffers become tensors, and arguments that are written become `fuse.writes`. Emits an error
/// before it returns false.
bool replaceMemrefs(Arena *arena, MlirOperation function);
/// In boxes.c. Tensors of rank 0 inside the bodies of linalg ops become scalars.
void unboxScalars(Arena *arena, MlirOperation function);
/// In complex.c. Each complex value becomes two real ones; arguments and results get a last dimension of 2.
bool splitComplex(Arena *arena, MlirOperation function);
/// In storage.c. Integers with a sign become signless, and 8-bit floats their bits.
bool storeAsIntegers(Arena *arena, MlirOperation function);
/// In untile.c. A loop over the tiles of linalg ops becomes those ops on whole tensors.
void untileLoops(Arena *arena, MlirOperation function);

typedef enum { CLASH_NONE, CLASH_POSSIBLE, CLASH_CERTAIN } Clash;
/// In clashes.c. Whether an op on views of one buffer reads elements that other iterations write.
Clash clashOf(Arena *arena, MlirOperation op);

/// In storage.c. The dtype that holds an element, and how many of those it takes; 0 if there is none.
int storageOf(MlirType element, DType *dtype);
/// In storage.c. Whether `has` holds for the element type of some value within `root`.
bool hasElements(Arena *arena, MlirOperation root, bool (*has)(MlirType));
/// In storage.c. Has all arithmetic stand in generics, whose types can be changed.
bool generalizeOps(Arena *arena, MlirOperation function);
/// In storage.c. The contents of a dense constant or a resource; one element if it is a splat.
MlirStringRef bytesOfConstant(MlirAttribute elements);
