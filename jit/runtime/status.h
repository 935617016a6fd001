// Making statuses.
#pragma once

#include <fuse-mlir/types.h>

/// Never null: if the message cannot be allocated, the status says so instead.
FuseStatus *statusFormat(FuseStatusCode code, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
FuseStatus *statusOutOfMemory(void) __attribute__((returns_nonnull));
