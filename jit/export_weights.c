// Lays an export's weights out in one file, each with the strides that the graph has for it.
#include "jit/export.h"
#include "jit/runtime/format.h"

#include <stdlib.h>
#include <string.h>

static FuseStatus *checkWeight(const RunProgram *program, int input, const DLTensor *given, const char *role,
                               int position) {
  RunBuffer relaxed = program->buffers[input];
  bool isSymbolic = relaxed.kind == BUFFER_SIZE;
  for (int dim = 0; dim < relaxed.rank; dim++) {
    isSymbolic |= relaxed.sizes[dim].slot >= 0 || relaxed.strides[dim].slot >= 0;
    if (given->ndim == relaxed.rank && given->shape) relaxed.strides[dim].value = strideAt(given, dim);
  }
  if (isSymbolic)
    return statusFormat(FUSE_ERROR_GRAPH, "input %d is %s %d, so its sizes and strides cannot be symbolic",
                        input, role, position);
  return checkTensor(program, NULL, &relaxed, given, role, position);
}

FuseStatus *matchWeights(Version *version, const FuseExportOptions *options, const DLTensor **given) {
  const RunProgram *program = &version->program;
  if (options->weightCount != program->frozen.count)
    return statusFormat(FUSE_ERROR_ARGUMENT,
                        "the graph has %d frozen inputs, but the number of weights is %d",
                        program->frozen.count, options->weightCount);
  FuseStatus *status = NULL;
  for (int i = 0; !status && i < options->weightCount; i++) {
    int input = program->frozen.items[i];
    status = checkWeight(program, input, given[input] = &options->weights[i], "weight", i);
  }
  for (int i = 0; !status && i < options->stateCount; i++) {
    int input = options->states[i].input;
    if (input < 0 || input >= program->inputCount)
      return statusFormat(FUSE_ERROR_ARGUMENT, "state %d is input %d, but the graph has %d inputs", i, input,
                          program->inputCount);
    if (given[input])
      return statusFormat(FUSE_ERROR_ARGUMENT, "state %d is input %d, which is %s", i, input,
                          version->buffers[input].isState ? "another state" : "frozen");
    version->buffers[input].isState = true;
    status = checkWeight(program, input, given[input] = &options->states[i].contents, "state", i);
  }
  return status;
}

static void copyFrom(int dim, const FuseLayout *layout, char *target, const DLTensor *given,
                     const char *source) {
  int64_t bytes = given->dtype.bits / 8;
  if (dim == layout->rank) {
    memcpy(target, source, (size_t)bytes);
    return;
  }
  int64_t to = layout->strides[dim] * bytes, from = strideAt(given, dim) * bytes;
  if (dim + 1 == layout->rank && to == bytes && from == bytes)
    memcpy(target, source, (size_t)(layout->sizes[dim] * bytes));
  else
    for (int64_t i = 0; i < layout->sizes[dim]; i++)
      copyFrom(dim + 1, layout, target + i * to, given, source + i * from);
}

char *fillMemory(Pool *memory, const RunBuffer *buffer, const DLTensor *given) {
  size_t bytes = storedBytes(buffer);
  if (!poolReserve(memory, bytes ? bytes : 1)) return NULL;
  char *first = (char *)memset(memory->bytes, 0, bytes) - byteExtentOf(buffer, NULL).low;
  FuseLayout layout = layoutOf(buffer, NULL);
  if (given && bytes) copyFrom(0, &layout, first, given, dataOf(given));
  return first;
}

/// The C library grows a large block without copying it.
static FuseStatus *appendToFile(Export *e, const char *bytes, size_t length) {
  char *grown = realloc(e->weights, e->weightBytes + length);
  if (!grown) return statusOutOfMemory();
  e->weights = grown;
  memcpy(grown + e->weightBytes, bytes, length);
  e->weightBytes += length;
  return NULL;
}

FuseStatus *beginWeights(Export *e) {
  static const char HEAD[WEIGHT_ALIGNMENT] = WEIGHTS_MAGIC;
  e->places = internerIn(e->arena);
  return appendToFile(e, HEAD, sizeof HEAD);
}

FuseStatus *storeWeight(Export *e, const RunBuffer *buffer, const Pool *memory, int64_t *place) {
  size_t length = storedBytes(buffer);
  uint64_t key[] = {length, blockChecksum(memory->bytes, length)};
  void **start = internerSlot(&e->places, key, sizeof key);
  bool isStored = *start && memcmp(e->weights + (uintptr_t)*start, memory->bytes, length) == 0;
  if (!isStored) *start = (void *)e->weightBytes;
  *place = (intptr_t)*start - byteExtentOf(buffer, NULL).low;
  return isStored ? NULL : appendToFile(e, memory->bytes, length);
}
