// A function on buffers: its arguments are the inputs and then the outputs, all with the dialect's types.
#pragma once

#include "dialect/ir.h"

/// Comes before its name, so that no name of the user's can clash with a function that kernels call.
#define RUN_PREFIX "fuse.run."
/// The facts about sizes that a call checks first: dictionaries of `value`, `is_equality`, `code`,
/// `message` and `origin`.
#define REQUIREMENTS_ATTRIBUTE "fuse.requirements"
/// The bytes that the planned buffers take.
#define ARENA_ATTRIBUTE "fuse.arena_bytes"
/// On a kernel or a launch: it runs only until the executable has kept what follows from its frozen inputs.
#define ONCE_ATTRIBUTE "fuse.once"
/// On an allocation: it lasts from call to call, and its offset is among those of its kind.
#define CACHED_ATTRIBUTE "fuse.kept"
/// The bytes that those take.
#define CACHED_BYTES_ATTRIBUTE "fuse.kept_bytes"
/// On a launch: how many of its operands it only reads, a list of the Reach of some, and its ChainLink.
#define INPUTS_ATTRIBUTE "inputs"
#define REACHES_ATTRIBUTE "reaches"
#define LINK_ATTRIBUTE "link"
/// On a module: its kernels' functions are named after their origins.
#define DEBUG_ATTRIBUTE "fuse.debug"

/// Buffers start on a cache line.
enum { BUFFER_ALIGNMENT = 64 };

/// Emits an error before it returns false.
static inline bool checkOnBuffers(Arena *arena, MlirOperation function) {
  return attributeOf(function, REQUIREMENTS_ATTRIBUTE).ptr ||
         errorAt(arena, locationOf(function), "the function is on tensors; run fuse-bufferize first");
}
