// Limits far above real use. Without them, MLIR and our own passes would overflow their stacks, or run out of
// memory slowly. docs/limits.md states them.
#pragma once

#include <mlir-c/IR.h>

struct Arena;

#ifdef __cplusplus
extern "C" {
#endif

enum {
  MAX_NESTING = 200, ///< MLIR's parser recurses, and needs about a kilobyte of stack for each level.
  MAX_CHAIN = 2000,  ///< Of aliases, of operators in an expression, or of calls.
  MAX_FRAMES = 500,  ///< Each is a link or two in a chain of aliases.
  MAX_OPS = 1 << 22,
};

/// Looks at text that ends with a NUL, before MLIR parses it. Returns null, or what is wrong on `*line`.
const char *whyTooDeep(const char *text, int *line);

/// Emits an error and returns false if a function would have too many ops once its calls are inlined.
bool checkOpCount(struct Arena *arena, MlirOperation module);

#ifdef __cplusplus
}
#endif
