// Exports that keep state: refusals, failures, threads and forks.
#include "support.h"

#include <fuse-mlir/export.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/// Counts its runs, and returns the count times the entry of a table that the index picks.
static int exportCounter(void **state) {
  if (makeCacheFolder(state)) return -1;
  FuseGraph *g = newGraph();
  FuseValue count = fuseGraphAddInput(g, TYPE(FUSE_F32, FUSE_SIZE(1)));
  FuseValue index = fuseGraphAddInput(g, TYPE(FUSE_I64, FUSE_SIZE(1)));
  FuseValue table = fuseGraphAddFrozenInput(g, TYPE(FUSE_F32, FUSE_SIZE(2)));
  FuseValue next = fuseGraphAddWrite(g, count, fuseAdd(g, count, fuseGraphAddReal(g, 1)));
  fuseGraphAddOutput(g, fuseMul(g, next, fuseIndexSelect(g, table, index, 0)), NO_STRIDES);
  char path[FILENAME_MAX];
  (void)snprintf(path, sizeof path, "%s/counter", cacheFolder);
  FuseExportState zero = {0, TENSOR(FUSE_F32, &(float){0}, 1)};
  DLTensor weight = TENSOR(FUSE_F32, ((float[]){1, -1}), 2);
  ASSERT_OK(fuseExport(g, NULL,
                       &(FuseExportOptions){sizeof(FuseExportOptions), path, &weight, 1, &zero, 1,
                                            (const char *[]){NULL, "index"}, .inputNameCount = 2}));
  fuseGraphDestroy(g);
  ASSERT_OK(fuseExecutableOpen(path, (FuseExecutable **)state));
  return 0;
}

static int removeCounter(void **state) {
  fuseExecutableDestroy(*state);
  return removeCacheFolder(state);
}

static FuseExecutable *newCounter(void **state) {
  FuseExecutable *counter;
  ASSERT_OK(fuseExecutableCreateInstance(*state, &counter));
  return counter;
}

static FuseStatus *tryCounting(const FuseExecutable *counter, int64_t index, float *count,
                               const FuseRunOptions *options) {
  DLTensor input = TENSOR(FUSE_I64, &index, 1), output = TENSOR(FUSE_F32, count, 1);
  return fuseRun(counter, &input, 1, &output, 1, options);
}

/// -1 after a failure, since only the main thread may assert.
static int counted(const FuseExecutable *counter) {
  float count;
  FuseStatus *status = tryCounting(counter, 0, &count, NULL);
  fuseStatusDestroy(status);
  return status ? -1 : (int)count;
}

TEST(stateCanBeReadAndWritten) {
  FuseExecutable *counter = newCounter(state);
  assert_int_equal(fuseExecutableGetInputCount(counter), 1);
  assert_string_equal(fuseExecutableGetInputName(counter, 0), "index");
  assert_string_equal(fuseExecutableGetOutputName(counter, 0), "output0");
  assert_string_equal(fuseExecutableGetStateName(counter, 0), "state0");
  assert_null(fuseExecutableGetState(counter, 1));
  float *count = fuseExecutableGetState(counter, 0)->data;
  assert_int_equal(counted(counter), 1);
  ASSERT_FLOATS(count, 1);
  *count = 40;
  assert_int_equal(counted(counter), 41);
  ASSERT_FAILS(tryCounting(counter, 0, count, NULL), FUSE_ERROR_ARGUMENT, "output 0 overlaps");
  ASSERT_OK(fuseExecutableResetState(counter));
  assert_int_equal(counted(counter), 1);
  fuseExecutableDestroy(counter);
}

TEST(refusedCallLeavesTheState) {
  FuseExecutable *counter = newCounter(state);
  assert_int_equal(counted(counter), 1);
  DLTensor wrong = TENSOR(FUSE_F32, &(float){0}, 1);
  ASSERT_FAILS(fuseRun(counter, &wrong, 1, &wrong, 1, NULL), FUSE_ERROR_ARGUMENT, "input 1 ('index') is f32");
  assert_int_equal(counted(counter), 2);
  fuseExecutableDestroy(counter);
}

TEST(failedRunNeedsAReset) {
  FuseExecutable *counter = newCounter(state), *other = newCounter(state);
  float count;
  ASSERT_FAILS(tryCounting(counter, 2, &count, NULL), FUSE_ERROR_INDEX, "");
  for (int i = 0; i < 2; i++)
    ASSERT_FAILS(tryCounting(counter, 0, &count, NULL), FUSE_ERROR_STATE, "reset the state");
  assert_int_equal(counted(other), 1);
  ASSERT_OK(fuseExecutableResetState(counter));
  assert_int_equal(counted(counter), 1);
  fuseExecutableDestroy(counter);
  fuseExecutableDestroy(other);
}

enum { THREADS = 4, RUNS = 5000 };
static _Atomic int timesSeen[THREADS * RUNS + 2];

static void *countOften(void *counter) {
  for (int i = 0; i < RUNS; i++) timesSeen[1 + counted(counter)]++;
  return NULL;
}

TEST(threadsTakeTurns) {
  FuseExecutable *counter = newCounter(state);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, countOften, counter), 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int count = 1; count <= THREADS * RUNS; count++) assert_int_equal(timesSeen[1 + count], 1);
  fuseExecutableDestroy(counter);
}

static void runAgain(void *counter, int step, bool hasEnded) {
  (void)step, (void)hasEnded;
  ASSERT_FAILS(tryCounting(counter, 0, &(float){0}, NULL), FUSE_ERROR_STATE, "in use");
  ASSERT_FAILS(fuseExecutableResetState(counter), FUSE_ERROR_STATE, "in use");
}

/// Runs while this thread has its turn.
static void duringARun(void **state, void (*observe)(void *counter, int step, bool hasEnded)) {
  FuseExecutable *counter = newCounter(state);
  FuseRunOptions options = {sizeof options, .observe = observe, .observer = counter};
  ASSERT_OK(tryCounting(counter, 0, &(float){0}, &options));
  assert_int_equal(counted(counter), 2);
  fuseExecutableDestroy(counter);
}

TEST(callbackCannotWaitForItself) { duringARun(state, runAgain); }

static void *forkAndCount(void *counter) {
  pid_t child = fork();
  if (!child) {
    alarm(60);
    _exit(!(counted(counter) == -1 && !fuseExecutableResetState(counter) && counted(counter) == 1));
  }
  int outcome = -1;
  waitpid(child, &outcome, 0);
  return (void *)(intptr_t)outcome;
}

static void forkInAnotherThread(void *counter, int step, bool hasEnded) {
  pthread_t thread;
  void *outcome;
  if (step || !hasEnded) return;
  assert_int_equal(pthread_create(&thread, NULL, forkAndCount, counter), 0);
  pthread_join(thread, &outcome);
  assert_null(outcome);
}

TEST(childOfAForkCanResetWhatWasRunning) { duringARun(state, forkInAnotherThread); }

TEST(compiledGraphHasInstancesWithoutState) {
  FuseGraph *g = newGraph();
  FuseExecutable *instance,
      *compiled = finishWith(g, fuseNeg(g, fuseGraphAddFrozenInput(g, TYPE(FUSE_F32, FUSE_SIZE(1)))));
  ASSERT_OK(fuseExecutableCreateInstance(compiled, &instance));
  fuseExecutableDestroy(compiled);
  float y;
  DLTensor input = TENSOR(FUSE_F32, &(float){3}, 1), output = TENSOR(FUSE_F32, &y, 1);
  ASSERT_OK(fuseExecutableResetState(instance));
  ASSERT_OK(fuseRun(instance, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(&y, -3);
  assert_true(fuseExecutableIsInputFrozen(instance, 0));
  assert_int_equal(fuseExecutableGetStateCount(instance), 0);
  assert_null(fuseExecutableGetCpu(instance));
  fuseExecutableDestroy(instance);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(stateCanBeReadAndWritten),
                                     cmocka_unit_test(refusedCallLeavesTheState),
                                     cmocka_unit_test(failedRunNeedsAReset),
                                     cmocka_unit_test(threadsTakeTurns),
                                     cmocka_unit_test(callbackCannotWaitForItself),
                                     cmocka_unit_test(childOfAForkCanResetWhatWasRunning),
                                     cmocka_unit_test(compiledGraphHasInstancesWithoutState)};
  return cmocka_run_group_tests(tests, exportCounter, removeCounter);
}
