// A folder of checksummed files, named by their keys, that any number of processes share without locks.
// Whatever goes wrong with it, an entry is only missing.
#pragma once

#include "dialect/support/text.h"
#include "jit/runtime/status.h"

#include <mlir-c/Support.h>

typedef struct {
  uint8_t bytes[32];
} Digest;

typedef struct {
  const char *folder; ///< Null if the cache is off.
  int64_t limit;      ///< On the bytes of all entries.
} DiskStore;

/// Reads `FUSE_CACHE_DIR` and `FUSE_CACHE_SIZE`. It touches no file.
FuseStatus *findStore(Arena *arena, DiskStore *store);

/// Returns false unless the entry is there and whole.
bool storeRead(Arena *arena, const DiskStore *store, const Digest *key, MlirStringRef *contents);
/// Also removes the entries that were used longest ago, to stay within the limit.
void storeWrite(Arena *arena, const DiskStore *store, const Digest *key, MlirStringRef contents);
