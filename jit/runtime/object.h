// Links one of our own ELF objects into this process, without LLVM.
#pragma once

#include "dialect/support/text.h"
#include "jit/runtime/status.h"

typedef struct {
  char *bytes;
  size_t length;
  const void *exported; ///< The object's one global symbol.
} Image;

/// `file` has the bytes of `path`. The caller unmaps the image, even after a failure.
FuseStatus *mapObject(const Text *file, const char *path, Image *image);
