// Building graphs, and the ways in which that fails.
#include "support.h"

TEST(everyModeGivesTheAnswer) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(2), FUSE_SIZE(2)));
  FuseValue bias = fuseGraphAddLiteral(graph, FUSE_F32, FUSE_INTS(2), (float[]){10, -3});
  fuseGraphAddOutput(graph, fuseRelu(graph, fuseAdd(graph, x, bias)), NO_STRIDES);
  for (FuseMode mode = FUSE_MODE_FUSED; mode <= FUSE_MODE_REFERENCE; mode++) {
    FuseExecutable *executable;
    ASSERT_OK(
        fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = mode}, &executable));
    float in[] = {1, 2, 3, 4}, out[4] = {0};
    DLTensor input = TENSOR(FUSE_F32, in, 2, 2), output = TENSOR(FUSE_F32, out, 2, 2);
    ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
    ASSERT_FLOATS(out, 11, 0, 13, 1);
    assert_int_equal(fuseExecutableGetStepCount(executable), mode == FUSE_MODE_FUSED ? 1 : 2);
    const FuseStep *step = fuseExecutableGetStep(executable, 0);
    assert_int_equal(step->kind, mode == FUSE_MODE_REFERENCE ? FUSE_STEP_REFERENCE_KERNEL : FUSE_STEP_KERNEL);
    assert_int_equal(*step->reason != '\0', mode == FUSE_MODE_REFERENCE);
    fuseExecutableDestroy(executable);
  }
  fuseGraphDestroy(graph);
}

TEST(scalarsAreConstantsOrInputs) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(2)));
  FuseValue scale = fuseGraphAddScalarInput(graph, FUSE_F64);
  FuseValue offset = fuseGraphAddScalarInput(graph, FUSE_I64);
  FuseValue keep = fuseGraphAddScalarInput(graph, FUSE_BOOL);
  FuseValue y = fuseAdd(graph, fuseMul(graph, x, scale), offset);
  y = fuseWhere(graph, keep, y, fuseGraphAddReal(graph, 0.5));
  y = fuseMul(graph, y, fuseGraphAddInteger(graph, 2));
  FuseExecutable *executable = finishWith(graph, fuseAdd(graph, y, fuseGraphAddBool(graph, true)));
  float in[] = {1, 2}, out[2] = {0};
  bool keeps = true;
  DLTensor inputs[] = {TENSOR(FUSE_F32, in, 2), SCALAR(FUSE_F64, &(double){1.5}),
                       SCALAR(FUSE_I64, &(int64_t){10}), SCALAR(FUSE_BOOL, &keeps)};
  DLTensor output = TENSOR(FUSE_F32, out, 2);
  ASSERT_OK(fuseRun(executable, inputs, 4, &output, 1, NULL));
  ASSERT_FLOATS(out, 24, 27);
  keeps = false;
  ASSERT_OK(fuseRun(executable, inputs, 4, &output, 1, NULL));
  ASSERT_FLOATS(out, 2, 2);
  fuseExecutableDestroy(executable);
}

TEST(opsTakeListsAndOptionalArguments) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(5))), pieces[2], normal[3];
  fuseSplit(graph, x, FUSE_SIZES(FUSE_SIZE(2), FUSE_SIZE(3)), 0, pieces, 2);
  FuseValue ends = fuseSlice(graph, pieces[1], 0, NULL, NULL, &FUSE_SIZE(2));
  fuseLayerNorm(graph, pieces[0], FUSE_ABSENT, ends, FUSE_SIZES(FUSE_SIZE(2)), 0, normal);
  FuseValue sum = fuseSum(graph, x, (FuseInts){0}, true, NULL);
  FuseExecutable *executable = finishWith(graph, fuseCat(graph, FUSE_VALUES(normal[0], normal[1], sum), 0));
  float in[] = {1, 5, 10, 20, 30}, out[4] = {0};
  DLTensor input = TENSOR(FUSE_F32, in, 5), output = TENSOR(FUSE_F32, out, 4);
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(out, 9, 31, 3, 66);
  fuseExecutableDestroy(executable);
}

TEST(anOpCanBeAddedByName) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(3))), y;
  FuseArgument arguments[] = {{true, .values = FUSE_VALUES(x)}, {true, .ints = FUSE_INTS(0)}};
  fuseGraphAddOp(graph, "fuse.flop", arguments, 2, NULL, &y, 1);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "there is no op 'fuse.flop'");
  fuseGraphAddOp(graph, "fuse.flip", arguments, 1, NULL, &y, 1);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "takes 2 arguments, not 1");
  fuseGraphAddOp(graph, "fuse.flip", arguments, 2, &TYPE(FUSE_I32, FUSE_SIZE(3)), &y, 1);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "its type says i32");
  fuseGraphAddOp(graph, "fuse.flip", arguments, 2, &TYPE(FUSE_F32, FUSE_SIZE(3)), &y, 1);
  FuseExecutable *executable = finishWith(graph, y);
  float in[] = {1, 2, 3}, out[3] = {0};
  DLTensor input = TENSOR(FUSE_F32, in, 3), output = TENSOR(FUSE_F32, out, 3);
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(out, 3, 2, 1);
  fuseExecutableDestroy(executable);
}

TEST(aCompiledGraphCanBeExtended) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, (FuseType){.dtype = FUSE_F32});
  fuseGraphAddOutput(graph, fuseNeg(graph, x), NO_STRIDES);
  FuseExecutable *first;
  ASSERT_OK(fuseCompile(graph, NULL, &first));
  FuseExecutable *second = finishWith(graph, fuseMul(graph, x, x));
  float in = 3, out[3] = {0};
  DLTensor input = SCALAR(FUSE_F32, &in);
  DLTensor outputs[] = {SCALAR(FUSE_F32, &out[0]), SCALAR(FUSE_F32, &out[1]), SCALAR(FUSE_F32, &out[2])};
  ASSERT_OK(fuseRun(first, &input, 1, outputs, 1, NULL));
  fuseExecutableDestroy(first);
  ASSERT_OK(fuseRun(second, &input, 1, outputs + 1, 2, NULL));
  ASSERT_FLOATS(out, -3, -3, 9);
  fuseExecutableDestroy(second);
}

TEST(theFirstFailureStaysUntilItIsTaken) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(2)));
  FuseValue y = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(3)));
  assert_null(fuseAdd(graph, x, y).impl);
  assert_null(fuseNeg(graph, x).impl);
  FuseExecutable *executable;
  ASSERT_FAILS(fuseCompile(graph, NULL, &executable), FUSE_ERROR_GRAPH,
               "fuse.add: to broadcast [2] with [3]");
  assert_null(executable);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "fuse.add");
  ASSERT_OK(fuseGraphTakeError(graph));
  executable = finishWith(graph, fuseNeg(graph, x));
  assert_int_equal(fuseExecutableGetStepCount(executable), 1);
  fuseExecutableDestroy(executable);
}

#define ASSERT_REFUSED(call, text)                                                                           \
  ASSERT_FAILS(((void)(call), fuseGraphTakeError(graph)), FUSE_ERROR_GRAPH, text)

TEST(badTypesAreRefused) {
  FuseGraph *graph = newGraph();
  FuseSize one = FUSE_SIZE(1), huge = FUSE_SIZE(INT64_C(1) << 40);
  ASSERT_REFUSED(fuseGraphAddInput(graph, TYPE((FuseDType)99, one)), "99 is not a dtype");
  ASSERT_REFUSED(fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(-1))), "must not be negative");
  ASSERT_REFUSED(fuseGraphAddInput(graph, TYPE(FUSE_F32, huge, huge)), "overflows");
  ASSERT_REFUSED(fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SYMBOL("n +"))),
                 "'n +' is not a size expression");
  ASSERT_REFUSED(fuseGraphAddInput(graph, TYPE(FUSE_F32, one, one, one, one, one, one, one, one, one)),
                 "at most 8");
  ASSERT_REFUSED(fuseGraphAddInput(graph, TYPE(FUSE_HANDLE, one)), "a handle has no sizes");
  ASSERT_REFUSED(fuseGraphAddInput(graph, (FuseType){FUSE_F32, .sizes = {NULL, 2}}), "null");
  ASSERT_REFUSED(fuseGraphAddScalarInput(graph, FUSE_F32), "must be f64, i64 or bool");
  ASSERT_REFUSED(fuseGraphAddSizeInput(graph, "2*n"), "not the name of a symbol");
  ASSERT_REFUSED(fuseGraphSetSizeHint(graph, NULL, 1), "not the name of a symbol");
  assert_non_null(fuseGraphAddInput(graph, TYPE(FUSE_F32, N)).impl);
  fuseGraphDestroy(graph);
}

TEST(badValuesAreRefused) {
  FuseGraph *graph = newGraph(), *other = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N)), scalar = fuseGraphAddReal(graph, 1);
  ASSERT_REFUSED(fuseAdd(graph, x, FUSE_ABSENT), "a value is null");
  ASSERT_REFUSED(fuseAdd(graph, x, fuseGraphAddReal(other, 1)), "belongs to another graph");
  ASSERT_REFUSED(fuseSoftmax(graph, scalar, 0), "must be a tensor");
  ASSERT_REFUSED(fuseCat(graph, (FuseValues){NULL, 2}, 0), "null");
  ASSERT_REFUSED(fuseGraphAddLiteral(graph, FUSE_F32, FUSE_INTS(2), NULL), "a literal needs elements");
  ASSERT_REFUSED(fuseGraphAddOutput(graph, scalar, NO_STRIDES), "an output must be a tensor");
  ASSERT_REFUSED(fuseGraphAddOutput(graph, FUSE_ABSENT, NO_STRIDES), "null");
  ASSERT_REFUSED(fuseGraphAddOutput(graph, x, FUSE_SIZES(N, N)), "a stride for each size");
  fuseGraphDestroy(graph);
  fuseGraphDestroy(other);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(everyModeGivesTheAnswer),
      cmocka_unit_test(scalarsAreConstantsOrInputs),
      cmocka_unit_test(opsTakeListsAndOptionalArguments),
      cmocka_unit_test(anOpCanBeAddedByName),
      cmocka_unit_test(aCompiledGraphCanBeExtended),
      cmocka_unit_test(theFirstFailureStaysUntilItIsTaken),
      cmocka_unit_test(badTypesAreRefused),
      cmocka_unit_test(badValuesAreRefused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
