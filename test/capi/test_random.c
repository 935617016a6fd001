// Random ops against a plain Threefry, and the losses, which take strings and optional reals.
#include "support.h"

#include <math.h>
#include <stdlib.h>

static uint64_t threefry(uint64_t key, uint64_t counter) {
  static const int ROTATIONS[] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint32_t keys[] = {(uint32_t)key, key >> 32, (uint32_t)(key ^ key >> 32 ^ 0x1BD11BDA)};
  uint32_t low = (uint32_t)counter + keys[0], high = (uint32_t)(counter >> 32) + keys[1];
  for (int round = 1; round <= 20; round++) {
    int count = ROTATIONS[(round - 1) % 8];
    low += high;
    high = (high << count | high >> (32 - count)) ^ low;
    if (round % 4) continue;
    low += keys[round / 4 % 3];
    high += keys[(round / 4 + 1) % 3] + (uint32_t)round / 4;
  }
  return (uint64_t)high << 32 | low;
}

enum { ROWS = 3, COLUMNS = 33331, COUNT = ROWS * COLUMNS };
#define SIZES FUSE_SIZES(FUSE_SIZE(ROWS), FUSE_SIZE(COLUMNS))
static int64_t generatorState[] = {-0x123456789, 0x500000007};

static uint64_t bitsAt(int64_t stream, int position) {
  return threefry(threefry((uint64_t)generatorState[0], (uint64_t)(generatorState[1] + stream)),
                  (uint64_t)position);
}

static FuseValue addGenerator(FuseGraph *graph) {
  return fuseGraphAddInput(graph, TYPE(FUSE_I64, FUSE_SIZE(2)));
}

/// The caller frees the elements.
static void *draw(FuseGraph *graph, FuseValue value, FuseDType dtype) {
  FuseExecutable *executable = finishWith(graph, value);
  void *elements = malloc(COUNT * sizeof(double));
  assert_int_equal(fuseExecutableGetStepCount(executable), 1);
  assert_int_equal(fuseExecutableGetStep(executable, 0)->kind, FUSE_STEP_KERNEL);
  ASSERT_OK(fuseRun(executable, (DLTensor[]){TENSOR(FUSE_I64, generatorState, 2)}, 1,
                    (DLTensor[]){TENSOR(dtype, elements, ROWS, COLUMNS)}, 1, NULL));
  fuseExecutableDestroy(executable);
  return elements;
}

TEST(theOracleGivesThePublishedAnswers) {
  assert_true(threefry(0, 0) == 0x99BA4EFE6B200159);
  assert_true(threefry(0x0370734413198A2E, 0x85A308D3243F6A88) == 0x483DF7A0C4923A9C);
}

TEST(uniformEncryptsThePosition) {
  FuseGraph *g = newGraph();
  FuseValue generator = addGenerator(g), low = fuseGraphAddReal(g, 0), high = fuseGraphAddReal(g, 1);
  FuseValue stream = fuseGraphAddInteger(g, 5);
  float *x = draw(g, fuseUniform(g, low, high, SIZES, FUSE_F32, generator, stream), FUSE_F32);
  for (int i = 0; i < COUNT; i++) assert_true(x[i] == ldexp((double)(bitsAt(5, i) >> 40), -24));
  free(x);
}

TEST(uniformNeverRoundsToItsUpperBound) {
  FuseGraph *g = newGraph();
  FuseValue generator = addGenerator(g), low = fuseGraphAddReal(g, 100), high = fuseGraphAddReal(g, 102);
  FuseValue narrow = fuseUniform(g, low, high, SIZES, FUSE_BF16, generator, FUSE_ABSENT);
  float *x = draw(g, fuseCast(g, narrow, FUSE_F32), FUSE_F32);
  for (int i = 0; i < COUNT; i++) assert_true(x[i] >= 100 && x[i] < 102);
  free(x);
}

TEST(randintScalesAllSixtyFourBits) {
  FuseGraph *g = newGraph();
  FuseValue generator = addGenerator(g), low = fuseGraphAddInteger(g, -7);
  FuseValue high = fuseGraphAddInteger(g, INT64_MAX);
  int64_t *x = draw(g, fuseRandint(g, low, high, SIZES, FUSE_I64, generator, FUSE_ABSENT), FUSE_I64);
  for (int i = 0; i < COUNT; i++)
    assert_true((uint64_t)x[i] + 7 ==
                (uint64_t)((__uint128_t)bitsAt(0, i) * ((uint64_t)INT64_MAX + 7) >> 64));
  free(x);
}

TEST(normalHasItsMomentsAndTails) {
  for (FuseDType dtype = FUSE_F32; dtype <= FUSE_F64; dtype++) {
    FuseGraph *g = newGraph();
    FuseValue generator = addGenerator(g), mean = fuseGraphAddReal(g, 3), deviation = fuseGraphAddReal(g, 2);
    FuseValue normal = fuseNormal(g, mean, deviation, SIZES, dtype, generator, FUSE_ABSENT);
    double *x = draw(g, fuseCast(g, normal, FUSE_F64), FUSE_F64), sum = 0, squares = 0, outside = 0;
    for (int i = 0; i < COUNT; i++) {
      double z = (x[i] - 3) / 2;
      sum += z, squares += z * z, outside += fabs(z) > 2;
    }
    assert_true(fabs(sum / COUNT) < 0.015 && fabs(squares / COUNT - 1) < 0.02);
    assert_true(fabs(outside / COUNT - 0.0455) < 0.003);
    free(x);
  }
}

TEST(dropoutScalesWhatItKeeps) {
  FuseGraph *g = newGraph();
  FuseValue generator = addGenerator(g), results[2];
  FuseValue threes = fuseFull(g, fuseGraphAddReal(g, 3), SIZES, FUSE_F32);
  fuseDropout(g, threes, fuseGraphAddReal(g, 0.25), generator, FUSE_ABSENT, results);
  float *x = draw(g, fuseAdd(g, results[0], results[1]), FUSE_F32);
  for (int i = 0; i < COUNT; i++) assert_true(x[i] == (bitsAt(0, i) >> 62 ? 5 : 0));
  free(x);
}

TEST(badParametersAreRefused) {
  FuseGraph *g = newGraph();
  FuseValue generator = addGenerator(g), p = fuseGraphAddReal(g, 1.5);
  FuseValue x = fuseBernoulli(g, p, FUSE_SIZES(FUSE_SIZE(3)), FUSE_F32, generator, FUSE_ABSENT);
  fuseBernoulli(g, p, SIZES, FUSE_BOOL, x, FUSE_ABSENT);
  ASSERT_FAILS(fuseGraphTakeError(g), FUSE_ERROR_GRAPH, "a seed and an offset");
  fuseMseLoss(g, x, x, "median");
  ASSERT_FAILS(fuseGraphTakeError(g), FUSE_ERROR_GRAPH, "not 'median'");
  FuseExecutable *executable = finishWith(g, x);
  ASSERT_FAILS(fuseRun(executable, (DLTensor[]){TENSOR(FUSE_I64, generatorState, 2)}, 1,
                       (DLTensor[]){TENSOR(FUSE_F32, (float[3]){0}, 3)}, 1, NULL),
               FUSE_ERROR_ARGUMENT, "'p' must be from 0 to 1");
  fuseExecutableDestroy(executable);
}

TEST(lossesReadTheirStringsAndReals) {
  FuseGraph *g = newGraph();
  FuseValue x = fuseGraphAddInput(g, TYPE(FUSE_F32, N)), y = fuseGraphAddInput(g, TYPE(FUSE_F32, N));
  fuseGraphAddOutput(g, fuseMseLoss(g, x, y, NULL), NO_STRIDES);
  fuseGraphAddOutput(g, fuseHuberLoss(g, x, y, "sum", NULL), NO_STRIDES);
  FuseExecutable *executable = finishWith(g, fuseHuberLoss(g, x, y, "none", &(double){2}));
  float a[] = {1, -2}, b[] = {0.5F, 2}, losses[4];
  DLTensor outputs[] = {SCALAR(FUSE_F32, losses), SCALAR(FUSE_F32, losses + 1),
                        TENSOR(FUSE_F32, losses + 2, 2)};
  ASSERT_OK(
      fuseRun(executable, (DLTensor[]){TENSOR(FUSE_F32, a, 2), TENSOR(FUSE_F32, b, 2)}, 2, outputs, 3, NULL));
  ASSERT_FLOATS(losses, 8.125F, 3.625F, 0.125F, 6);
  fuseExecutableDestroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(theOracleGivesThePublishedAnswers), cmocka_unit_test(uniformEncryptsThePosition),
      cmocka_unit_test(uniformNeverRoundsToItsUpperBound), cmocka_unit_test(randintScalesAllSixtyFourBits),
      cmocka_unit_test(normalHasItsMomentsAndTails),       cmocka_unit_test(dropoutScalesWhatItKeeps),
      cmocka_unit_test(badParametersAreRefused),           cmocka_unit_test(lossesReadTheirStringsAndReals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
