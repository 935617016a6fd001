// All that the passes know of the runtime: the names by which generated code calls it, and what they pass.
// runtime.h describes the functions.
#pragma once

#include <fuse-mlir/types.h>

enum { CACHE_LINE = 64 };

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

/// Where a kernel reads or writes one operand. Its tasks come in bands, and band `j` stays within the
/// bytes from `low` to before `high`, both moved by `j * advance / period`, rounded down.
typedef struct {
  int64_t operand, isWritten, bandTasks, advance, period, low, high;
} Reach;

/// A kernel's place in a chain, where each reads what the one before writes, and nothing else does. A thread
/// may then run them all on one piece at a time, and keep what passes between them in its own cache.
typedef struct {
  int64_t previous, next; ///< How many steps away its neighbours are; 0 at the ends.
  Reach read, write;
  /// Of the last kernel's tasks: threads divide them in multiples of the first, and run the second at a time.
  int64_t unit, piece;
} ChainLink;
enum { MAX_LINKS = 8, MAX_LINK_OPERANDS = 31, LINK_WORDS = sizeof(ChainLink) / sizeof(int64_t) };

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

/// What a load reads where its guard is false. It is as long as the widest: 256 elements of 8 bytes.
enum { ZEROS_BYTES = 2048 };
