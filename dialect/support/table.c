#include "dialect/support/table.h"

#include "dialect/glue.h"

#include <string.h>

typedef struct TableSlot {
  const void *key, *value;
} TableSlot;

static TableSlot *findSlot(const Table *table, const void *key) {
  size_t mask = table->capacity - 1;
  size_t at = (size_t)(((uintptr_t)key * UINT64_C(0x9E3779B97F4A7C15)) >> 32) & mask;
  while (table->slots[at].key && table->slots[at].key != key) at = (at + 1) & mask;
  return &table->slots[at];
}

void *tableGet(const Table *table, const void *key) {
  return table->count ? (void *)findSlot(table, key)->value : NULL;
}

void tableSet(Table *table, const void *key, const void *value) {
  if (2 * table->count >= table->capacity) {
    Table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 16;
    table->slots = NEW(table->arena, TableSlot, table->capacity);
    for (size_t i = 0; i < old.capacity; i++)
      if (old.slots[i].key) *findSlot(table, old.slots[i].key) = old.slots[i];
  }
  TableSlot *slot = findSlot(table, key);
  table->count += !slot->key;
  *slot = (TableSlot){key, value};
}

typedef struct Entry {
  struct Entry *next;
  void *value;
  size_t length;
  char key[];
} Entry;

void **internerSlot(Interner *interner, const void *key, size_t length) {
  const void *hash = (const void *)(uintptr_t)(glueHashBytes(key, length) | 1);
  Entry *first = tableGet(&interner->byHash, hash);
  for (Entry *entry = first; entry; entry = entry->next)
    if (entry->length == length && memcmp(entry->key, key, length) == 0) return &entry->value;
  Entry *entry = arenaAllocate(interner->byHash.arena, 1, sizeof(Entry) + length);
  entry->next = first;
  entry->length = length;
  memcpy(entry->key, key, length);
  tableSet(&interner->byHash, hash, entry);
  return &entry->value;
}
