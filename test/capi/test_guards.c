// Kernels of every schedule touch no byte before or after their tensors, whatever the sizes are.
#include "support.h"

#define M FUSE_SYMBOL("m")

static void runAt(const FuseExecutable *executable, int64_t n, int64_t m, bool isAtEnd) {
  FuseLayout layouts[MAX_TENSORS];
  DLTensor tensors[MAX_TENSORS];
  int inputs = fuseExecutableGetInputCount(executable);
  for (int i = 0; i < inputs; i++) {
    const FuseType *type = fuseExecutableGetInputType(executable, i);
    layouts[i] =
        (FuseLayout){type->dtype, type->sizes.count, .bytes = fuseDTypeToDLPack(type->dtype).bits / 8};
    for (int dim = 0; dim < type->sizes.count; dim++) {
      FuseSize size = type->sizes.items[dim];
      layouts[i].bytes *= layouts[i].sizes[dim] = !size.expression          ? size.value
                                                  : *size.expression == 'n' ? n
                                                                            : m;
    }
    tensors[i] = guardedTensor(i, &layouts[i], isAtEnd);
  }
  ASSERT_OK(fuseExecutableInferOutputs(executable, tensors, inputs, &layouts[inputs], 1));
  tensors[inputs] = guardedTensor(inputs, &layouts[inputs], isAtEnd);
  ASSERT_OK(fuseRun(executable, tensors, inputs, &tensors[inputs], 1, NULL));
}

typedef FuseValue (*Program)(FuseGraph *g, FuseSize n, FuseSize m);

/// Once with symbolic sizes, around the widths of vectors and tiles, and once with constant ones.
static void checkProgram(Program program) {
  static const int64_t SIZES[] = {1, 2, 3, 7, 15, 16, 17, 33, 63, 65, 131};
  for (int isSymbolic = 0; isSymbolic < 2; isSymbolic++) {
    FuseGraph *graph = newGraph();
    FuseValue result = isSymbolic ? program(graph, N, M) : program(graph, FUSE_SIZE(37), FUSE_SIZE(83));
    FuseExecutable *executable = finishWith(graph, result);
    for (int i = 0; i < (isSymbolic ? LENGTH(SIZES) * LENGTH(SIZES) : 1); i++)
      for (int isAtEnd = 0; isAtEnd < 2; isAtEnd++)
        runAt(executable, SIZES[i / LENGTH(SIZES)], SIZES[i % LENGTH(SIZES)], isAtEnd);
    fuseExecutableDestroy(executable);
  }
}

#define PROGRAM(name)                                                                                        \
  static FuseValue name##Program(FuseGraph *g, FuseSize n, FuseSize m);                                      \
  TEST(name) { checkProgram(name##Program); }                                                                \
  static FuseValue name##Program(FuseGraph *g, FuseSize n, FuseSize m)
#define INPUT(dtype, ...) fuseGraphAddInput(g, TYPE(dtype, __VA_ARGS__))

PROGRAM(narrowTypes) {
  FuseValue flags = INPUT(FUSE_BOOL, n, m), halves = INPUT(FUSE_BF16, m);
  return fuseWhere(g, flags, halves, INPUT(FUSE_I8, n, FUSE_SIZE(1)));
}

PROGRAM(transposedTiles) {
  FuseValue turned = fusePermute(g, INPUT(FUSE_F32, m, n), FUSE_INTS(1, 0));
  return fuseAdd(g, turned, INPUT(FUSE_F32, n, m));
}

PROGRAM(turnedResults) {
  FuseValue left = INPUT(FUSE_F32, m, n), right = INPUT(FUSE_I16, m, n);
  return fusePermute(g, fuseAdd(g, left, right), FUSE_INTS(1, 0));
}

PROGRAM(interleavedChannels) {
  FuseValue pixels = INPUT(FUSE_U8, n, m, FUSE_SIZE(3));
  return fuseMul(g, pixels, INPUT(FUSE_F32, FUSE_SIZE(3)));
}

PROGRAM(rowReductions) { return fuseSoftmax(g, INPUT(FUSE_F32, n, m), 1); }
PROGRAM(columnReductions) { return fuseArgmax(g, INPUT(FUSE_F64, n, m), FUSE_INTS(0), false); }
PROGRAM(scans) { return fuseCumsum(g, INPUT(FUSE_F32, n, m), 1, NULL); }

PROGRAM(joinsAndMargins) {
  FuseValue x = INPUT(FUSE_F32, n, m);
  FuseValue joined = fuseCat(g, FUSE_VALUES(x, fuseFlip(g, x, FUSE_INTS(1))), 1);
  return fusePad(g, joined, fuseGraphAddReal(g, 1),
                 FUSE_SIZES(FUSE_SIZE(3), FUSE_SIZE(2), FUSE_SIZE(1), FUSE_SIZE(1)));
}

PROGRAM(stridedSlices) { return fuseSlice(g, INPUT(FUSE_F32, n, m), 1, NULL, NULL, &FUSE_SIZE(2)); }

PROGRAM(gathers) {
  FuseValue table = INPUT(FUSE_F32, n, m);
  return fuseGather(g, table, INPUT(FUSE_I64, n, m), 1);
}

PROGRAM(matrixProducts) {
  FuseValue left = INPUT(FUSE_F32, n, m), right = INPUT(FUSE_F32, m, n);
  return fuseMatmul(g, left, right, INPUT(FUSE_F32, n));
}

PROGRAM(windows) {
  FuseSize three = FUSE_SIZE(3);
  FuseValue image = INPUT(FUSE_F32, FUSE_SIZE(1), three, n, m), pooled[2];
  FuseValue weights = INPUT(FUSE_F32, FUSE_SIZE(5), three, three, three);
  FuseValue features =
      fuseConvolution(g, image, weights, FUSE_ABSENT, FUSE_INTS(1, 1), FUSE_INTS(1, 1), (FuseInts){0}, NULL);
  fuseMaxPool2d(g, features, FUSE_INTS(3, 3), FUSE_INTS(2, 2), FUSE_INTS(1, 1), (FuseInts){0}, false, pooled);
  return pooled[0];
}

PROGRAM(attention) {
  FuseValue queries = INPUT(FUSE_F32, FUSE_SIZE(1), FUSE_SIZE(2), n, FUSE_SIZE(20)), results[2];
  FuseValue keys = INPUT(FUSE_F32, FUSE_SIZE(1), FUSE_SIZE(2), m, FUSE_SIZE(20));
  fuseAttention(g, queries, keys, keys, FUSE_ABSENT, FUSE_ABSENT, true, results);
  return results[0];
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(narrowTypes),
      cmocka_unit_test(transposedTiles),
      cmocka_unit_test(rowReductions),
      cmocka_unit_test(columnReductions),
      cmocka_unit_test(scans),
      cmocka_unit_test(joinsAndMargins),
      cmocka_unit_test(stridedSlices),
      cmocka_unit_test(gathers),
      cmocka_unit_test(matrixProducts),
      cmocka_unit_test(windows),
      cmocka_unit_test(attention),
      cmocka_unit_test(turnedResults),
      cmocka_unit_test(interleavedChannels),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
