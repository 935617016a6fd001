// Fits a linear model with lazy tensors. The learning rate changes at every step, and only the first
// compiles.
#include <fuse-mlir/lazy.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { BATCH = 32, FEATURES = 3 };

static void check(FuseStatus *status) {
  if (!status) return;
  fprintf(stderr, "%s\n", fuseStatusGetMessage(status));
  exit(EXIT_FAILURE);
}

static long peakKilobytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/// One step of gradient descent on a new batch, whose targets are `x @ truth + 0.5`.
static void train(FuseLazy *lazy, FuseTensor *weights, FuseTensor *bias, FuseTensor *truth, double rate) {
  fuseLazyPushScope(lazy);
  FuseTensor *zero = fuseLazyReal(lazy, 0), *one = fuseLazyReal(lazy, 1),
             *step = fuseLazyReal(lazy, rate / BATCH);
  FuseTensor *x =
      fuseLazyNormal(lazy, zero, one, FUSE_SIZES(FUSE_SIZE(BATCH), FUSE_SIZE(FEATURES)), FUSE_F32, NULL);
  FuseTensor *y = fuseLazyAdd(lazy, fuseLazyMatmul(lazy, x, truth, NULL), fuseLazyReal(lazy, 0.5));
  FuseTensor *error = fuseLazySub(lazy, fuseLazyMatmul(lazy, x, weights, bias), y);
  FuseTensor *gradient = fuseLazyMatmul(lazy, fuseLazyPermute(lazy, x, FUSE_INTS(1, 0)), error, NULL);
  fuseLazySubScaledInPlace(lazy, weights, gradient, step);
  fuseLazySubScaledInPlace(lazy, bias, fuseLazySum(lazy, error, FUSE_INTS(0), false, NULL), step);
  fuseLazyPopScope(lazy); // Only tensors that are still alive at a sync are stored.
  check(fuseLazySync(lazy));
}

int main(int count, char **arguments) {
  long steps = count > 1 ? strtol(arguments[1], NULL, 10) : 1000, settled = 0;
  FuseLazy *lazy;
  check(fuseLazyCreate(NULL, &lazy));
  float w[FEATURES] = {0}, b = 0;
  FuseTensor *truth = fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(FEATURES, 1), (float[]){2, -3, 1});
  FuseTensor *weights = fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(FEATURES, 1), w);
  FuseTensor *bias = fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(1), &b);
  for (long step = 0; step < steps; step++) {
    train(lazy, weights, bias, truth, 0.2 / (1 + 0.001 * (double)step));
    if (step == steps / 100) settled = peakKilobytes();
  }
  check(fuseLazyRead(lazy, weights, w, sizeof w));
  check(fuseLazyRead(lazy, bias, &b, sizeof b));
  const FuseLazyCounters *counters = fuseLazyGetCounters(lazy, NULL);
  printf("weights %.3f %.3f %.3f, bias %.3f\n", w[0], w[1], w[2], b);
  printf("%lld calls, %lld compile, %lld cache hits\n", (long long)counters->calls,
         (long long)counters->compiles, (long long)counters->cacheHits);
  printf("memory grew by %ld MB\n", (peakKilobytes() - settled) / 1024);
  fuseLazyDestroy(lazy);
}
