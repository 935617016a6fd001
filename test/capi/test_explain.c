// Explanations through the C API, and AlexNet's first layers.
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/// The caller frees it.
static char *written(FuseExplanation *explanation, FuseFormat format) {
  char *text = NULL;
  ASSERT_OK(fuseExplanationWrite(&explanation, 1, format, appendText, (void *)&text));
  return text;
}

#define ASSERT_SAYS(explanation, ...) assertSays(explanation, (const char *[]){__VA_ARGS__, NULL})

/// The parts must come in order.
static void assertSays(FuseExplanation *explanation, const char *const *parts) {
  char *text = written(explanation, FUSE_FORMAT_TEXT);
  for (const char *at = text; at && *parts; parts++)
    if (!(at = strstr(at, *parts))) fail_msg("'%s' is not next in:\n%s", *parts, text);
  free(text);
}

static float *pattern(int64_t count, int period) {
  float *values = malloc((size_t)count * sizeof *values);
  for (int64_t i = 0; i < count; i++) values[i] = (float)(i * 7 % period) / (float)period - 0.5F;
  return values;
}

TEST(alexNetCompilesOnceAndRunsAtAnyBatch) {
  enum { IMAGE = 3 * 224 * 224, POOLED = 64 * 27 * 27, MOST = 8 };
  FuseGraph *graph;
  FuseExecutable *fast, *reference;
  FuseExplanation *explanation;
  ASSERT_OK(fuseGraphParseFile(FUSE_EXAMPLES "/alexnet.mlir", NULL, &graph));
  ASSERT_OK(fuseCompile(graph, NULL, &fast));
  ASSERT_OK(fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = FUSE_MODE_REFERENCE},
                        &reference));
  ASSERT_OK(fuseExplain(graph, NULL, &explanation));
  fuseGraphDestroy(graph);
  float *x = pattern((int64_t)MOST * IMAGE, 1009), *weight = pattern(64L * 3 * 11 * 11, 101),
        *bias = pattern(64, 13);
  float *y = pattern((int64_t)MOST * POOLED, 3), *expected = pattern((int64_t)MOST * POOLED, 5);
  const char *summaries[] = {"with s = 8", "with s = 3", "with s = 1"};
  for (int64_t i = 0, batches[] = {MOST, 3, 1}; i < LENGTH(batches); i++) {
    int64_t s = batches[i];
    DLTensor inputs[] = {TENSOR(FUSE_F32, x, s, 3, 224, 224), TENSOR(FUSE_F32, weight, 64, 3, 11, 11),
                         TENSOR(FUSE_F32, bias, 64, 1, 1)};
    DLTensor output = TENSOR(FUSE_F32, expected, s, 64, 27, 27);
    // Each image's result is its own, so the largest batch's reference serves the others.
    if (s == MOST) ASSERT_OK(fuseRun(reference, inputs, 3, &output, 1, NULL));
    output.data = memset(y, 0xFF, (size_t)MOST * POOLED * sizeof *y);
    ASSERT_OK(fuseExplanationRun(explanation, fast, inputs, 3, &output, 1, NULL));
    for (int64_t j = 0; j < s * POOLED; j++)
      assert_true(fabsf(y[j] - expected[j]) <= 1e-4F * (1 + expected[j]));
    assert_true(s == MOST || isnan(y[s * POOLED]));
    ASSERT_SAYS(explanation, summaries[i]);
  }
  ASSERT_SAYS(explanation, "the mean of 3", "fuse.convolution at", "alexnet.mlir:9",
              ": f32[s, 64, 55, 55], strides", "out0: f32[s, 64, 27, 27]", "fuse.max_pool2d (line 12)",
              "Time by line");
  fuseExplanationDestroy(explanation);
  fuseExecutableDestroy(fast);
  fuseExecutableDestroy(reference);
  free(x), free(weight), free(bias), free(y), free(expected);
}

static FuseGraph *activation(void) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  FuseFrame frames[] = {{"layer.py", 2, 0, "forward"}, {"net.py", 7, 0, NULL}};
  fuseGraphPushOrigin(graph, &(FuseOrigin){"act", "aten.exp.default", "blocks.3", frames, 2});
  fuseGraphAddOutput(graph, fuseExp(graph, x), NO_STRIDES);
  fuseGraphPopOrigin(graph);
  return graph;
}

TEST(titlesSizesAndSourcesCanBeGiven) {
  FuseGraph *graph = activation();
  FuseExplanation *explanation;
  ASSERT_OK(fuseExplain(graph, NULL, &explanation));
  fuseGraphDestroy(graph);
  ASSERT_OK(fuseExplanationSetTitle(explanation, "encoder", "A note."));
  ASSERT_OK(fuseExplanationSetSize(explanation, "n", 100));
  ASSERT_OK(fuseExplanationSetSource(explanation, "layer.py", "def forward(x):\r\n    return x.exp()\r\n"));
  ASSERT_SAYS(explanation, "graph encoder: 1 kernel, 0 fallbacks; moves 800 B with n = 100", "A note.",
              "act (aten.exp.default) in blocks.3 at layer.py:2 -> f32[n]\n", "| return x.exp()\n",
              "4*n bytes (400 B)");
  ASSERT_FAILS(fuseExplanationSetSize(explanation, "m", 1), FUSE_ERROR_ARGUMENT, "no symbolic size 'm'");
  ASSERT_FAILS(fuseExplanationSetSize(explanation, "n", -1), FUSE_ERROR_ARGUMENT, "negative");
  ASSERT_FAILS(fuseExplanationWrite(&explanation, 1, (FuseFormat)9, appendText, NULL), FUSE_ERROR_ARGUMENT,
               "format");
  fuseExplanationDestroy(explanation);
}

static void noteStep(void *observer, int step, bool hasEnded) {
  char *events = observer;
  events[strlen(events)] = (char)((hasEnded ? 'a' : 'A') + step);
}

TEST(onlyCallsThatSucceedAreCountedAndObserversStillHear) {
  FuseGraph *graph = activation();
  FuseExplanation *explanation;
  ASSERT_OK(fuseExplain(graph, NULL, &explanation));
  FuseExecutable *executable = finish(graph);
  char events[8] = "";
  float x[2] = {0}, y[2];
  DLTensor input = TENSOR(FUSE_F32, x, 2), output = TENSOR(FUSE_F32, y, 2);
  FuseRunOptions options = {sizeof options, .observe = noteStep, .observer = events};
  ASSERT_OK(fuseExplanationRun(explanation, executable, &input, 1, &output, 1, &options));
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, &options));
  assert_string_equal(events, "AaAa");
  ASSERT_FLOATS(y, 1, 1);
  ASSERT_FAILS(fuseExplanationRun(explanation, executable, &input, 1, &input, 1, NULL), FUSE_ERROR_ARGUMENT,
               "overlaps");
  // The caller's line has no time of its own, and all of it with its calls.
  ASSERT_SAYS(explanation, "the mean of 1\n", "(100%)", "100%", "layer.py:2", "0 ns    0%", "net.py:7");
  fuseExplanationClearTimes(explanation);
  char *json = written(explanation, FUSE_FORMAT_JSON);
  assert_non_null(strstr(json, "\"calls\": 0"));
  free(json);
  fuseExecutableDestroy(executable);

  graph = newGraph();
  FuseValue unused, given = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  fuseGraphAddCallOut(graph, "log", 0, FUSE_VALUES(given), NULL, &unused, 0);
  executable = finishWith(graph, fuseNeg(graph, given));
  ASSERT_FAILS(fuseExplanationRun(explanation, executable, &input, 1, &output, 1, NULL), FUSE_ERROR_ARGUMENT,
               "not from the graph");
  fuseExecutableDestroy(executable);
  fuseExplanationDestroy(explanation);
}

TEST(aCallOutCarriesItsReason) {
  FuseGraph *graph = newGraph();
  FuseType type = TYPE(FUSE_F32, N);
  FuseValue x = fuseExp(graph, fuseGraphAddInput(graph, type)), y;
  fuseGraphAddCallOutWithReason(graph, "sort", 0, "nothing sorts", FUSE_VALUES(x), &type, &y, 1);
  fuseGraphAddOutput(graph, fuseNeg(graph, y), NO_STRIDES);
  FuseExplanation *explanation;
  ASSERT_OK(fuseExplain(graph, NULL, &explanation));
  ASSERT_SAYS(explanation, "buf0 is not fused into sort_", "fallback 1: sort", "buf1 = sort(buf0)",
              ": nothing sorts.");
  fuseExplanationDestroy(explanation);
  FuseExecutable *executable = finish(graph);
  assert_string_equal(fuseExecutableGetStep(executable, 1)->reason, "nothing sorts");
  fuseExecutableDestroy(executable);
}

TEST(mistakesAreReportedAsCompilingReportsThem) {
  FuseGraph *graph = newGraph();
  FuseExplanation *explanation;
  fuseBitwiseNot(graph, fuseGraphAddInput(graph, TYPE(FUSE_F32, N)));
  ASSERT_FAILS(fuseExplain(graph, NULL, &explanation), FUSE_ERROR_GRAPH, "fuse.bitwise_not");
  assert_null(explanation);
  ASSERT_FAILS(fuseExplain(NULL, NULL, &explanation), FUSE_ERROR_ARGUMENT, "null");
  fuseGraphDestroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(alexNetCompilesOnceAndRunsAtAnyBatch),
      cmocka_unit_test(titlesSizesAndSourcesCanBeGiven),
      cmocka_unit_test(onlyCallsThatSucceedAreCountedAndObserversStillHear),
      cmocka_unit_test(aCallOutCarriesItsReason),
      cmocka_unit_test(mistakesAreReportedAsCompilingReportsThem),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
