// Compares layouts, and copies from any to any other.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

Strided stridedOf(const DLTensor *tensor) {
  Strided strided = {tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL, tensor->ndim,
                     .width = tensor->dtype.bits / 8};
  uint64_t dense = 1;
  for (int dim = tensor->ndim - 1; dim >= 0; dim--) {
    strided.sizes[dim] = tensor->shape[dim];
    strided.byteStrides[dim] = (tensor->strides ? tensor->strides[dim] : (int64_t)dense) * strided.width;
    dense *= (uint64_t)tensor->shape[dim];
  }
  return strided;
}

bool liesAs(const Strided *strided, const DLTensor *tensor) {
  bool isSame = !strided->isSwapped && (uintptr_t)strided->data % (uintptr_t)strided->width == 0;
  for (int dim = 0; dim < strided->rank; dim++) {
    if (!strided->sizes[dim]) return true;
    isSame &= strided->sizes[dim] == 1 || strided->byteStrides[dim] == tensor->strides[dim] * strided->width;
  }
  return isSame;
}

/// Inlined for each width, so that an element is one move.
static inline __attribute__((always_inline)) void copyRow(char *to, int64_t toStride, const char *from,
                                                          int64_t fromStride, int64_t count, int64_t width) {
  if (toStride == width && fromStride == width) memcpy(to, from, (size_t)(count * width));
  else
    for (int64_t i = 0; i < count; i++) memcpy(to + i * toStride, from + i * fromStride, (size_t)width);
}

static void copyFrom(int dim, const Strided *to, char *target, const Strided *from, const char *source) {
  int64_t width = to->width;
  if (dim == to->rank) {
    for (int64_t i = 0; i < width; i++)
      target[i] = source[to->isSwapped == from->isSwapped ? i : width - 1 - i];
    return;
  }
  int64_t count = to->sizes[dim], toStride = to->byteStrides[dim], fromStride = from->byteStrides[dim];
  if (dim + 1 < to->rank || to->isSwapped != from->isSwapped)
    for (int64_t i = 0; i < count; i++)
      copyFrom(dim + 1, to, target + i * toStride, from, source + i * fromStride);
  else if (width == 1) copyRow(target, toStride, source, fromStride, count, 1);
  else if (width == 2) copyRow(target, toStride, source, fromStride, count, 2);
  else if (width == 4) copyRow(target, toStride, source, fromStride, count, 4);
  else copyRow(target, toStride, source, fromStride, count, width);
}

void copyStrided(const Strided *to, const Strided *from) {
  for (int dim = 0; dim < to->rank; dim++)
    if (!to->sizes[dim]) return;
  copyFrom(0, to, to->data, from, from->data);
}

void *allocateLayout(const FuseLayout *layout, int64_t width, void **first) {
  size_t before = 0;
  for (int dim = 0; layout->bytes && dim < layout->rank; dim++)
    if (layout->strides[dim] < 0)
      before -= (size_t)(layout->sizes[dim] - 1) * (size_t)layout->strides[dim] * (size_t)width;
  void *memory;
  // The runtime gives the most bytes if either side overflows.
  if (layout->bytes == INT64_MAX || posix_memalign(&memory, CACHE_LINE, before + (size_t)layout->bytes + 1))
    return NULL;
  *first = (char *)memory + before;
  return memory;
}
