// The stored format of an export. Every later runtime must load what any release wrote, so nothing here ever
// changes: a new format adds words, and load.c reads them only from objects that have them.
//
// The format also covers all that generated code assumes of the runtime: the functions of abi.h,
// KernelFunction and its arguments, the `zeros` at the start of a Frame, and the numbers of FuseDType,
// FuseStatusCode, FuseStepKind and BufferKind.
//
// The tables are a row of words. A text is an offset in `texts`, an address is a position in `addresses` (or
// -1), a place is the offset of a tensor's first element in the file of weights (or -1), a size is its value
// and its slot, a check is its code and its text, and a list is its length and then its items:
//
//   the bytes of the weights, and a list of the blockChecksum of each WEIGHT_BLOCK of them
//   a list of CPUs: name, features, and the position of its program among the words
//
// A program is:
//
//   run, evaluate, inputCount, outputCount, symbolCount, arenaBytes, cachedBytes
//   a list of the sizes' names
//   a list of buffers: kind, dtype, isWritten, hasStrides, value, global, from format 3 name, isState and
//     place, and a list of (size, stride)
//   a list of requirements: check, value, isEquality
//   a list of steps: kind, runsOnce, name, reason, origin as text, and lists of operands, of phases
//     (function, tasks, work, scratchBytes, and from format 2 slices), of checks, of origins (name, target,
//     module, and a list of frames: file, line, column, function), and from format 3 of its ChainLink's words
//
// Formats 1 and 2 have instead: a CPU's name and features, the bytes of the weights and their
// weightsChecksum, one program, and a list of weights (input, place).
#pragma once

#include "jit/runtime/runtime.h"

#include <fuse-mlir/export.h>

enum { EXPORT_FORMAT = 3 };

#define EXPORT_MAGIC "fusemlir"
/// A file of weights starts with this, and has each tensor at a multiple of WEIGHT_ALIGNMENT, as is its
/// length.
#define WEIGHTS_MAGIC "fuse-mlir weights\n"
enum { WEIGHT_ALIGNMENT = 64, WEIGHT_BLOCK = 256 << 10 };

static inline size_t alignedForWeights(size_t bytes) {
  return (bytes + WEIGHT_ALIGNMENT - 1) / WEIGHT_ALIGNMENT * WEIGHT_ALIGNMENT;
}

static inline size_t blockCount(size_t fileBytes) { return (fileBytes + WEIGHT_BLOCK - 1) / WEIGHT_BLOCK; }

static inline size_t blockBytes(size_t fileBytes, size_t block) {
  size_t left = fileBytes - block * WEIGHT_BLOCK;
  return left < WEIGHT_BLOCK ? left : WEIGHT_BLOCK;
}

/// Of a buffer of constant sizes, from its lowest element.
static inline size_t storedBytes(const RunBuffer *buffer) {
  Extent extent = byteExtentOf(buffer, NULL);
  return alignedForWeights((size_t)extent.high - (size_t)extent.low);
}

struct FuseExported {
  char magic[sizeof EXPORT_MAGIC - 1];
  int64_t format;
  const char *release; ///< That wrote it, for messages.
  const int64_t *words;
  const char *texts;
  void *const *addresses;
};

/// From format 3, this ends an object's file, at a multiple of WEIGHT_ALIGNMENT. Linkers ignore it, and tools
/// that rewrite the object drop it.
#define SEAL_MAGIC "fuseseal"
typedef struct {
  char magic[sizeof SEAL_MAGIC - 1];
  uint64_t checksum; ///< The blockChecksum of all before the seal.
} Seal;

// In checksum.c. Any change within one word changes either.

uint64_t weightsChecksum(const char *bytes, size_t length);
/// Several times as fast. `length` is a multiple of WEIGHT_ALIGNMENT.
uint64_t blockChecksum(const char *bytes, size_t length);
