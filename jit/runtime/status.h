// Making statuses.
#pragma once

#include <fuse-mlir/types.h>
#include <stdarg.h>

/// Never null: if the message cannot be allocated, the status says so instead.
FuseStatus *statusFormat(FuseStatusCode code, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
FuseStatus *statusFormatList(FuseStatusCode code, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0), returns_nonnull));
FuseStatus *statusOutOfMemory(void) __attribute__((returns_nonnull));

static inline FuseStatus *nullArgument(const char *function) {
  return statusFormat(FUSE_ERROR_ARGUMENT, "%s: a required argument is null", function);
}
