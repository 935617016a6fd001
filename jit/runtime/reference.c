// What upstream's lowering calls. A reference kernel cannot return a failure, so it is left by
// a long jump, and its allocations are tracked so that they can be freed then.
#include "jit/runtime/runtime.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Allocation {
  struct Allocation *previous, *next;
} Allocation;

static _Thread_local Allocation live;
static _Thread_local Frame *running;

void *fuseRuntimeAllocate(size_t bytes) {
  Allocation *allocation = bytes < SIZE_MAX / 2 ? malloc(sizeof *allocation + bytes) : NULL;
  if (!allocation) {
    running->status =
        statusFormat(FUSE_ERROR_MEMORY, "cannot allocate %zu bytes in a reference kernel", bytes);
    longjmp(*running->escape, 1);
  }
  *allocation = (Allocation){&live, live.next};
  live.next = live.next->previous = allocation;
  return allocation + 1;
}

void fuseRuntimeFree(void *bytes) {
  Allocation *allocation = (Allocation *)bytes - 1;
  allocation->previous->next = allocation->next;
  allocation->next->previous = allocation->previous;
  free(allocation);
}

void runReferenceKernel(Frame *frame, KernelFunction function) {
  jmp_buf escape;
  frame->escape = &escape;
  running = frame;
  live = (Allocation){&live, &live};
  if (!setjmp(escape)) function(frame->arguments, NULL, 0, 1);
  for (Allocation *allocation = live.next, *next; allocation != &live; allocation = next) {
    next = allocation->next;
    free(allocation);
  }
  frame->escape = NULL;
}

void fuseRuntimeAbandon(Frame *frame, int64_t check) {
  fuseRuntimeFail(frame, check);
  longjmp(*frame->escape, 1);
}

/// MLIR's descriptors: the sizes and then the strides follow the offset.
typedef struct {
  char *allocated, *data;
  int64_t offset, shape[];
} Memref;

struct UnrankedMemref {
  int64_t rank;
  const Memref *memref;
};

static void copyFrom(int64_t bytes, int64_t rank, int64_t dim, const Memref *source, int64_t from,
                     const Memref *target, int64_t to) {
  if (dim == rank) memcpy(target->data + to * bytes, source->data + from * bytes, (size_t)bytes);
  for (int64_t i = 0; dim < rank && i < source->shape[dim]; i++)
    copyFrom(bytes, rank, dim + 1, source, from + i * source->shape[rank + dim], target,
             to + i * target->shape[rank + dim]);
}

void fuseRuntimeCopyMemref(int64_t elementBytes, const UnrankedMemref *source, const UnrankedMemref *target) {
  copyFrom(elementBytes, source->rank, 0, source->memref, source->memref->offset, target->memref,
           target->memref->offset);
}

/// LLVM calls these to make a bf16, and libgcc has them only from version 13. The result is returned in
/// the low bits of a float's register.
float fuseRuntimeFloatToBfloat(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits = isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  memcpy(&value, &bits, sizeof value);
  return value;
}

float fuseRuntimeDoubleToBfloat(double value) { return fuseRuntimeFloatToBfloat((float)value); }
