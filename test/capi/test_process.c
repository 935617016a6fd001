// Runs in a process that forks, cancels them, and wants its memory back.
#include "support.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static FuseStatus *runWith(const FuseExecutable *executable, DLTensor input, DLTensor output,
                           FuseRunOptions options) {
  options.structSize = sizeof options;
  return fuseRun(executable, &input, 1, &output, 1, &options);
}

TEST(aForkedChildRunsWhatItsParentRan) {
  enum { COUNT = 1 << 18 };
  static float x[COUNT], y[COUNT];
  FuseGraph *graph = newGraph();
  FuseExecutable *executable = finishWith(graph, fuseExp(graph, fuseGraphAddInput(graph, TYPE(FUSE_F32, N))));
  DLTensor input = TENSOR(FUSE_F32, x, COUNT), output = TENSOR(FUSE_F32, y, COUNT);
  for (int round = 0; round < 2; round++) {
    ASSERT_OK(runWith(executable, input, output, (FuseRunOptions){.threads = 2}));
    y[COUNT - 1] = 0;
    pid_t child = fork();
    if (!child)
      _exit(runWith(executable, input, output, (FuseRunOptions){.threads = 2}) || y[COUNT - 1] != 1);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
  }
  fuseExecutableDestroy(executable);
}

/// `user` counts down to the poll that cancels.
static bool countDown(void *user) { return --*(int *)user <= 0; }

static void checkCancels(FuseExecutable *executable, DLTensor input, DLTensor output) {
  for (int threads = 1; threads <= 2; threads++) {
    int polls = 3;
    ASSERT_FAILS(runWith(executable, input, output,
                         (FuseRunOptions){.threads = threads, .user = &polls, .shouldCancel = countDown}),
                 FUSE_ERROR_CANCELLED, "cancelled");
    assert_int_equal(polls, 0);
  }
}

TEST(aLoopThatNeverEndsIsCancelled) {
  static const char *const LOOPS[] = {
      // Kernels inside a native loop, and a loop inside a reference kernel.
      "%y = scf.while (%a = %x) : (!t) -> !t {\n"
      "  %v = tensor.extract %a[] : !t\n  %c = arith.cmpf ogt, %v, %zero : f32\n  scf.condition(%c) %a : !t\n"
      "} do { ^bb0(%a: !t):\n"
      "  %b = linalg.sqrt ins(%a : !t) outs(%a : !t) -> !t\n  scf.yield %b : !t\n}\n",
      "%first = tensor.extract %x[] : !t\n"
      "%last = scf.while (%v = %first) : (f32) -> f32 {\n"
      "  %c = arith.cmpf ogt, %v, %zero : f32\n  scf.condition(%c) %v : f32\n"
      "} do { ^bb0(%v: f32):\n  %w = math.sqrt %v : f32\n  scf.yield %w : f32\n}\n"
      "%y = tensor.from_elements %last : !t\n"};
  for (int i = 0; i < LENGTH(LOOPS); i++) {
    char *text;
    assert_true(asprintf(&text,
                         "!t = tensor<f32>\nfunc.func @main(%%x: !t) -> !t {\n%%zero = arith.constant 0.0 : "
                         "f32\n%sreturn %%y : !t\n}",
                         LOOPS[i]) > 0);
    FuseExecutable *executable = finish(parseText(text));
    float x = 1, y;
    checkCancels(executable, SCALAR(FUSE_F32, &x), SCALAR(FUSE_F32, &y));
    x = -2;
    ASSERT_OK(runWith(executable, SCALAR(FUSE_F32, &x), SCALAR(FUSE_F32, &y), (FuseRunOptions){0}));
    assert_true(y == -2);
    fuseExecutableDestroy(executable);
    free(text);
  }
}

TEST(oneLongKernelIsCancelledBeforeItsEnd) {
  enum { COUNT = 1 << 17 };
  static float x[COUNT], y[COUNT];
  FuseGraph *graph = newGraph();
  FuseValue row = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(COUNT)));
  FuseValue distances = fuseExp(graph, fuseSub(graph, fuseUnsqueeze(graph, row, 1), row));
  FuseExecutable *executable = finishWith(graph, fuseSum(graph, distances, FUSE_INTS(1), false, NULL));
  int polls = 3;
  ASSERT_FAILS(runWith(executable, TENSOR(FUSE_F32, x, COUNT), TENSOR(FUSE_F32, y, COUNT),
                       (FuseRunOptions){.threads = 1, .user = &polls, .shouldCancel = countDown}),
               FUSE_ERROR_CANCELLED, "cancelled");
  assert_true(y[0] == COUNT && y[COUNT - 1] == 0);
  checkCancels(executable, TENSOR(FUSE_F32, x, COUNT), TENSOR(FUSE_F32, y, COUNT));
  fuseExecutableDestroy(executable);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); // NOLINT(bugprone-reserved-identifier)
static int64_t allocatedMegabytes(void) { return (int64_t)(__sanitizer_get_current_allocated_bytes() >> 20); }
#else
static int64_t allocatedMegabytes(void) {
  return (int64_t)((mallinfo2().uordblks + mallinfo2().hblkhd) >> 20);
}
#endif

enum { LARGE = 6 << 20, LARGE_MEGABYTES = 24 };

static void sumRunningTotals(const FuseExecutable *executable, int64_t count) {
  static float x[LARGE];
  float sum;
  ASSERT_OK(runWith(executable, TENSOR(FUSE_F32, x, count), SCALAR(FUSE_F32, &sum), (FuseRunOptions){0}));
}

static void *runLarge(void *executable) {
  sumRunningTotals(executable, LARGE);
  return NULL;
}

TEST(theMemoryOfLargeCallsIsSharedAndGivenBack) {
  FuseGraph *graph = newGraph();
  FuseValue totals = fuseCumsum(graph, fuseGraphAddInput(graph, TYPE(FUSE_F32, N)), 0, NULL);
  FuseExecutable *executable = finishWith(graph, fuseSum(graph, totals, FUSE_INTS(0), false, NULL));
  sumRunningTotals(executable, 8);
  int64_t before = allocatedMegabytes();
  runLarge(executable);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, runLarge, executable), 0);
  pthread_join(thread, NULL);
  for (int i = 0; i < 400; i++) sumRunningTotals(executable, 8);
  assert_in_range(allocatedMegabytes() - before, LARGE_MEGABYTES - 1, LARGE_MEGABYTES + 4);
  for (int i = 0; i < 200; i++) sumRunningTotals(executable, 8);
  assert_true(allocatedMegabytes() - before < 4);
  runLarge(executable);
  fuseExecutableDestroy(executable);
  assert_true(allocatedMegabytes() - before < 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(aForkedChildRunsWhatItsParentRan),
                                     cmocka_unit_test(aLoopThatNeverEndsIsCancelled),
                                     cmocka_unit_test(oneLongKernelIsCancelledBeforeItsEnd),
                                     cmocka_unit_test(theMemoryOfLargeCallsIsSharedAndGivenBack)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
