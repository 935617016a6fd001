// What the tests of lazy tensors share. Each has a context of its own, which frees all its tensors.
#pragma once

#include "support.h"

#include <fuse-mlir/lazy.h>

#define LAZY_TEST(name)                                                                                      \
  static void name##Body(FuseLazy *lazy);                                                                    \
  TEST(name) {                                                                                               \
    FuseLazy *lazy;                                                                                          \
    ASSERT_OK(fuseLazyCreate(NULL, &lazy));                                                                  \
    name##Body(lazy);                                                                                        \
    ASSERT_OK(fuseLazyTakeError(lazy));                                                                      \
    fuseLazyDestroy(lazy);                                                                                   \
  }                                                                                                          \
  static void name##Body(FuseLazy *lazy)

#define FLOATS(...)                                                                                          \
  fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(LENGTH(((float[]){__VA_ARGS__}))), (float[]){__VA_ARGS__})
#define REAL(value) fuseLazyReal(lazy, value)
#define COUNTER(op, field) (fuseLazyGetCounters(lazy, op)->field)

/// Reads an f32 tensor, and compares it with the values that follow.
#define ASSERT_HOLDS(tensor, ...)                                                                            \
  do {                                                                                                       \
    float elements[LENGTH(((float[]){__VA_ARGS__}))];                                                        \
    ASSERT_OK(fuseLazyRead(lazy, tensor, elements, sizeof elements));                                        \
    ASSERT_FLOATS(elements, __VA_ARGS__);                                                                    \
  } while (0)
