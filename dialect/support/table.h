// Hash tables in an arena. Neither can be iterated, so no output depends on addresses.
#pragma once

#include "dialect/support/arena.h"

#include <stdint.h>

/// A map from pointers to pointers. A missing key reads as null.
typedef struct {
  Arena *arena;
  struct TableSlot *slots;
  size_t count, capacity;
} Table;

void *tableGet(const Table *table, const void *key);
void tableSet(Table *table, const void *key, const void *value);

/// A map from byte strings to pointers, for sharing equal structures.
typedef struct {
  Table byHash;
} Interner;

static inline Interner internerIn(Arena *arena) { return (Interner){{.arena = arena}}; }

/// The place that belongs to `key`, null the first time. The key is copied, and must have no padding.
void **internerSlot(Interner *interner, const void *key, size_t length);
