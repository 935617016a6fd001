// Lays an export's weights out in one file, each with the strides that the graph has for it.
#include "jit/export.h"
#include "jit/runtime/format.h"

#include <string.h>

static size_t aligned(size_t bytes) {
  return (bytes + WEIGHT_ALIGNMENT - 1) / WEIGHT_ALIGNMENT * WEIGHT_ALIGNMENT;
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

static FuseStatus *checkWeight(const RunProgram *program, int input, const DLTensor *given, int position) {
  RunBuffer relaxed = program->buffers[input];
  for (int dim = 0; dim < relaxed.rank; dim++) {
    if (relaxed.sizes[dim].slot >= 0 || relaxed.strides[dim].slot >= 0)
      return statusFormat(FUSE_ERROR_GRAPH,
                          "input %d is a weight, so its sizes and strides cannot be symbolic", input);
    if (given->ndim == relaxed.rank && given->shape) relaxed.strides[dim].value = strideAt(given, dim);
  }
  return checkTensor(program, NULL, &relaxed, given, "weight", position);
}

FuseStatus *packWeights(Export *e, const DLTensor *weights, int count) {
  const RunProgram *program = &e->program;
  if (count != program->frozen.count)
    return statusFormat(FUSE_ERROR_ARGUMENT,
                        "the graph has %d frozen inputs, but the number of weights is %d",
                        program->frozen.count, count);
  size_t length = WEIGHT_ALIGNMENT;
  e->offsets = NEW(e->arena, int64_t, count);
  for (int i = 0; i < count; i++) {
    FuseStatus *status = checkWeight(program, program->frozen.items[i], &weights[i], i);
    if (status) return status;
    Extent extent = byteExtentOf(&program->buffers[program->frozen.items[i]], NULL);
    size_t bytes = (size_t)extent.high - (size_t)extent.low;
    if (bytes > SIZE_MAX / 4 - length) return statusOutOfMemory();
    e->offsets[i] = (int64_t)length - extent.low;
    length += aligned(bytes);
  }
  e->weights = (Text){e->arena, NEW(e->arena, char, length), length, length};
  memcpy(e->weights.bytes, WEIGHTS_MAGIC, sizeof WEIGHTS_MAGIC);
  for (int i = 0; i < count; i++) {
    FuseLayout layout = layoutOf(&program->buffers[program->frozen.items[i]], NULL);
    if (layout.bytes)
      copyFrom(0, &layout, e->weights.bytes + e->offsets[i], &weights[i], dataOf(&weights[i]));
  }
  return NULL;
}
