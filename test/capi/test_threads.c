// Threads of the caller's and of the runtime's. cmocka's assertions work only on the main thread.
#include "support.h"

#include <pthread.h>
#include <string.h>

enum { ROWS = 300, COLUMNS = 1001, CALLERS = 4, REPEATS = 25 };

typedef struct {
  float rows[ROWS][COLUMNS], columns[COLUMNS], total;
} Outputs;

static float values[ROWS][COLUMNS];

/// A row kernel, sums down columns and over everything, and an intermediate between them.
static FuseStatus *compileSums(FuseExecutable **executable) {
  FuseGraph *graph;
  FuseStatus *status = fuseGraphCreate(&graph);
  if (status) return status;
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N, FUSE_SIZE(COLUMNS)));
  FuseValue weighted = fuseMul(graph, fuseSoftmax(graph, x, 0), x);
  fuseGraphAddOutput(graph, fuseSoftmax(graph, weighted, 1), NO_STRIDES);
  fuseGraphAddOutput(graph, fuseSum(graph, weighted, FUSE_INTS(0), false, NULL), NO_STRIDES);
  fuseGraphAddOutput(graph, fuseSum(graph, fuseSin(graph, x), (FuseInts){0}, false, NULL), NO_STRIDES);
  status = fuseCompile(graph, NULL, executable);
  fuseGraphDestroy(graph);
  return status;
}

static FuseStatus *runSums(const FuseExecutable *executable, int rows, int threads, Outputs *out) {
  memset(out, 0, sizeof *out);
  DLTensor input = TENSOR(FUSE_F32, values, rows, COLUMNS);
  DLTensor outputs[] = {TENSOR(FUSE_F32, out->rows, rows, COLUMNS), TENSOR(FUSE_F32, out->columns, COLUMNS),
                        SCALAR(FUSE_F32, &out->total)};
  return fuseRun(executable, &input, 1, outputs, 3,
                 &(FuseRunOptions){sizeof(FuseRunOptions), .threads = threads});
}

static bool haveEqualBits(const void *a, const void *b) { return memcmp(a, b, sizeof(Outputs)) == 0; }

static FuseExecutable *prepare(void) {
  for (int i = 0; i < ROWS * COLUMNS; i++) values[i / COLUMNS][i % COLUMNS] = (float)(i % 997) / 331;
  FuseExecutable *executable = NULL;
  ASSERT_OK(compileSums(&executable));
  return executable;
}

TEST(resultsDoNotDependOnTheThreadCount) {
  static Outputs expected, actual;
  FuseExecutable *executable = prepare();
  ASSERT_OK(runSums(executable, ROWS, 1, &expected));
  assert_true(expected.total > 0);
  for (int threads = 2; threads <= 7; threads++) {
    ASSERT_OK(runSums(executable, ROWS, threads, &actual));
    assert_true(haveEqualBits(&actual, &expected));
  }
  fuseExecutableDestroy(executable);
}

typedef struct {
  pthread_t thread;
  const FuseExecutable *shared; ///< If null, the caller compiles its own.
  int rows, threads, mismatches;
  FuseStatus *status;
  Outputs expected, actual;
} Caller;

static void *call(void *data) {
  Caller *caller = data;
  FuseExecutable *own = NULL;
  if (!caller->shared) caller->status = compileSums(&own);
  for (int i = 0; i < REPEATS && !caller->status; i++) {
    caller->status = runSums(own ? own : caller->shared, caller->rows, caller->threads, &caller->actual);
    caller->mismatches += !haveEqualBits(&caller->actual, &caller->expected);
  }
  fuseExecutableDestroy(own);
  return NULL;
}

static void checkCallers(bool shareExecutable) {
  static Caller callers[CALLERS];
  FuseExecutable *executable = prepare();
  for (int i = 0; i < CALLERS; i++) {
    callers[i].shared = shareExecutable ? executable : NULL;
    callers[i].rows = ROWS - 50 * i;
    callers[i].threads = 1 + i % 2;
    ASSERT_OK(runSums(executable, callers[i].rows, 1, &callers[i].expected));
  }
  for (int i = 0; i < CALLERS; i++)
    assert_int_equal(pthread_create(&callers[i].thread, NULL, call, &callers[i]), 0);
  for (int i = 0; i < CALLERS; i++) pthread_join(callers[i].thread, NULL);
  for (int i = 0; i < CALLERS; i++) {
    FuseStatus *status = callers[i].status;
    callers[i].status = NULL;
    ASSERT_OK(status);
    assert_int_equal(callers[i].mismatches, 0);
  }
  fuseExecutableDestroy(executable);
}

TEST(oneExecutableRunsOnSeveralThreadsAtOnce) { checkCallers(true); }

TEST(graphsCompileOnSeveralThreadsAtOnce) { checkCallers(false); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(resultsDoNotDependOnTheThreadCount),
      cmocka_unit_test(oneExecutableRunsOnSeveralThreadsAtOnce),
      cmocka_unit_test(graphsCompileOnSeveralThreadsAtOnce),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
