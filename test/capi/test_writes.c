// Graphs that write their inputs, that are built out of order, and that check their data.
#include "support.h"

#define VECTOR TYPE(FUSE_F32, N)

/// `x += y`, and then the output is `x * y`.
static FuseExecutable *addInPlace(void) {
  FuseGraph *graph = newGraph();
  FuseType strided = {FUSE_F32, FUSE_SIZES(N), FUSE_SIZES(FUSE_SYMBOL("step"))};
  FuseValue x = fuseGraphAddInput(graph, strided), y = fuseGraphAddInput(graph, strided);
  fuseGraphAddWrite(graph, x, fuseAdd(graph, x, y));
  fuseGraphAddOutput(graph, fuseMul(graph, x, y), NO_STRIDES);
  return finish(graph);
}

static FuseStatus *runOn(const FuseExecutable *executable, float *x, float *y, int64_t step, float *out) {
  DLTensor inputs[] = {TENSOR(FUSE_F32, x, 3), TENSOR(FUSE_F32, y, 3)};
  inputs[0].strides = inputs[1].strides = &step;
  return fuseRun(executable, inputs, 2, (DLTensor[]){TENSOR(FUSE_F32, out, 3)}, 1, NULL);
}

TEST(anInputIsWrittenInPlace) {
  FuseExecutable *executable = addInPlace();
  float x[] = {1, 2, 3}, y[] = {10, 20, 30}, out[3];
  assert_true(fuseExecutableWritesInput(executable, 0));
  assert_false(fuseExecutableWritesInput(executable, 1));
  assert_int_equal(fuseExecutableGetStepCount(executable), 1);
  ASSERT_OK(runOn(executable, x, y, 1, out));
  ASSERT_FLOATS(x, 11, 22, 33);
  ASSERT_FLOATS(out, 110, 440, 990);
  fuseExecutableDestroy(executable);
}

TEST(anInputThatOverlapsAWrittenOneKeepsItsOldContents) {
  FuseExecutable *executable = addInPlace();
  float memory[] = {1, 2, 3, 4}, out[3];
  ASSERT_OK(runOn(executable, memory + 1, memory, 1, out));
  ASSERT_FLOATS(memory, 1, 3, 5, 7);
  ASSERT_FLOATS(out, 3, 10, 21);
  ASSERT_FAILS(runOn(executable, memory, out, 1, memory + 1), FUSE_ERROR_ARGUMENT,
               "output 0 overlaps input 0");
  ASSERT_FAILS(runOn(executable, memory, memory + 3, 0, out), FUSE_ERROR_ARGUMENT,
               "input 0 has strides that make its elements overlap");
  fuseExecutableDestroy(executable);
}

TEST(interleavedInputsCanBeSwapped) {
  FuseGraph *graph = newGraph();
  FuseType everyOther = {FUSE_F32, FUSE_SIZES(N), FUSE_SIZES(FUSE_SIZE(2))};
  FuseValue x = fuseGraphAddInput(graph, everyOther), y = fuseGraphAddInput(graph, everyOther),
            old = fuseClone(graph, x);
  fuseGraphAddWrite(graph, x, y);
  fuseGraphAddWrite(graph, y, old);
  fuseGraphAddOutput(graph, x, FUSE_SIZES(FUSE_SIZE(1)));
  FuseExecutable *executable = finish(graph);
  float memory[] = {1, 2, 3, 4, 5, 6}, out[3];
  ASSERT_OK(runOn(executable, memory, memory + 1, 2, out));
  ASSERT_FLOATS(memory, 2, 1, 4, 3, 6, 5);
  ASSERT_FLOATS(out, 2, 4, 6);
  fuseExecutableDestroy(executable);
}

TEST(aBadIndexWritesNothingOutside) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, VECTOR), at = fuseGraphAddInput(graph, TYPE(FUSE_I64, FUSE_SIZE(2)));
  fuseGraphAddWrite(graph, x, fuseScatterAdd(graph, x, at, fuseGraphAddReal(graph, 1), 0));
  FuseExecutable *executable = finish(graph);
  float memory[4] = {0};
  int64_t positions[] = {1, 1};
  DLTensor inputs[] = {TENSOR(FUSE_F32, memory, 3), TENSOR(FUSE_I64, positions, 2)};
  ASSERT_OK(fuseRun(executable, inputs, 2, NULL, 0, NULL));
  ASSERT_FLOATS(memory, 0, 2, 0, 0);
  positions[0] = positions[1] = 3;
  ASSERT_FAILS(fuseRun(executable, inputs, 2, NULL, 0, NULL), FUSE_ERROR_INDEX, "out of range");
  ASSERT_FLOATS(memory, 0, 2, 0, 0);
  fuseExecutableDestroy(executable);
}

TEST(aGraphCanBeBuiltOutOfOrder) {
  FuseGraph *graph = newGraph();
  FuseExecutable *executable;
  FuseValue x = fuseGraphAddInput(graph, VECTOR), twice = fuseGraphAddPlaceholder(graph, VECTOR);
  fuseGraphSetSequence(graph, 3);
  fuseGraphAddOutput(graph, fuseNeg(graph, x), NO_STRIDES);
  fuseGraphSetSequence(graph, 2);
  fuseGraphAddWrite(graph, x, twice);
  ASSERT_FAILS(fuseCompile(graph, NULL, &executable), FUSE_ERROR_GRAPH,
               "a placeholder has not been resolved");
  fuseGraphSetSequence(graph, 1);
  fuseGraphResolvePlaceholder(graph, twice, fuseSum(graph, x, (FuseInts){0}, false, NULL));
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "but its value is");
  fuseGraphResolvePlaceholder(graph, twice, fuseAdd(graph, x, x));
  executable = finish(graph);
  float data[] = {1, 2, 3}, out[3];
  ASSERT_OK(fuseRun(executable, (DLTensor[]){TENSOR(FUSE_F32, data, 3)}, 1,
                    (DLTensor[]){TENSOR(FUSE_F32, out, 3)}, 1, NULL));
  ASSERT_FLOATS(out, -2, -4, -6);
  fuseExecutableDestroy(executable);
}

TEST(aCycleNamesItsNodes) {
  FuseGraph *graph = newGraph(), *sorted;
  FuseValue later = fuseGraphAddPlaceholder(graph, TYPE(FUSE_F32, FUSE_SIZE(2)));
  fuseGraphResolvePlaceholder(graph, later, fuseExp(graph, fuseSin(graph, later)));
  ASSERT_FAILS(fuseGraphLegalize(graph, &sorted), FUSE_ERROR_GRAPH,
               "sin_1: note: 'fuse.sin' is on the cycle");
  assert_null(sorted);
  fuseGraphDestroy(graph);
}

// The assertion is added last, and would come after the gather's own error if it stayed there.
TEST(anAssertionRunsBeforeWhatItProtects) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, VECTOR), at = fuseGraphAddInput(graph, TYPE(FUSE_I64, FUSE_SIZE(1)));
  fuseGraphAddOutput(graph, fuseIndexSelect(graph, x, at, 0), NO_STRIDES);
  FuseValue position = fuseGraphAddItem(graph, at), size = fuseGraphAddDim(graph, x, 0);
  fuseGraphAddAssert(graph, fuseGraphAddArith(graph, "lt", FUSE_VALUES(position, size)), "past the end");
  fuseGraphAddConstraint(graph, position, &(int64_t){0}, NULL);
  FuseExecutable *executable = finish(graph);
  float data[] = {1, 2, 3}, out[1];
  int64_t index = 3;
  DLTensor inputs[] = {TENSOR(FUSE_F32, data, 3), TENSOR(FUSE_I64, &index, 1)},
           output = TENSOR(FUSE_F32, out, 1);
  ASSERT_FAILS(fuseRun(executable, inputs, 2, &output, 1, NULL), FUSE_ERROR_ASSERTION, "past the end");
  index = -1;
  ASSERT_FAILS(fuseRun(executable, inputs, 2, &output, 1, NULL), FUSE_ERROR_ASSERTION, "must be at least 0");
  index = 2;
  ASSERT_OK(fuseRun(executable, inputs, 2, &output, 1, NULL));
  ASSERT_FLOATS(out, 3);
  fuseExecutableDestroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(anInputIsWrittenInPlace),
      cmocka_unit_test(anInputThatOverlapsAWrittenOneKeepsItsOldContents),
      cmocka_unit_test(interleavedInputsCanBeSwapped),
      cmocka_unit_test(aBadIndexWritesNothingOutside),
      cmocka_unit_test(aGraphCanBeBuiltOutOfOrder),
      cmocka_unit_test(aCycleNamesItsNodes),
      cmocka_unit_test(anAssertionRunsBeforeWhatItProtects),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
