// The tuner. It measures outside the passes: what it finds enters them as a module's table of schedules.
#pragma once

#include "jit/store.h"
#include "pipeline/linalg/function.h"

#include <fuse-mlir/executable.h>

typedef struct {
  MlirAttribute winners; ///< By key, for the kernels whose default was beaten.
  bool isComplete;       ///< Whether there was time for every kernel.
} Tuned;

/// Takes a module as far as buffers, and tunes its kernels, the largest first. After a failure, MLIR's
/// diagnostics may say more.
FuseStatus *tuneModule(Arena *arena, MlirOperation module, const FuseCompileOptions *options,
                       const DiskStore *store, Tuned *tuned);
/// All that a result depends on, but for the kernel or the module.
const char *tuningSettings(Arena *arena, MlirOperation module, const FuseCompileOptions *options);

/// Null if the store has none.
MlirAttribute recallAttribute(Arena *arena, const DiskStore *store, const Digest *key, MlirContext context);
void storeAttribute(Arena *arena, const DiskStore *store, const Digest *key, MlirAttribute attribute);
