// All that the passes know of the runtime: the names by which generated code calls it, and what they pass.
// runtime.h describes the functions.
#pragma once

#include <fuse-mlir/types.h>

#define RUNTIME_STEPS "fuseRuntimeSteps"
#define RUNTIME_TEST "fuseRuntimeTest"
#define RUNTIME_RELEASE "fuseRuntimeRelease"
#define RUNTIME_FAIL "fuseRuntimeFail"
#define RUNTIME_ABANDON "fuseRuntimeAbandon"
#define RUNTIME_SORT "fuseRuntimeSort"

/// Upstream's lowering and LLVM choose these names themselves.
#define RUNTIME_STAND_INS(X)                                                                                 \
  X("_mlir_memref_to_llvm_alloc", fuseRuntimeAllocate)                                                       \
  X("_mlir_memref_to_llvm_free", fuseRuntimeFree)                                                            \
  X("memrefCopy", fuseRuntimeCopyMemref)                                                                     \
  X("__truncsfbf2", fuseRuntimeFloatToBfloat) X("__truncdfbf2", fuseRuntimeDoubleToBfloat)

/// The start of a sorting kernel's scratch space. The last dimension is sorted.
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
