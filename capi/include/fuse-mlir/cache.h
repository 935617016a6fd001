// A front end's own entries in the disk cache, such as what it made of a program before it had a graph.
//
// They share the folder, the limit and the checks of the compiler's entries. Another build of the library
// does not see them. These functions fail only for a bad argument or `FUSE_CACHE_SIZE`.
#pragma once

#include "graph.h"

/// Whether the environment leaves the cache on.
FUSE_API FuseStatus *fuseCacheIsOn(bool *isOn);
/// Calls `write` once with the contents, or not at all if there are none.
FUSE_API FuseStatus *fuseCacheRead(const char *key, FuseWriteFunction write, void *user);
FUSE_API FuseStatus *fuseCacheWrite(const char *key, const char *contents, size_t length);
