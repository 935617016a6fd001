#include "seeded_run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/// The bits of the fraction and of the exponent, and what rounding may change beside a typical element.
static const struct {
  int fraction, exponent;
  double tolerance;
} FLOATS[FUSE_HANDLE + 1] = {[FUSE_F16] = {10, 5, 8e-3},
                             [FUSE_BF16] = {7, 8, 6e-2},
                             [FUSE_F32] = {23, 8, 1e-4},
                             [FUSE_F64] = {52, 11, 1e-11}};

static size_t widthOf(FuseDType dtype) { return fuseDTypeToDLPack(dtype).bits / 8U; }

static size_t pagesFor(const FuseLayout *layout) {
  size_t page = (size_t)getpagesize();
  return ((size_t)layout->bytes / page + 1) * page;
}

/// Floats are of either sign, from 1/16 to 1. Integers are 0 or 1 if they could be indices.
static uint64_t randomBits(FuseDType dtype, uint64_t *state) {
  *state = *state * 2862933555777941757U + 3037000493U;
  uint64_t bits = *state >> 8, sign = *state >> 63;
  int fraction = FLOATS[dtype].fraction, exponent = FLOATS[dtype].exponent;
  if (!fraction) return dtype == FUSE_BOOL || widthOf(dtype) > 2 ? sign : bits >> 32;
  uint64_t power = (UINT64_C(1) << (exponent - 1)) - 2 - (*state >> 61 & 3);
  return (sign << exponent | power) << fraction | (bits % (UINT64_C(1) << 52)) >> (52 - fraction);
}

static void addTensor(SeededRun *run, FuseLayout given, bool isAtEnd) {
  if (run->count == MAX_RUN_TENSORS) abort();
  size_t page = (size_t)getpagesize(), length = pagesFor(&given), width = widthOf(given.dtype);
  char *region = mmap(NULL, length + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED || mprotect(region + page, length, PROT_READ | PROT_WRITE)) abort();
  char *data = region + page + (isAtEnd ? length - (size_t)given.bytes : 0);
  uint64_t state = (uint64_t)run->count + 1;
  for (size_t at = 0; at < (size_t)given.bytes; at += width) {
    uint64_t bits = randomBits(given.dtype, &state);
    memcpy(data + at, &bits, width);
  }
  FuseLayout *layout = &run->layouts[run->count];
  *layout = given;
  run->regions[run->count] = region;
  run->tensors[run->count++] = (DLTensor){
      data, {kDLCPU, 0}, layout->rank, fuseDTypeToDLPack(layout->dtype), layout->sizes, layout->strides, 0};
}

static int64_t valueOf(FuseSize size, int64_t n, int64_t m) {
  return !size.expression ? size.value : strcmp(size.expression, "n") == 0 ? n : m;
}

static FuseLayout layoutOf(const FuseType *type, int64_t n, int64_t m) {
  FuseLayout layout = {type->dtype, type->sizes.count, .bytes = 1};
  int64_t dense = 1;
  for (int dim = layout.rank - 1; dim >= 0; dim--) {
    layout.sizes[dim] = valueOf(type->sizes.items[dim], n, m);
    FuseSize stride = type->strides.count ? type->strides.items[dim] : FUSE_SIZE(dense);
    layout.strides[dim] = stride.expression && strchr(stride.expression, '*') ? dense : valueOf(stride, n, m);
    layout.bytes += (layout.sizes[dim] - 1) * layout.strides[dim];
    dense *= layout.sizes[dim];
  }
  layout.bytes = dense ? layout.bytes * (int64_t)widthOf(type->dtype) : 0;
  return layout;
}

static void ignoreShare(void *observer, int thread, bool hasEnded) {
  (void)observer, (void)thread, (void)hasEnded;
}

void runSeeded(const FuseExecutable *executable, int64_t n, int64_t m, bool isAtEnd, int threads,
               SeededRun *run) {
  int inputs = fuseExecutableGetInputCount(executable), outputs = fuseExecutableGetOutputCount(executable);
  FuseLayout layouts[MAX_RUN_TENSORS];
  run->count = 0;
  for (int i = 0; i < inputs; i++) {
    const char *symbol = fuseExecutableGetInputSymbol(executable, i);
    addTensor(run, layoutOf(fuseExecutableGetInputType(executable, i), n, m), isAtEnd);
    if (symbol) *(int64_t *)run->tensors[i].data = valueOf(FUSE_SYMBOL(symbol), n, m);
  }
  if (outputs > MAX_RUN_TENSORS) abort();
  FuseStatus *status = fuseExecutableInferOutputs(executable, run->tensors, inputs, layouts, outputs);
  for (int i = 0; !status && i < outputs; i++) addTensor(run, layouts[i], isAtEnd);
  // Two threads are real. More are rehearsed, so that a small machine divides the tasks as a large one does.
  FuseRunOptions options = {sizeof options, .threads = threads,
                            .observeShare = threads > 2 ? ignoreShare : NULL};
  if (!status) status = fuseRun(executable, run->tensors, inputs, run->tensors + inputs, outputs, &options);
  run->code = fuseStatusGetCode(status);
  fuseStatusDestroy(status);
}

static double elementAt(const DLTensor *tensor, FuseDType dtype, size_t at) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)tensor->data + at, widthOf(dtype));
  int fraction = FLOATS[dtype].fraction, top = (1 << FLOATS[dtype].exponent) - 1,
      power = (int)(bits >> fraction) & top;
  if (!fraction) return (double)(int64_t)bits;
  double rest = ldexp((double)(bits % (UINT64_C(1) << fraction)), -fraction);
  double size = power < top ? ldexp(rest + (power > 0), (power ? power : 1) - top / 2)
                : rest > 0  ? NAN
                            : INFINITY;
  return bits >> (fraction + FLOATS[dtype].exponent) ? -size : size;
}

static bool tensorsAgree(const FuseLayout *layout, const DLTensor *tensor, const DLTensor *reference,
                         int position) {
  size_t width = widthOf(layout->dtype), bytes = (size_t)layout->bytes;
  double typical = 0;
  if (memcmp(tensor->data, reference->data, bytes) == 0) return true;
  for (size_t at = 0; at < bytes; at += width) {
    double size = fabs(elementAt(reference, layout->dtype, at));
    typical += size < 1e6 ? size * (double)width / (double)bytes : 0;
  }
  for (size_t at = 0; at < bytes; at += width) {
    double value = elementAt(tensor, layout->dtype, at), wanted = elementAt(reference, layout->dtype, at);
    if (value == wanted || (isnan(value) && isnan(wanted)) ||
        fabs(value - wanted) < FLOATS[layout->dtype].tolerance * (fabs(wanted) + typical))
      continue;
    printf("element %zu of tensor %d is %.9g, and should be %.9g\n", at / width, position, value, wanted);
    return false;
  }
  return true;
}

bool runsAgree(const SeededRun *run, const SeededRun *reference) {
  bool agree = run->code == reference->code;
  if (!agree) printf("the status is %d, and should be %d\n", run->code, reference->code);
  for (int i = 0; agree && run->code == FUSE_OK && i < run->count; i++)
    agree = tensorsAgree(&run->layouts[i], &run->tensors[i], &reference->tensors[i], i);
  return agree;
}

void freeSeededRun(SeededRun *run) {
  for (int i = 0; i < run->count; i++)
    munmap(run->regions[i], pagesFor(&run->layouts[i]) + 2 * (size_t)getpagesize());
}
