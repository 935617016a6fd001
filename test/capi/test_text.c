// Parsing and printing.
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char TWO_FUNCTIONS[] = "!t = !fuse.tensor<[], f32>\n"
                                    "fuse.graph @negate(%x: !t) -> !t {\n"
                                    "  %y = fuse.neg %x : (!t) -> !t\n"
                                    "  fuse.return %y : !t\n"
                                    "}\n"
                                    "func.func @square(%x: f32) -> f32 {\n"
                                    "  %y = arith.mulf %x, %x : f32\n"
                                    "  return %y : f32\n"
                                    "}\n";

/// Destroys the graph.
static float applyTo(FuseGraph *graph, float x) {
  FuseExecutable *executable = finish(graph);
  float y = 0;
  DLTensor input = SCALAR(FUSE_F32, &x), output = SCALAR(FUSE_F32, &y);
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  fuseExecutableDestroy(executable);
  return y;
}

TEST(aFunctionIsChosenByName) {
  FuseGraph *graph;
  size_t length = strlen(TWO_FUNCTIONS);
  ASSERT_OK(fuseGraphParse(TWO_FUNCTIONS, length, "two", "negate", &graph));
  assert_true(applyTo(graph, 3) == -3);
  ASSERT_OK(fuseGraphParse(TWO_FUNCTIONS, length, "two", "square", &graph));
  assert_true(applyTo(graph, 3) == 9);
  ASSERT_FAILS(fuseGraphParse(TWO_FUNCTIONS, length, "two", NULL, &graph), FUSE_ERROR_GRAPH,
               "negate, square");
  ASSERT_FAILS(fuseGraphParse(TWO_FUNCTIONS, length, "two", "cube", &graph), FUSE_ERROR_GRAPH, "'cube'");
  assert_null(graph);
}

TEST(onlyTheGivenLengthIsRead) {
  FuseGraph *graph;
  size_t length = (size_t)(strstr(TWO_FUNCTIONS, "func.func") - TWO_FUNCTIONS);
  ASSERT_OK(fuseGraphParse(TWO_FUNCTIONS, length, "one", NULL, &graph));
  assert_true(applyTo(graph, 3) == -3);
  ASSERT_FAILS(fuseGraphParse(TWO_FUNCTIONS, length - 3, "cut", NULL, &graph), FUSE_ERROR_GRAPH, "cut:4:");
}

TEST(aFileIsRead) {
  char path[] = "parsed-XXXXXX";
  int descriptor = mkstemp(path);
  assert_int_equal(write(descriptor, TWO_FUNCTIONS, strlen(TWO_FUNCTIONS)), strlen(TWO_FUNCTIONS));
  close(descriptor);
  FuseGraph *graph, *missing;
  FuseStatus *status = fuseGraphParseFile(path, "negate", &graph);
  unlink(path);
  ASSERT_OK(status);
  assert_true(applyTo(graph, 3) == -3);
  ASSERT_FAILS(fuseGraphParseFile(path, NULL, &missing), FUSE_ERROR_FILE, path);
}

TEST(aParsedGraphCannotBeExtended) {
  FuseGraph *graph = parseText("fuse.graph @main() { fuse.return }");
  assert_null(fuseGraphAddReal(graph, 1).impl);
  ASSERT_FAILS(fuseGraphTakeError(graph), FUSE_ERROR_ARGUMENT, "parsed");
  fuseGraphDestroy(graph);
}

TEST(printedTextReadsBack) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, (FuseType){.dtype = FUSE_F32});
  fuseGraphPushOrigin(graph,
                      &(FuseOrigin){"échelle \"1\"", "aten.mul", "head", &(FuseFrame){"a.py", 3, 1, "f"}, 1});
  FuseValue y = fuseMul(graph, x, fuseGraphAddReal(graph, 0.25));
  fuseGraphPopOrigin(graph);
  fuseGraphAddOutput(graph, y, NO_STRIDES);
  char *first = NULL, *second = NULL;
  ASSERT_OK(fuseGraphPrint(graph, appendText, (void *)&first));
  fuseGraphDestroy(graph);

  graph = parseText(first);
  ASSERT_OK(fuseGraphPrint(graph, appendText, (void *)&second));
  assert_string_equal(first, second);
  FuseExecutable *executable;
  ASSERT_OK(fuseCompile(graph, NULL, &executable));
  assert_string_equal(fuseExecutableGetStep(executable, 0)->origins[0].name, "échelle \"1\"");
  assert_true(applyTo(graph, 10) == 2.5);
  fuseExecutableDestroy(executable);
  free(first);
  free(second);
}

TEST(onlyTheNamedStagesAreWritten) {
  FuseGraph *graph = newGraph();
  fuseGraphAddOutput(graph, fuseExp(graph, fuseGraphAddInput(graph, TYPE(FUSE_F32, N))), NO_STRIDES);
  for (int withOrigins = 0; withOrigins < 2; withOrigins++) {
    char *text = NULL;
    FuseCompileOptions options = {sizeof options, .write = appendText, .user = (void *)&text,
                                  .stages = "linalg,llvm-ir", .writeOrigins = withOrigins};
    FuseExecutable *executable;
    ASSERT_OK(fuseCompile(graph, &options, &executable));
    assert_non_null(strstr(text, "linalg.generic"));
    assert_non_null(strstr(text, "define void"));
    assert_null(strstr(text, "fuse.launch"));
    assert_int_equal(strstr(text, "loc(\"exp_") != NULL, withOrigins);
    fuseExecutableDestroy(executable);
    free(text);
  }
  fuseGraphDestroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(aFunctionIsChosenByName),
      cmocka_unit_test(onlyTheGivenLengthIsRead),
      cmocka_unit_test(aFileIsRead),
      cmocka_unit_test(aParsedGraphCannotBeExtended),
      cmocka_unit_test(printedTextReadsBack),
      cmocka_unit_test(onlyTheNamedStagesAreWritten),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
