// Origins, from the scopes that set them to the steps and messages that show them.
#include "support.h"

#include <string.h>

static bool hasOrigin(const FuseStep *step, const char *name) {
  for (int i = 0; i < step->originCount; i++)
    if (strcmp(step->origins[i].name, name) == 0) return true;
  return false;
}

static void push(FuseGraph *graph, const char *name) {
  fuseGraphPushOrigin(graph, &(FuseOrigin){.name = name});
}

TEST(everyFieldIsKept) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  FuseFrame frames[] = {{"layers.py", 12, 8, "forward"}, {"train.py", 90, 0, NULL}};
  fuseGraphPushOrigin(graph, &(FuseOrigin){"relu_1", "aten.relu.default", "layer1.0.relu", frames, 2});
  FuseValue y = fuseRelu(graph, x);
  fuseGraphPopOrigin(graph);
  FuseExecutable *executable = finishWith(graph, y);
  const FuseStep *step = fuseExecutableGetStep(executable, 0);
  assert_int_equal(step->originCount, 1);
  const FuseOrigin *origin = step->origins;
  assert_string_equal(origin->name, "relu_1");
  assert_string_equal(origin->target, "aten.relu.default");
  assert_string_equal(origin->module, "layer1.0.relu");
  assert_int_equal(origin->frameCount, 2);
  for (int i = 0; i < 2; i++) {
    assert_string_equal(origin->frames[i].file, frames[i].file);
    assert_int_equal(origin->frames[i].line, frames[i].line);
    assert_int_equal(origin->frames[i].column, frames[i].column);
    assert_string_equal(origin->frames[i].function, i ? "" : "forward");
  }
  fuseExecutableDestroy(executable);
}

TEST(anInnerScopeAddsToTheOuter) {
  FuseGraph *graph = newGraph();
  FuseType type = TYPE(FUSE_F32, N);
  FuseValue x = fuseGraphAddInput(graph, type), y;
  push(graph, "outer");
  push(graph, "inner");
  x = fuseExp(graph, x);
  fuseGraphPopOrigin(graph);
  fuseGraphAddCallOut(graph, "sort", 0, FUSE_VALUES(x), &type, &y, 1);
  fuseGraphPopOrigin(graph);
  FuseExecutable *executable = finishWith(graph, fuseNeg(graph, y));
  const FuseStep *kernel = fuseExecutableGetStep(executable, 0),
                 *callOut = fuseExecutableGetStep(executable, 1);
  assert_true(hasOrigin(kernel, "outer") && hasOrigin(kernel, "inner"));
  assert_true(hasOrigin(callOut, "outer") && !hasOrigin(callOut, "inner"));
  const FuseStep *unscoped = fuseExecutableGetStep(executable, 2);
  assert_int_equal(unscoped->originCount, 1);
  assert_memory_equal(unscoped->origins[0].name, "neg_", 4);
  assert_string_equal(unscoped->origins[0].target, "fuse.neg");
  fuseExecutableDestroy(executable);
}

TEST(aKernelHasFusedAndMergedNodesButNotDeadOnes) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N)), values[3];
  const char *names[] = {"first", "duplicate", "dead"};
  for (int i = 0; i < 3; i++) {
    push(graph, names[i]);
    values[i] = fuseExp(graph, x);
    fuseGraphPopOrigin(graph);
  }
  push(graph, "sum");
  FuseValue y = fuseAdd(graph, values[0], values[1]);
  fuseGraphPopOrigin(graph);
  FuseExecutable *executable = finishWith(graph, y);
  const FuseStep *step = fuseExecutableGetStep(executable, 0);
  assert_int_equal(step->originCount, 3);
  assert_true(hasOrigin(step, "first") && hasOrigin(step, "duplicate") && hasOrigin(step, "sum"));
  fuseExecutableDestroy(executable);
}

TEST(equalKernelsShareCodeButNotOrigins) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(64), FUSE_SIZE(64)));
  const char *names[] = {"layer_0", "layer_1"};
  for (int i = 0; i < 2; i++) {
    push(graph, names[i]);
    x = fuseMatmul(graph, x, x, FUSE_ABSENT);
    fuseGraphPopOrigin(graph);
  }
  FuseExecutable *executable = finishWith(graph, x);
  for (int i = 0; i < 2; i++) {
    const FuseStep *step = fuseExecutableGetStep(executable, i);
    assert_string_equal(step->name, fuseExecutableGetStep(executable, 0)->name);
    assert_true(step->originCount == 1 && hasOrigin(step, names[i]));
  }
  fuseExecutableDestroy(executable);
}

TEST(aMistakeNamesItsOriginAndScopesStillMatch) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  fuseGraphPushOrigin(graph, &(FuseOrigin){"bits", .frames = &(FuseFrame){"model.py", 7, 0, NULL}, 1});
  fuseBitwiseNot(graph, x);
  push(graph, "after");
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_GRAPH, "model.py:7 (bits): fuse.bitwise_not");
  fuseGraphPopOrigin(graph);
  fuseGraphPopOrigin(graph);
  ASSERT_OK(fuseGraphTakeError(graph));
  fuseGraphPopOrigin(graph);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_ARGUMENT, "no origin has been pushed");
  fuseGraphDestroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(everyFieldIsKept),
      cmocka_unit_test(anInnerScopeAddsToTheOuter),
      cmocka_unit_test(aKernelHasFusedAndMergedNodesButNotDeadOnes),
      cmocka_unit_test(equalKernelsShareCodeButNotOrigins),
      cmocka_unit_test(aMistakeNamesItsOriginAndScopesStillMatch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
