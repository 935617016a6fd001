// The stored format of an export. Every later runtime must load what any release wrote, so nothing here ever
// changes: a new format adds words, and load.c reads them only from objects that have them.
//
// The format also covers all that generated code assumes of the runtime: the functions of abi.h,
// KernelFunction and its arguments, the `zeros` at the start of a Frame, and the numbers of FuseDType,
// FuseStatusCode, FuseStepKind and BufferKind.
//
// The tables are a row of words. A text is an offset in `texts`, an address is a position in `addresses` (or
// -1), a size is its value and its slot, a check is its code and its text, and a list is its length and then
// its items:
//
//   cpu, features, the bytes of the weights, their checksum
//   run, evaluate, inputCount, outputCount, symbolCount, arenaBytes, cachedBytes
//   a list of the sizes' names
//   a list of buffers: kind, dtype, isWritten, hasStrides, value, global, and a list of (size, stride)
//   a list of requirements: check, value, isEquality
//   a list of steps: kind, runsOnce, name, reason, place, and lists of operands, of phases (function, tasks,
//     work, scratchBytes, and from format 2 slices), of checks, and of origins (name, target, module, and a
//     list of frames: file, line, column, function)
//   a list of weights: the input, and the offset of its first element in the file
#pragma once

#include "jit/runtime/runtime.h"

#include <fuse-mlir/export.h>

enum { EXPORT_FORMAT = 2 };

#define EXPORT_MAGIC "fusemlir"
/// A file of weights starts with this, and has each tensor at a multiple of WEIGHT_ALIGNMENT, as is its
/// length.
#define WEIGHTS_MAGIC "fuse-mlir weights\n"
enum { WEIGHT_ALIGNMENT = 64 };

struct FuseExported {
  char magic[sizeof EXPORT_MAGIC - 1];
  int64_t format;
  const char *release; ///< That wrote it, for messages.
  const int64_t *words;
  const char *texts;
  void *const *addresses;
};

/// In weights.c. Any change within one word changes it.
uint64_t weightsChecksum(const char *bytes, size_t length);
/// In weights.c. Reads the whole file into `pool`, and checks it.
FuseStatus *readWeights(const char *path, size_t length, uint64_t checksum, Pool *pool);
