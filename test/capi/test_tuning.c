// The tuner. Which schedule wins depends on the machine, so no test asks.
#include "support.h"

enum { ROWS = 37, STEPS = 300, COLUMNS = 45, NO_LIMIT = 1000000 };

typedef struct {
  int calls, stopAt;
  FuseTuningProgress last;
} Watch;

static bool watch(void *user, const FuseTuningProgress *progress) {
  Watch *seen = user;
  seen->last = *progress;
  if (progress->done) assert_true(*progress->origin && *progress->schedules && progress->speedup >= 1);
  return ++seen->calls == seen->stopAt;
}

static FuseStatus *compileProduct(FuseCompileOptions options, Watch *seen, FuseExecutable **executable) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N, FUSE_SIZE(STEPS)));
  FuseValue w = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(STEPS), FUSE_SIZE(COLUMNS)));
  fuseGraphAddOutput(graph, fuseMatmul(graph, x, w, FUSE_ABSENT), NO_STRIDES);
  options.structSize = sizeof options;
  options.user = seen;
  options.showTuning = watch;
  if (options.tuningSeconds == 0) options.tuningSeconds = NO_LIMIT;
  FuseStatus *status = fuseCompile(graph, &options, executable);
  fuseGraphDestroy(graph);
  return status;
}

static Watch multiply(FuseCompileOptions options, float *y) {
  static float x[ROWS * STEPS], w[STEPS * COLUMNS];
  for (int i = 0; i < LENGTH(x); i++) x[i] = 1.0F / (float)(i % 97 + 1);
  for (int i = 0; i < LENGTH(w); i++) w[i] = (float)(i % 13 - 6) / 7;
  Watch seen = {0};
  FuseExecutable *executable;
  ASSERT_OK(compileProduct(options, &seen, &executable));
  DLTensor inputs[] = {TENSOR(FUSE_F32, x, ROWS, STEPS), TENSOR(FUSE_F32, w, STEPS, COLUMNS)},
           output = TENSOR(FUSE_F32, y, ROWS, COLUMNS);
  ASSERT_OK(fuseRun(executable, inputs, 2, &output, 1, NULL));
  fuseExecutableDestroy(executable);
  return seen;
}

TEST(tuningKeepsEveryBitAndIsDoneOnce) {
  static float plain[ROWS * COLUMNS], tuned[ROWS * COLUMNS];
  assert_int_equal(multiply((FuseCompileOptions){0}, plain).calls, 0);
  Watch first = multiply((FuseCompileOptions){.tuning = FUSE_TUNE_EXACT}, tuned);
  assert_true(first.calls == 2 && first.last.done == 1 && first.last.total == 1);
  assert_true(first.last.tried > 3 && first.last.refused == 0);
  assert_memory_equal(plain, tuned, sizeof plain);
  assert_int_equal(multiply((FuseCompileOptions){.tuning = FUSE_TUNE_EXACT}, tuned).calls, 0);
  assert_memory_equal(plain, tuned, sizeof plain);
}

TEST(aKernelThatGotNoTimeIsTunedLater) {
  static float y[ROWS * COLUMNS];
  FuseCompileOptions options = {.tuning = FUSE_TUNE_ROUNDING, .tuningSeconds = 1e-12};
  assert_int_equal(multiply(options, y).last.done, 0);
  options.tuningSeconds = 0;
  Watch later = multiply(options, y);
  assert_true(later.last.done == 1 && later.last.refused == 0);
}

TEST(aGivenScheduleIsNotTuned) {
  static float y[ROWS * COLUMNS];
  FuseCompileOptions options = {.tuning = FUSE_TUNE_EXACT, .schedules = "{kernel0 = [#fuse.schedule<dots>]}"};
  assert_int_equal(multiply(options, y).calls, 0);
}

TEST(tuningCanBeCancelled) {
  FuseExecutable *executable;
  FuseCompileOptions options = {.tuning = FUSE_TUNE_EXACT, .tuningThreads = 61};
  ASSERT_FAILS(compileProduct(options, &(Watch){.stopAt = 1}, &executable), FUSE_ERROR_CANCELLED, "tuning");
}

TEST(badOptionsAreRefused) {
  FuseExecutable *executable;
#ifdef __x86_64__
  FuseCompileOptions foreign = {.tuning = FUSE_TUNE_EXACT, .cpu = "neoverse-n1"};
#else
  FuseCompileOptions foreign = {.tuning = FUSE_TUNE_EXACT, .cpu = "haswell"};
#endif
  ASSERT_FAILS(compileProduct(foreign, &(Watch){0}, &executable), FUSE_ERROR_ARGUMENT,
               "cannot be tuned here");
  ASSERT_FAILS(compileProduct((FuseCompileOptions){.tuningSeconds = -1}, &(Watch){0}, &executable),
               FUSE_ERROR_ARGUMENT, "cannot be -1 seconds");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tuningKeepsEveryBitAndIsDoneOnce), cmocka_unit_test(aKernelThatGotNoTimeIsTunedLater),
      cmocka_unit_test(aGivenScheduleIsNotTuned), cmocka_unit_test(tuningCanBeCancelled),
      cmocka_unit_test(badOptionsAreRefused)};
  return cmocka_run_group_tests(tests, makeCacheFolder, removeCacheFolder);
}
