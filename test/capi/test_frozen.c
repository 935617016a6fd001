// What is computed from frozen inputs is kept, and computed again only when the caller says so.
#include "support.h"

#include <pthread.h>

enum { COLUMNS = 4, CALLERS = 3, REPEATS = 200 };

/// `x @ (weights * weights)`, for one row of five.
static FuseExecutable *compileProduct(void) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(1), FUSE_SIZE(5)));
  FuseValue weights = fuseGraphAddFrozenInput(graph, TYPE(FUSE_F32, FUSE_SIZE(5), FUSE_SIZE(COLUMNS)));
  return finishWith(graph, fuseMatmul(graph, x, fuseMul(graph, weights, weights), (FuseValue){0}));
}

/// The first column of the product with a row of ones, or -1 after a failure.
static float firstSum(const FuseExecutable *executable, float (*weights)[COLUMNS], uint64_t name) {
  float x[] = {1, 1, 1, 1, 1}, y[COLUMNS];
  DLTensor inputs[] = {TENSOR(FUSE_F32, x, 1, 5), TENSOR(FUSE_F32, weights, 5, COLUMNS)};
  DLTensor output = TENSOR(FUSE_F32, y, 1, COLUMNS);
  FuseStatus *status =
      fuseRun(executable, inputs, 2, &output, 1, &(FuseRunOptions){sizeof(FuseRunOptions), .weights = name});
  float sum = status ? -1 : y[0];
  fuseStatusDestroy(status);
  return sum;
}

TEST(workOnWeightsIsAStepThatRunsOnce) {
  FuseExecutable *executable = compileProduct();
  assert_int_equal(fuseExecutableGetStepCount(executable), 2);
  assert_true(fuseExecutableGetStep(executable, 0)->runsOnce);
  assert_false(fuseExecutableGetStep(executable, 1)->runsOnce);
  fuseExecutableDestroy(executable);
}

TEST(aChangeIsSeenAfterADropOrAtAnotherAddress) {
  FuseExecutable *executable = compileProduct();
  float weights[5][COLUMNS] = {{2}}, moved[5][COLUMNS] = {{5}};
  assert_true(firstSum(executable, weights, 0) == 4);
  weights[0][0] = 3;
  assert_true(firstSum(executable, weights, 0) == 4);
  fuseExecutableDropPacked(executable, NULL);
  assert_true(firstSum(executable, weights, 0) == 9);
  assert_true(firstSum(executable, moved, 0) == 25);
  fuseExecutableDestroy(executable);
}

TEST(eachNameKeepsItsOwn) {
  FuseExecutable *executable = compileProduct();
  float weights[5][COLUMNS] = {{2}};
  assert_true(firstSum(executable, weights, 1) == 4);
  weights[0][0] = 3;
  assert_true(firstSum(executable, weights, 2) == 9);
  weights[0][0] = 4;
  fuseExecutableDropPacked(executable, &(uint64_t){2});
  assert_true(firstSum(executable, weights, 1) == 4);
  assert_true(firstSum(executable, weights, 2) == 16);
  fuseExecutableDestroy(executable);
}

TEST(aWatchingRunSeesAnyChangeToASmallInputAndAChangedStretchOfALargeOne) {
  enum { ROWS = 200, WIDTH = 300 };
  static float x[ROWS], weights[ROWS][WIDTH], scales[WIDTH], y[WIDTH];
  FuseGraph *graph = newGraph();
  FuseValue row = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(1), FUSE_SIZE(ROWS)));
  FuseValue matrix = fuseGraphAddFrozenInput(graph, TYPE(FUSE_F32, FUSE_SIZE(ROWS), FUSE_SIZE(WIDTH)));
  matrix = fuseAdd(graph, matrix, fuseGraphAddFrozenInput(graph, TYPE(FUSE_F32, FUSE_SIZE(WIDTH))));
  FuseExecutable *executable = finishWith(graph, fuseMatmul(graph, row, matrix, FUSE_ABSENT));
  DLTensor inputs[] = {TENSOR(FUSE_F32, x, 1, ROWS), TENSOR(FUSE_F32, weights, ROWS, WIDTH),
                       TENSOR(FUSE_F32, scales, WIDTH)};
  DLTensor output = TENSOR(FUSE_F32, y, 1, WIDTH);
  FuseRunOptions options = {sizeof options, .watchesFrozen = true};
  for (int i = 0; i < ROWS; i++) x[i] = 1;
  for (int column = 0; column < WIDTH; column++) {
    scales[column] = 1;
    ASSERT_OK(fuseRun(executable, inputs, 3, &output, 1, &options));
    assert_true(y[column] == ROWS);
  }
  for (int first = 0, changes = 1; first + ROWS / 8 <= ROWS; first += 7, changes++) {
    for (int i = 0; i < ROWS / 8 * WIDTH; i++) weights[first + i / WIDTH][i % WIDTH]++;
    ASSERT_OK(fuseRun(executable, inputs, 3, &output, 1, &options));
    assert_int_equal((int)y[0], ROWS + changes * (ROWS / 8));
  }
  fuseExecutableDestroy(executable);
}

static void *runAndDrop(void *executable) {
  static float weights[5][COLUMNS] = {{2}, {1}};
  for (int i = 0; i < REPEATS; i++) {
    if (firstSum(executable, weights, 0) != 5) return executable;
    if (i % 7 == 0) fuseExecutableDropPacked(executable, NULL);
  }
  return NULL;
}

TEST(threadsMayRunAndDropAtOnce) {
  FuseExecutable *executable = compileProduct();
  pthread_t threads[CALLERS];
  void *failures[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, runAndDrop, executable), 0);
  for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], &failures[i]);
  for (int i = 0; i < CALLERS; i++) assert_null(failures[i]);
  fuseExecutableDestroy(executable);
}

TEST(aFrozenInputCannotBeWritten) {
  FuseGraph *graph = newGraph();
  FuseValue weights = fuseGraphAddFrozenInput(graph, TYPE(FUSE_F32, FUSE_SIZE(5)));
  fuseGraphAddWrite(graph, weights, fuseMul(graph, weights, weights));
  FuseExecutable *executable;
  ASSERT_FAILS(fuseCompile(graph, NULL, &executable), FUSE_ERROR_GRAPH,
               "input 0 is frozen, but the graph writes it");
  fuseGraphDestroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(workOnWeightsIsAStepThatRunsOnce),
      cmocka_unit_test(aChangeIsSeenAfterADropOrAtAnotherAddress),
      cmocka_unit_test(eachNameKeepsItsOwn),
      cmocka_unit_test(aWatchingRunSeesAnyChangeToASmallInputAndAChangedStretchOfALargeOne),
      cmocka_unit_test(threadsMayRunAndDropAtOnce),
      cmocka_unit_test(aFrozenInputCannotBeWritten)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
