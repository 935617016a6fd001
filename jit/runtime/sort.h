// What a sorting kernel and the runtime agree on.
#pragma once

#include <fuse-mlir/types.h>

/// The start of the kernel's scratch space. The last dimension is sorted.
typedef struct {
  int64_t rank;
  int64_t count; ///< Of the positions that each row gives.
  struct {
    int64_t size, keyStride, positionStride;
  } dims[FUSE_MAX_RANK];
} SortLayout;

typedef struct {
  int64_t key, position;
} SortEntry;

/// After the layout come two arrays of `min(length, 2 * count + SORT_SLACK)` entries.
enum { SORT_SLACK = 32 };

/// For the rows from `first` to before `end`, stores the positions of the least keys, in order. Equal keys
/// stay in the order of their positions.
void fuseRuntimeSort(SortLayout *scratch, const int64_t *keys, int64_t *positions, int64_t first,
                     int64_t end);
