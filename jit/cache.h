// What the disk cache keeps of a compilation: its objects and its interface. A hit runs no pass at all.
//
// Code does not depend on what origins say, only on which ops share one. So the key and the entry have
// a number in place of each origin, and a hit gives the numbers the origins of the graph at hand.
#pragma once

#include "jit/jit.h"
#include "jit/store.h"

typedef struct {
  Arena *arena;
  MlirContext context;
  Digest key;
  LIST(MlirLocation) origins; ///< In the order of their first use in the input.
  Table numbers;              ///< From an origin to its place there, plus one.
} CacheEntry;

/// Of this build of the library, the settings, and the module if that is not null.
Digest digestOf(const char *settings, MlirOperation module);
/// For a module that has its target, and that no pass has changed. `settings` is all else that affects the
/// code.
CacheEntry entryFor(Arena *arena, MlirOperation module, const char *settings);

/// The bytes to store; none if the interface has an origin that the input does not explain.
MlirStringRef packEntry(CacheEntry *entry, MlirAttribute interface, Objects objects);
/// Returns false if the bytes are malformed. Otherwise the caller owns the objects.
bool unpackEntry(CacheEntry *entry, MlirStringRef bytes, MlirAttribute *interface, Objects *objects);
