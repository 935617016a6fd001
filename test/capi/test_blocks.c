// Branches, loops, strict regions and groups, built and read through the C API.
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define VECTOR TYPE(FUSE_F32, FUSE_SIZE(3))
#define ALL_DIMS ((FuseInts){0})

static FuseStatus *run(const FuseExecutable *executable, float *in, float *out) {
  return fuseRun(executable, (DLTensor[]){TENSOR(FUSE_F32, in, 3)}, 1, (DLTensor[]){TENSOR(FUSE_F32, out, 3)},
                 1, NULL);
}

static FuseValue sumExceeds(FuseGraph *graph, FuseValue x, double limit) {
  FuseValue sum = fuseSum(graph, x, ALL_DIMS, false, NULL);
  return fuseGt(graph, sum, fuseGraphAddReal(graph, limit));
}

// The input is negated if its sum is positive, and is then doubled until its sum is -20 or less.
TEST(aBranchAndALoopFollowTheData) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, VECTOR), carried;
  fuseGraphBeginIf(graph, sumExceeds(graph, x, 0));
  fuseGraphBeginElse(graph, FUSE_VALUES(fuseNeg(graph, x)));
  fuseGraphEndIf(graph, FUSE_VALUES(x), &x);
  fuseGraphBeginWhile(graph, FUSE_VALUES(x), &carried);
  fuseGraphBeginLoopBody(graph, sumExceeds(graph, carried, -20), &carried);
  fuseGraphEndWhile(graph, FUSE_VALUES(fuseAdd(graph, carried, carried)), &x);
  char *text = NULL;
  fuseGraphAddOutput(graph, x, NO_STRIDES);
  ASSERT_OK(fuseGraphPrint(graph, appendText, (void *)&text));
  FuseExecutable *executables[] = {finish(graph), finish(parseText(text))};
  for (int i = 0; i < LENGTH(executables); i++) {
    float out[3];
    ASSERT_OK(run(executables[i], (float[]){1, 2, 3}, out));
    ASSERT_FLOATS(out, -4, -8, -12);
    ASSERT_OK(run(executables[i], (float[]){-10, -20, 1}, out));
    ASSERT_FLOATS(out, -10, -20, 1);
    fuseExecutableDestroy(executables[i]);
  }
  free(text);
}

TEST(aFailureEndsALoop) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, VECTOR), carried;
  fuseGraphBeginWhile(graph, FUSE_VALUES(x), &carried);
  fuseGraphBeginLoopBody(graph, fuseGraphAddBool(graph, true), &carried);
  fuseGraphAddAssert(graph, sumExceeds(graph, carried, 0), "used up");
  fuseGraphEndWhile(graph, FUSE_VALUES(fuseSub(graph, carried, fuseGraphAddReal(graph, 1))), &x);
  FuseExecutable *executable = finishWith(graph, x);
  ASSERT_FAILS(run(executable, (float[]){1, 2, 30}, (float[3]){0}), FUSE_ERROR_ASSERTION, "used up");
  fuseExecutableDestroy(executable);
}

TEST(mistakesInBlocksAreReported) {
  FuseGraph *graph = newGraph();
  FuseExecutable *executable;
  FuseValue x = fuseGraphAddInput(graph, VECTOR), y;
  fuseGraphBeginIf(graph, x);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "a condition must be a bool");
  fuseGraphBeginIf(graph, sumExceeds(graph, x, 0));
  FuseValue inside = fuseNeg(graph, x);
  fuseGraphEndWhile(graph, FUSE_VALUES(inside), &y);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH,
               "the second block of a loop is not the one that is open");
  fuseGraphBeginElse(graph, FUSE_VALUES(inside));
  fuseExp(graph, inside);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "a value is used outside its branch or loop");
  fuseGraphEndIf(graph, FUSE_VALUES(fuseIsnan(graph, x)), &y);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "which does not match");
  ASSERT_FAILS(fuseCompile(graph, NULL, &executable), FUSE_ERROR_GRAPH, "a branch or a loop has not ended");
  fuseGraphAbandonBlock(graph);
  executable = finishWith(graph, fuseAbs(graph, x));
  float out[3];
  ASSERT_OK(run(executable, (float[]){1, -2, 3}, out));
  ASSERT_FLOATS(out, 1, 2, 3);
  fuseExecutableDestroy(executable);
}

TEST(aStrictRegionFailsAtItsOrigin) {
  for (int checked = 0; checked < 2; checked++) {
    FuseGraph *graph = newGraph();
    FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(32), FUSE_SIZE(32)));
    fuseGraphBeginStrict(
        graph, &(FuseOrigin){.frames = &(FuseFrame){.file = "model.c", .line = 12}, .frameCount = 1},
        checked);
    int region = fuseGraphGetStrictRegion(graph);
    FuseValue first = fuseMatmul(graph, x, x, FUSE_ABSENT);
    fuseGraphEndStrict(graph);
    fuseGraphResumeStrict(graph, region);
    fuseGraphAddOutput(graph, fuseMatmul(graph, first, x, FUSE_ABSENT), NO_STRIDES);
    fuseGraphEndStrict(graph);
    FuseExecutable *executable;
    ASSERT_FAILS(fuseCompile(graph, NULL, &executable), checked ? FUSE_ERROR_GRAPH : FUSE_OK,
                 checked ? "model.c:12: Found multiple fusions" : "");
    fuseExecutableDestroy(executable);
    fuseGraphDestroy(graph);
  }
}

TEST(aNodeHasATargetAndSaysWhetherItYieldsATensor) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, VECTOR), handle;
  fuseGraphPushOrigin(graph, &(FuseOrigin){.name = "act", .target = "torch.nn.ReLU"});
  FuseNode relu = fuseValueGetNode(fuseRelu(graph, x));
  fuseGraphPopOrigin(graph);
  FuseNode size = fuseValueGetNode(fuseGraphAddDim(graph, x, 0));
  fuseGraphAddCallOut(graph, "Tensor.unbind", 0, FUSE_VALUES(x), &(FuseType){.dtype = FUSE_HANDLE}, &handle,
                      1);
  assert_string_equal(fuseNodeGetOp(relu), "fuse.relu");
  assert_string_equal(fuseNodeGetTarget(relu), "torch.nn.ReLU");
  assert_string_equal(fuseNodeGetTarget(size), "fuse.dim");
  assert_string_equal(fuseNodeGetTarget(fuseValueGetNode(handle)), "Tensor.unbind");
  assert_true(fuseNodeYieldsTensor(relu));
  assert_false(fuseNodeYieldsTensor(size));
  assert_false(fuseNodeYieldsTensor(fuseValueGetNode(handle)));
  assert_ptr_equal(fuseNodeGetOperand(relu, 0).impl, x.impl);
  assert_null(fuseValueGetNode(x).impl);
  fuseGraphDestroy(graph);
}

static bool isNot(void *op, FuseNode node) { return strcmp(fuseNodeGetOp(node), op) != 0; }

TEST(aCallbackDecidesWhatIsGrouped) {
  FuseGraph *graph = newGraph(), *parts;
  FuseValue negated = fuseNeg(graph, fuseGraphAddInput(graph, VECTOR));
  fuseGraphAddOutput(graph, fuseRelu(graph, fuseAdd(graph, negated, fuseAbs(graph, negated))), NO_STRIDES);
  ASSERT_OK(fuseGraphPartition(graph, isNot, "fuse.abs", &parts));
  fuseGraphDestroy(graph);
  FuseNode first = fuseGraphGetFirstNode(parts), outside = fuseNodeGetNext(first),
           last = fuseNodeGetNext(outside);
  assert_string_equal(fuseNodeGetOp(fuseNodeGetFirstInBlock(first, 0)), "fuse.neg");
  assert_string_equal(fuseNodeGetRefusal(outside), "it is not supported");
  assert_string_equal(fuseNodeGetOp(fuseNodeGetNext(fuseNodeGetFirstInBlock(last, 0))), "fuse.relu");
  char *text = NULL;
  fuseNodePrint(last, appendText, (void *)&text);
  assert_non_null(strstr(text, "fuse.group"));
  free(text);
  FuseExecutable *executable = finish(parts);
  float out[3];
  assert_int_equal(fuseExecutableGetStepCount(executable), 3);
  ASSERT_OK(run(executable, (float[]){1, -2, 3}, out));
  ASSERT_FLOATS(out, 0, 4, 0);
  fuseExecutableDestroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(aBranchAndALoopFollowTheData),
      cmocka_unit_test(aFailureEndsALoop),
      cmocka_unit_test(mistakesInBlocksAreReported),
      cmocka_unit_test(aStrictRegionFailsAtItsOrigin),
      cmocka_unit_test(aNodeHasATargetAndSaysWhetherItYieldsATensor),
      cmocka_unit_test(aCallbackDecidesWhatIsGrouped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
