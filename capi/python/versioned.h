// The structs of DLPack 1, under our own names because the system's dlpack.h may predate them.
#pragma once

#include <dlpack/dlpack.h>

enum { DLPACK_MAJOR = 1 };
enum { DLPACK_READ_ONLY = 1, DLPACK_IS_COPIED = 2 };

typedef struct {
  uint32_t major, minor;
} Version;

typedef struct VersionedTensor {
  Version version;
  void *context;
  void (*deleter)(struct VersionedTensor *self);
  uint64_t flags;
  DLTensor tensor;
} VersionedTensor;
