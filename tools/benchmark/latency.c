// Measures what the C API adds to its kernels, and what compiling takes. It prints Markdown rows for
// latency.py, which gives it an empty cache folder.
#include "tools/fuse-run/statistics.h"

#include <fuse-mlir/fuse-mlir.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SAMPLES = 15, CALLS = 20000, MOST_INPUTS = 16 };

static double secondsNow(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void check(FuseStatus *status) {
  if (!status) return;
  fprintf(stderr, "%s\n", fuseStatusGetMessage(status));
  exit(EXIT_FAILURE);
}

/// The sum of tensors of one element: a kernel that takes next to no time.
static void timeCalls(const char *label, int count, FuseSize size) {
  FuseGraph *graph;
  FuseExecutable *executable;
  FuseValue sum = FUSE_ABSENT;
  float elements[MOST_INPUTS + 1] = {0};
  DLTensor tensors[MOST_INPUTS + 1];
  int64_t one = 1;
  check(fuseGraphCreate(&graph));
  for (int i = 0; i <= count; i++) {
    tensors[i] = (DLTensor){&elements[i], {kDLCPU, 0}, 1, fuseDTypeToDLPack(FUSE_F32), .shape = &one};
    if (i == count) break;
    FuseValue input = fuseGraphAddInput(graph, (FuseType){FUSE_F32, .sizes = {&size, 1}});
    sum = i ? fuseAdd(graph, sum, input) : input;
  }
  fuseGraphAddOutput(graph, sum, (FuseSizes){0});
  check(fuseCompile(graph, NULL, &executable));
  double samples[SAMPLES];
  for (int sample = 0; sample < SAMPLES; sample++) {
    double start = secondsNow();
    for (int call = 0; call < CALLS; call++)
      check(fuseRun(executable, tensors, count, &tensors[count], 1, NULL));
    samples[sample] = (secondsNow() - start) / CALLS;
  }
  printf("| `fuseRun`, %d inputs of one element, %s | %.2f µs |\n", count, label,
         1e6 * median(samples, SAMPLES));
  fuseExecutableDestroy(executable);
  fuseGraphDestroy(graph);
}

/// Each width makes another kernel, so the first round misses the cache and the second hits it.
static void timeCompiles(const char *label) {
  double samples[SAMPLES];
  for (int sample = 0; sample < SAMPLES; sample++) {
    FuseGraph *graph;
    FuseExecutable *executable;
    double start = secondsNow();
    check(fuseGraphCreate(&graph));
    FuseType rows = {FUSE_F32, .sizes = FUSE_SIZES(FUSE_SIZE(256), FUSE_SIZE(500 + sample))};
    FuseValue x = fuseGraphAddInput(graph, rows);
    FuseValue sum = fuseAdd(graph, x, fuseGraphAddInput(graph, rows));
    fuseGraphAddOutput(graph, fuseSoftmax(graph, sum, -1), (FuseSizes){0});
    check(fuseCompile(graph, NULL, &executable));
    samples[sample] = secondsNow() - start;
    fuseExecutableDestroy(executable);
    fuseGraphDestroy(graph);
  }
  printf("| Building and compiling `softmax(x + y)`, %s | %.1f ms |\n", label,
         1e3 * median(samples, SAMPLES));
}

int main(void) {
  timeCalls("static size", 2, FUSE_SIZE(1));
  timeCalls("symbolic size", 2, FUSE_SYMBOL("n"));
  timeCalls("symbolic size", MOST_INPUTS, FUSE_SYMBOL("n"));
  timeCompiles("cold cache");
  timeCompiles("from the disk cache");
}
