// Failures of compiling and running. After each, a good call must still work.
#include "support.h"

#include <string.h>

static void forEachMode(FuseGraph *graph, void (*check)(const FuseExecutable *)) {
  for (FuseMode mode = FUSE_MODE_FUSED; mode <= FUSE_MODE_REFERENCE; mode++) {
    FuseExecutable *executable;
    ASSERT_OK(
        fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = mode}, &executable));
    check(executable);
    fuseExecutableDestroy(executable);
  }
  fuseGraphDestroy(graph);
}

TEST(aStatusOwnsItsMessage) {
  char message[] = "no disk";
  FuseStatus *status = fuseStatusCreate(FUSE_ERROR_FILE, message);
  message[0] = '\0';
  ASSERT_FAILS(status, FUSE_ERROR_FILE, "no disk");
  assert_int_equal(fuseStatusGetCode(NULL), FUSE_OK);
}

TEST(nullArgumentsAreRefused) {
  FuseGraph *graph = newGraph(), *parsed;
  FuseExecutable *executable;
  FuseStatus *statuses[] = {fuseGraphCreate(NULL),
                            fuseGraphParse(NULL, 1, "name", NULL, &parsed),
                            fuseGraphParse("", 0, "name", NULL, NULL),
                            fuseGraphParseFile(NULL, NULL, &parsed),
                            fuseGraphTakeError(NULL),
                            fuseGraphPrint(NULL, appendText, NULL),
                            fuseGraphPrint(graph, NULL, NULL),
                            fuseCompile(NULL, NULL, &executable),
                            fuseCompile(graph, NULL, NULL),
                            fuseRun(NULL, NULL, 0, NULL, 0, NULL),
                            fuseExecutableInferOutputs(NULL, NULL, 0, NULL, 0)};
  for (int i = 0; i < LENGTH(statuses); i++) ASSERT_FAILS(statuses[i], FUSE_ERROR_ARGUMENT, "null");
  fuseGraphPushOrigin(graph, NULL);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "null");
  fuseGraphAddOp(graph, NULL, NULL, 0, NULL, NULL, 0);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_ARGUMENT, "null");
  fuseGraphDestroy(graph);
}

TEST(nullHandlesAreHarmless) {
  fuseGraphPushOrigin(NULL, NULL);
  fuseGraphPopOrigin(NULL);
  fuseGraphDestroy(NULL);
  fuseExecutableDestroy(NULL);
  fuseStatusDestroy(NULL);
  assert_null(fuseExp(NULL, fuseGraphAddReal(NULL, 1)).impl);
  assert_int_equal(fuseExecutableGetInputCount(NULL), 0);
  assert_null(fuseExecutableGetStep(NULL, 0));
}

TEST(badOptionsAreRefused) {
  FuseGraph *graph = newGraph();
  FuseExecutable *executable;
  size_t size = sizeof(FuseCompileOptions);
  ASSERT_FAILS(fuseCompile(graph, &(FuseCompileOptions){0}, &executable), FUSE_ERROR_ARGUMENT, "structSize");
  ASSERT_FAILS(fuseCompile(graph, &(FuseCompileOptions){size, .mode = (FuseMode)7}, &executable),
               FUSE_ERROR_ARGUMENT, "not a mode");
  ASSERT_FAILS(fuseCompile(graph, &(FuseCompileOptions){size, .stages = "tokens"}, &executable),
               FUSE_ERROR_ARGUMENT, "'tokens'");
  ASSERT_FAILS(fuseCompile(graph, &(FuseCompileOptions){size, .cpu = "abacus"}, &executable),
               FUSE_ERROR_ARGUMENT, "unknown CPU");
  // Fields past structSize are those of a later release than the caller's.
  ASSERT_OK(fuseCompile(graph, &(FuseCompileOptions){offsetof(FuseCompileOptions, cpu), .cpu = "abacus"},
                        &executable));
  ASSERT_FAILS(fuseRun(executable, NULL, 0, NULL, 0, &(FuseRunOptions){0}), FUSE_ERROR_ARGUMENT,
               "structSize");
  ASSERT_OK(fuseRun(executable, NULL, 0, NULL, 0, NULL));
  fuseExecutableDestroy(executable);
  fuseGraphDestroy(graph);
}

TEST(tensorsMustMatchTheGraph) {
  FuseGraph *graph = newGraph();
  FuseExecutable *executable =
      finishWith(graph, fuseNeg(graph, fuseGraphAddInput(graph, TYPE(FUSE_F32, N, FUSE_SIZE(2)))));
  float in[8] = {1, 2, 3, 4}, out[4] = {0};
  DLTensor input = TENSOR(FUSE_F32, in, 2, 2), output = TENSOR(FUSE_F32, out, 2, 2);
  DLTensor strided = input, misaligned = input, remote = input;
  strided.strides = (int64_t[]){1, 2};
  misaligned.byte_offset = 1;
  remote.device.device_type = kDLCUDA;
  struct {
    DLTensor input, output;
    const char *message;
  } cases[] = {
      {TENSOR(FUSE_I32, in, 2, 2), output, "input 0 is i32, but the graph has f32"},
      {TENSOR(FUSE_F32, in, 4), output, "input 0 has rank 1"},
      {TENSOR(FUSE_F32, in, 2, 3), output, "input 0 has size 3 in dimension 1, but the graph has 2"},
      {TENSOR(FUSE_F32, NULL, 2, 2), output, "input 0 has no data"},
      {strided, output, "input 0 has stride 1 in dimension 0"},
      {misaligned, output, "input 0 is not aligned"},
      {remote, output, "input 0 is not on the CPU"},
      {input, TENSOR(FUSE_F32, out, 1, 2), "output 0 has size 1 in dimension 0, but the graph has n = 2"},
      {input, TENSOR(FUSE_F32, in + 3, 2, 2), "output 0 overlaps input 0"},
  };
  for (int i = 0; i < LENGTH(cases); i++)
    ASSERT_FAILS(fuseRun(executable, &cases[i].input, 1, &cases[i].output, 1, NULL), FUSE_ERROR_ARGUMENT,
                 cases[i].message);
  ASSERT_FAILS(fuseRun(executable, &input, 0, &output, 1, NULL), FUSE_ERROR_ARGUMENT, "not 0");
  ASSERT_FAILS(fuseRun(executable, &input, 1, &output, 2, NULL), FUSE_ERROR_ARGUMENT, "not 2");
  ASSERT_FAILS(fuseRun(executable, NULL, 1, &output, 1, NULL), FUSE_ERROR_ARGUMENT, "null");
  ASSERT_FLOATS(out, 0, 0, 0, 0);
  output.data = in + 4;
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(in, 1, 2, 3, 4, -1, -2, -3, -4);
  fuseExecutableDestroy(executable);
}

static void checkLookUp(const FuseExecutable *executable) {
  float table[] = {10, 20, 30}, out[2] = {0};
  int64_t indices[2] = {1}, bad[] = {3, -1, INT64_MAX, INT64_MIN, INT64_C(1) << 32};
  DLTensor inputs[] = {TENSOR(FUSE_F32, table, 3), TENSOR(FUSE_I64, indices, 2)},
           output = TENSOR(FUSE_F32, out, 2);
  for (int i = 0; i < LENGTH(bad); i++) {
    indices[1] = bad[i];
    ASSERT_FAILS(fuseRun(executable, inputs, 2, &output, 1, NULL), FUSE_ERROR_INDEX, "look_up");
  }
  indices[1] = 2;
  ASSERT_OK(fuseRun(executable, inputs, 2, &output, 1, NULL));
  ASSERT_FLOATS(out, -20, -30);
}

TEST(anIndexOutOfRangeNamesItsOrigin) {
  FuseGraph *graph = newGraph();
  FuseValue table = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  FuseValue index = fuseGraphAddInput(graph, TYPE(FUSE_I64, FUSE_SIZE(2)));
  fuseGraphPushOrigin(graph, &(FuseOrigin){.name = "look_up"});
  FuseValue found = fuseIndexSelect(graph, table, index, 0);
  fuseGraphPopOrigin(graph);
  fuseGraphAddOutput(graph, fuseNeg(graph, found), NO_STRIDES);
  forEachMode(graph, checkLookUp);
}

/// The tensor is large enough for threads, and its length leaves a masked tail, whose lanes are not divisors.
static void checkDivision(const FuseExecutable *executable) {
  enum { COUNT = 100003 };
  static int32_t divisors[COUNT], out[COUNT];
  DLTensor input = TENSOR(FUSE_I32, divisors, COUNT), output = TENSOR(FUSE_I32, out, COUNT);
  FuseRunOptions options = {sizeof options, .threads = 2};
  for (int i = 0; i < COUNT; i++) divisors[i] = i < COUNT - 1 ? 7 : 0;
  ASSERT_FAILS(fuseRun(executable, &input, 1, &output, 1, &options), FUSE_ERROR_ZERO_DIVISION, "floor_div");
  divisors[COUNT - 1] = -7;
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, &options));
  assert_true(out[0] == 14 && out[COUNT - 1] == -15);
}

TEST(aZeroDivisorNamesItsOrigin) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_I32, N));
  fuseGraphAddOutput(graph, fuseFloorDiv(graph, fuseGraphAddInteger(graph, 100), x), NO_STRIDES);
  forEachMode(graph, checkDivision);
}

static void checkAssertion(const FuseExecutable *executable) {
  bool holds = false;
  DLTensor input = SCALAR(FUSE_BOOL, &holds);
  ASSERT_FAILS(fuseRun(executable, &input, 1, NULL, 0, NULL), FUSE_ERROR_ASSERTION,
               "test.mlir:2:3: it must hold");
  holds = true;
  ASSERT_OK(fuseRun(executable, &input, 1, NULL, 0, NULL));
}

TEST(anAssertionIsAStatus) {
  forEachMode(parseText("func.func @main(%holds: i1) {\n  cf.assert %holds, \"it must hold\"\n  return\n}"),
              checkAssertion);
}

TEST(anIntermediateThatCannotBeAllocatedIsAStatus) {
  FuseGraph *graph = newGraph();
  FuseValue n = fuseGraphAddSizeInput(graph, "n");
  FuseValue ramp = fuseArange(graph, n, n, FUSE_SIZES(N), FUSE_F32);
  fuseGraphAddOutput(graph, fuseSum(graph, ramp, FUSE_INTS(0), false, NULL), NO_STRIDES);
  FuseExecutable *executable;
  ASSERT_OK(fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = FUSE_MODE_REFERENCE},
                        &executable));
  int64_t size = INT64_C(1) << 58;
  float sum = 0;
  DLTensor input = SCALAR(FUSE_I64, &size), output = SCALAR(FUSE_F32, &sum);
  ASSERT_FAILS(fuseRun(executable, &input, 1, &output, 1, NULL), FUSE_ERROR_MEMORY, "cannot allocate");
  size = 3;
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(&sum, 18);
  fuseExecutableDestroy(executable);
  fuseGraphDestroy(graph);
}

/// n * n is 0 in 64 bits.
TEST(sizesThatOverflowAtRunTimeAreRefused) {
  for (FuseMode mode = FUSE_MODE_FUSED; mode <= FUSE_MODE_REFERENCE; mode++) {
    FuseGraph *graph = newGraph();
    FuseValue square = fuseFull(graph, fuseGraphAddSizeInput(graph, "n"), FUSE_SIZES(N, N), FUSE_F32);
    fuseGraphAddOutput(graph, fuseSum(graph, square, (FuseInts){0}, false, NULL), NO_STRIDES);
    FuseExecutable *executable;
    ASSERT_OK(
        fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = mode}, &executable));
    int64_t size = INT64_C(1) << 32;
    float sum = 0;
    DLTensor input = SCALAR(FUSE_I64, &size), output = SCALAR(FUSE_F32, &sum);
    ASSERT_FAILS(fuseRun(executable, &input, 1, &output, 1, NULL), FUSE_ERROR_ARGUMENT, "overflows 64 bits");
    size = 3;
    ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
    ASSERT_FLOATS(&sum, 27);
    fuseExecutableDestroy(executable);
    fuseGraphDestroy(graph);
  }
}

static bool readN(void *user, const char *name, int64_t *value) {
  *value = *(const int64_t *)user;
  return strcmp(name, "n") == 0;
}

TEST(sizeExpressionsEvaluateOrSayWhyNot) {
  int64_t n = 7, value;
  ASSERT_OK(fuseSizeEvaluate(FUSE_SYMBOL("(2 - n)//2 + max(n*n, 3)"), readN, &n, &value));
  assert_int_equal(value, 46);
  ASSERT_FAILS(fuseSizeEvaluate(FUSE_SYMBOL("n + m"), readN, &n, &value), FUSE_ERROR_ARGUMENT,
               "'m' has no value");
  ASSERT_FAILS(fuseSizeEvaluate(FUSE_SYMBOL("n +"), readN, &n, &value), FUSE_ERROR_ARGUMENT,
               "not a size expression");
  n = INT64_MAX;
  ASSERT_FAILS(fuseSizeEvaluate(FUSE_SYMBOL("2*n"), readN, &n, &value), FUSE_ERROR_ARGUMENT, "overflows");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizesThatOverflowAtRunTimeAreRefused),
      cmocka_unit_test(sizeExpressionsEvaluateOrSayWhyNot),
      cmocka_unit_test(aStatusOwnsItsMessage),
      cmocka_unit_test(nullArgumentsAreRefused),
      cmocka_unit_test(nullHandlesAreHarmless),
      cmocka_unit_test(badOptionsAreRefused),
      cmocka_unit_test(tensorsMustMatchTheGraph),
      cmocka_unit_test(anIndexOutOfRangeNamesItsOrigin),
      cmocka_unit_test(aZeroDivisorNamesItsOrigin),
      cmocka_unit_test(anAssertionIsAStatus),
      cmocka_unit_test(anIntermediateThatCannotBeAllocatedIsAStatus),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
