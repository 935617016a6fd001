// Stable sorting of integer keys. Only the candidates for the least `count` are kept, so top-k is one pass.
#include "jit/runtime/abi.h"

/// Up to this many entries, comparing all pairs is quicker than clearing and summing the digits' counts.
enum { FEW_ENTRIES = 40 };
/// Up to this many wanted, from a row with more, each better key is inserted among the best so far.
enum { FEW_WANTED = 16 };
enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void sortByRank(const SortEntry *entries, SortEntry *sorted, int64_t length) {
  for (int64_t i = 0; i < length; i++) {
    int64_t key = entries[i].key, rank = 0;
    for (int64_t j = 0; j < i; j++) rank += entries[j].key <= key;
    for (int64_t j = i + 1; j < length; j++) rank += entries[j].key < key;
    sorted[rank] = entries[i];
  }
}

static void sortByDigit(const SortEntry *entries, SortEntry *sorted, int64_t length, uint64_t least,
                        int shift) {
  int64_t starts[DIGITS] = {0};
  for (int64_t i = 0; i < length; i++) starts[((uint64_t)entries[i].key - least) >> shift & (DIGITS - 1)]++;
  for (int64_t digit = 0, total = 0; digit < DIGITS; digit++) {
    int64_t count = starts[digit];
    starts[digit] = total;
    total += count;
  }
  for (int64_t i = 0; i < length; i++)
    sorted[starts[((uint64_t)entries[i].key - least) >> shift & (DIGITS - 1)]++] = entries[i];
}

typedef struct {
  SortEntry *entries, *spare;
  int64_t length;
} Candidates;

static void exchange(Candidates *c) { *c = (Candidates){c->spare, c->entries, c->length}; }

/// A radix sort, over as many digits as the range of the keys has.
static void sortCandidates(Candidates *c) {
  if (c->length <= FEW_ENTRIES) {
    sortByRank(c->entries, c->spare, c->length);
    exchange(c);
    return;
  }
  int64_t least = INT64_MAX, most = INT64_MIN;
  for (const SortEntry *entry = c->entries; entry < c->entries + c->length; entry++) {
    if (entry->key < least) least = entry->key;
    if (entry->key > most) most = entry->key;
  }
  for (int shift = 0; shift < 64 && ((uint64_t)most - (uint64_t)least) >> shift; shift += DIGIT_BITS) {
    sortByDigit(c->entries, c->spare, c->length, (uint64_t)least, shift);
    exchange(c);
  }
}

/// `c` holds as many of the first keys as are wanted, in order.
static void insertRest(const Candidates *c, const int64_t *keys, int64_t length, int64_t stride) {
  SortEntry *last = c->entries + c->length - 1;
  int64_t bar = last->key;
  for (int64_t next = c->length; next < length; next++) {
    int64_t key = keys[next * stride];
    if (key >= bar) continue;
    SortEntry *place = last;
    for (; place > c->entries && key < place[-1].key; place--) *place = place[-1];
    *place = (SortEntry){key, next};
    bar = last->key;
  }
}

/// `c` is full of the first keys, in order. It is sorted again whenever better ones have refilled it.
static void sortRest(Candidates *c, int64_t count, const int64_t *keys, int64_t length, int64_t stride) {
  for (int64_t room = c->length, next = room; next < length; sortCandidates(c)) {
    // A key that equals the worst of the best so far comes after it.
    int64_t bar = c->entries[count - 1].key;
    for (c->length = count; next < length && c->length < room; next++)
      if (keys[next * stride] < bar) c->entries[c->length++] = (SortEntry){keys[next * stride], next};
  }
}

static void sortRow(SortLayout *layout, const int64_t *keys, int64_t *positions) {
  int64_t length = layout->dims[layout->rank - 1].size, stride = layout->dims[layout->rank - 1].keyStride;
  int64_t count = layout->count, room = length < 2 * count + SORT_SLACK ? length : 2 * count + SORT_SLACK;
  if (count <= FEW_WANTED) room = count;
  Candidates c = {(SortEntry *)(layout + 1), (SortEntry *)(layout + 1) + room, room};
  for (int64_t i = 0; i < room; i++) c.entries[i] = (SortEntry){keys[i * stride], i};
  sortCandidates(&c);
  if (count <= FEW_WANTED) insertRest(&c, keys, length, stride);
  else sortRest(&c, count, keys, length, stride);
  for (int64_t i = 0; i < count; i++)
    positions[i * layout->dims[layout->rank - 1].positionStride] = c.entries[i].position;
}

void fuseRuntimeSort(SortLayout *scratch, const int64_t *keys, int64_t *positions, int64_t first,
                     int64_t end) {
  for (int64_t row = first; row < end && scratch->count; row++) {
    int64_t keyStart = 0, positionStart = 0;
    for (int64_t dim = scratch->rank - 2, rest = row; dim >= 0; rest /= scratch->dims[dim--].size) {
      keyStart += rest % scratch->dims[dim].size * scratch->dims[dim].keyStride;
      positionStart += rest % scratch->dims[dim].size * scratch->dims[dim].positionStride;
    }
    sortRow(scratch, keys + keyStart, positions + positionStart);
  }
}
