// Every error ends the program, with a message and status 1.
#pragma once

#include <fuse-mlir/types.h>

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/// Fails unless `status` is null. The message names `file`.
void require(FuseStatus *status, const char *file);

/// Zeroed, and never null.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/// The ending of a noun that follows `count`.
static inline const char *plural(int64_t count) { return count == 1 ? "" : "s"; }
