// Symbolic sizes, strides and dtypes at the boundary of a run.
#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

/// Memory that ends where a page that cannot be touched begins.
typedef struct {
  float *start, *end;
} GuardedPage;

static GuardedPage mapGuardedPage(void) {
  size_t page = (size_t)getpagesize();
  char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(memory != MAP_FAILED && mprotect(memory + page, page, PROT_NONE) == 0);
  return (GuardedPage){(void *)memory, (void *)(memory + page)};
}

TEST(oneExecutableServesEverySizeAndStaysInBounds) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  fuseGraphSetSizeHint(graph, "n", 100000);
  FuseExecutable *executable =
      finishWith(graph, fuseAdd(graph, x, fuseSum(graph, x, FUSE_INTS(0), false, NULL)));
  GuardedPage source = mapGuardedPage(), target = mapGuardedPage();
  for (int n = 0; n <= 200; n++) {
    float *in = source.end - n, *out = target.end - n;
    for (int i = 0; i < n; i++) in[i] = (float)i;
    DLTensor input = TENSOR(FUSE_F32, in, n), output = TENSOR(FUSE_F32, out, n);
    ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
    for (int i = 0; i < n; i++) assert_int_equal(out[i], i + n * (n - 1) / 2);
    assert_true(out[-1] == 0);
  }
  munmap(source.start, 2 * (size_t)getpagesize());
  munmap(target.start, 2 * (size_t)getpagesize());
  fuseExecutableDestroy(executable);
}

TEST(outputsAreInferredFromSizeInputs) {
  FuseGraph *graph = newGraph();
  FuseValue n = fuseGraphAddSizeInput(graph, "n");
  FuseValue step = fuseGraphAddSize(graph, FUSE_SYMBOL("10*n"));
  FuseExecutable *executable =
      finishWith(graph, fuseArange(graph, n, step, FUSE_SIZES(FUSE_SYMBOL("n + 1")), FUSE_F32));
  assert_string_equal(fuseExecutableGetInputSymbol(executable, 0), "n");
  assert_string_equal(fuseExecutableGetOutputType(executable, 0)->sizes.items[0].expression, "n + 1");
  int64_t size = 2;
  float out[3] = {0};
  DLTensor input = SCALAR(FUSE_I64, &size), output = TENSOR(FUSE_F32, out, 3);
  FuseLayout layout;
  ASSERT_OK(fuseExecutableInferOutputs(executable, &input, 1, &layout, 1));
  assert_true(layout.dtype == FUSE_F32 && layout.rank == 1 && layout.sizes[0] == 3 && layout.strides[0] == 1);
  assert_int_equal(layout.bytes, sizeof out);
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(out, 2, 22, 42);
  size = -1;
  ASSERT_FAILS(fuseExecutableInferOutputs(executable, &input, 1, &layout, 1), FUSE_ERROR_ARGUMENT,
               "n negative");
  fuseExecutableDestroy(executable);
}

TEST(theSignatureCanBeRead) {
  FuseGraph *graph = newGraph();
  FuseType type = {FUSE_I16, FUSE_SIZES(N, FUSE_SIZE(3)), FUSE_SIZES(FUSE_SIZE(1), N)};
  FuseValue x = fuseGraphAddInput(graph, type);
  FuseValue scale = fuseGraphAddScalarInput(graph, FUSE_F64);
  FuseExecutable *executable = finishWith(graph, fuseMul(graph, x, scale));
  assert_int_equal(fuseExecutableGetInputCount(executable), 2);
  assert_int_equal(fuseExecutableGetOutputCount(executable), 1);
  const FuseType *input = fuseExecutableGetInputType(executable, 0);
  assert_true(input->dtype == FUSE_I16 && input->sizes.count == 2 && input->sizes.items[1].value == 3);
  assert_string_equal(input->strides.items[1].expression, "n");
  assert_int_equal(fuseExecutableGetInputType(executable, 1)->sizes.count, 0);
  assert_int_equal(fuseExecutableGetOutputType(executable, 0)->dtype, FUSE_F32);
  assert_null(fuseExecutableGetInputSymbol(executable, 1));
  assert_null(fuseExecutableGetInputType(executable, 2));
  assert_null(fuseExecutableGetOutputType(executable, -1));
  assert_null(fuseExecutableGetStep(executable, 1));
  fuseExecutableDestroy(executable);
}

TEST(stridesAndOffsetsAreFollowedAndGapsAreLeftAlone) {
  FuseGraph *graph = newGraph();
  FuseSizes sizes = FUSE_SIZES(FUSE_SIZE(2), FUSE_SIZE(2));
  FuseValue x =
      fuseGraphAddInput(graph, (FuseType){FUSE_F32, sizes, FUSE_SIZES(FUSE_SYMBOL("pitch"), FUSE_SIZE(2))});
  fuseGraphAddOutput(graph, fuseNeg(graph, x), FUSE_SIZES(FUSE_SIZE(1), FUSE_SIZE(3)));
  FuseExecutable *executable = finish(graph);
  float in[] = {0, 1, 2, 3, 4, 5, 6, 7, 8}, out[] = {99, 99, 99, 99, 99};
  DLTensor input = TENSOR(FUSE_F32, in, 2, 2), output = TENSOR(FUSE_F32, out, 2, 2);
  input.strides = (int64_t[]){5, 2};
  input.byte_offset = sizeof(float);
  output.strides = (int64_t[]){1, 3};
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(out, -1, -6, 99, -3, -8);
  input.strides[0] = 0;
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(out, -1, -1, 99, -3, -3);
  fuseExecutableDestroy(executable);
}

/// Each row holds 1 and 100 in that dtype, but for bool.
static const struct {
  const char *name;
  const void *elements;
} SAMPLES[] = {
    [FUSE_BOOL] = {"bool", (const uint8_t[]){1, 0}},
    [FUSE_U8] = {"u8", (const uint8_t[]){1, 100}},
    [FUSE_I8] = {"i8", (const int8_t[]){1, 100}},
    [FUSE_I16] = {"i16", (const int16_t[]){1, 100}},
    [FUSE_I32] = {"i32", (const int32_t[]){1, 100}},
    [FUSE_I64] = {"i64", (const int64_t[]){1, 100}},
    [FUSE_F16] = {"f16", (const uint16_t[]){0x3C00, 0x5640}},
    [FUSE_BF16] = {"bf16", (const uint16_t[]){0x3F80, 0x42C8}},
    [FUSE_F32] = {"f32", (const float[]){1, 100}},
    [FUSE_F64] = {"f64", (const double[]){1, 100}},
};

TEST(everyDTypeIsAnInputALiteralAndAnOutput) {
  for (FuseDType dtype = FUSE_BOOL; dtype <= FUSE_F64; dtype++) {
    assert_string_equal(fuseDTypeGetName(dtype), SAMPLES[dtype].name);
    FuseGraph *graph = newGraph();
    FuseValue x = fuseGraphAddInput(graph, TYPE(dtype, FUSE_SIZE(2)));
    FuseValue literal = fuseGraphAddLiteral(graph, dtype, FUSE_INTS(2), SAMPLES[dtype].elements);
    FuseValue real = fuseCast(graph, fuseMinimum(graph, x, literal), FUSE_F32);
    fuseGraphAddOutput(graph, real, NO_STRIDES);
    FuseExecutable *executable = finishWith(graph, fuseCast(graph, real, dtype));
    float reals[2] = {0};
    int64_t back[2] = {0};
    DLTensor input = TENSOR(dtype, (void *)SAMPLES[dtype].elements, 2);
    DLTensor outputs[] = {TENSOR(FUSE_F32, reals, 2), TENSOR(dtype, back, 2)};
    ASSERT_OK(fuseRun(executable, &input, 1, outputs, 2, NULL));
    ASSERT_FLOATS(reals, 1, dtype == FUSE_BOOL ? 0 : 100);
    assert_memory_equal(back, SAMPLES[dtype].elements, 2 * input.dtype.bits / 8);
    fuseExecutableDestroy(executable);
  }
}

TEST(dtypesHaveDLPacksCodes) {
  assert_int_equal(fuseDTypeToDLPack(FUSE_BOOL).code, 6);
  assert_int_equal(fuseDTypeToDLPack(FUSE_U8).code, kDLUInt);
  assert_int_equal(fuseDTypeToDLPack(FUSE_I8).code, kDLInt);
  assert_int_equal(fuseDTypeToDLPack(FUSE_F16).code, kDLFloat);
  assert_int_equal(fuseDTypeToDLPack(FUSE_BF16).code, kDLBfloat);
  assert_int_equal(fuseDTypeToDLPack(FUSE_HANDLE).code, kDLOpaqueHandle);
}

TEST(inputsAreInferredForCopies) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(
      graph, (FuseType){FUSE_F32, FUSE_SIZES(N, FUSE_SIZE(2)), FUSE_SIZES(FUSE_SIZE(1), N)});
  FuseValue row = fuseGraphAddInput(
      graph, (FuseType){FUSE_F32, FUSE_SIZES(N, FUSE_SIZE(2)), FUSE_SIZES(FUSE_SIZE(0), FUSE_SIZE(1))});
  FuseExecutable *executable = finishWith(graph, fuseAdd(graph, x, row));
  float data[6];
  DLTensor inputs[] = {TENSOR(FUSE_F32, data, 3, 2), TENSOR(FUSE_F32, data, 3, 2)};
  FuseLayout layouts[2];
  // A copy of the second would keep only one of its rows.
  ASSERT_FAILS(fuseExecutableInferInputs(executable, inputs, 2, layouts), FUSE_ERROR_ARGUMENT,
               "input 1 has stride 2");
  inputs[1].strides = (int64_t[]){0, 1};
  ASSERT_OK(fuseExecutableInferInputs(executable, inputs, 2, layouts));
  assert_memory_equal(layouts[0].strides, ((int64_t[]){1, 3}), 2 * sizeof(int64_t));
  inputs[0].shape[1] = 1;
  ASSERT_FAILS(fuseExecutableInferInputs(executable, inputs, 2, layouts), FUSE_ERROR_ARGUMENT,
               "input 0 has size 1");
  fuseExecutableDestroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(oneExecutableServesEverySizeAndStaysInBounds),
      cmocka_unit_test(outputsAreInferredFromSizeInputs),
      cmocka_unit_test(inputsAreInferredForCopies),
      cmocka_unit_test(theSignatureCanBeRead),
      cmocka_unit_test(stridesAndOffsetsAreFollowedAndGapsAreLeftAlone),
      cmocka_unit_test(everyDTypeIsAnInputALiteralAndAnOutput),
      cmocka_unit_test(dtypesHaveDLPacksCodes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
