// Finds inputs that may share memory with one that the graph writes.
#include "native.h"

#include <stdlib.h>

typedef struct {
  uintptr_t start, end;
  bool isWritten;
} Extent;

static int compareStarts(const void *a, const void *b) {
  uintptr_t first = ((const Extent *)a)->start, second = ((const Extent *)b)->start;
  return (first > second) - (first < second);
}

/// PyTorch's strides are never negative.
static Extent extentOf(const DLTensor *tensor, bool isWritten) {
  uintptr_t start = (uintptr_t)tensor->data + tensor->byte_offset, elements = 1;
  for (int i = 0; i < tensor->ndim; i++) {
    if (!tensor->shape[i]) return (Extent){0};
    elements += (uintptr_t)((tensor->shape[i] - 1) * tensor->strides[i]);
  }
  return (Extent){start, start + elements * tensor->dtype.bits / 8, isWritten};
}

int reachesWritten(const DLTensor *inputs, const char *isWritten, int count) {
  Extent *extents = PyMem_Malloc((size_t)count * sizeof *extents);
  if (!extents) {
    PyErr_NoMemory();
    return -1;
  }
  for (int i = 0; i < count; i++) extents[i] = extentOf(&inputs[i], isWritten[i]);
  qsort(extents, (size_t)count, sizeof *extents, compareStarts);
  uintptr_t anyEnd = 0, writtenEnd = 0;
  bool reaches = false;
  for (const Extent *next = extents; next < extents + count && !reaches; next++) {
    reaches = next->start < (next->isWritten ? anyEnd : writtenEnd);
    if (next->end > anyEnd) anyEnd = next->end;
    if (next->isWritten && next->end > writtenEnd) writtenEnd = next->end;
  }
  PyMem_Free(extents);
  return reaches;
}
