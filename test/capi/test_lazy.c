// Lazy tensors: recording, reuse, scalars, symbols, eager and registered ops, counters and errors.
#include "lazy_support.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void assertPrints(FuseLazy *lazy, FuseTensor *tensor, const char *line) {
  char *text = NULL;
  ASSERT_OK(fuseLazyPrint(lazy, tensor, appendText, (void *)&text));
  if (!strstr(text, line)) fail_msg("no \"%s\" in:\n%s", line, text);
  free(text);
}

static uint64_t hashOf(FuseLazy *lazy, FuseTensor *tensor) {
  uint64_t hash;
  ASSERT_OK(fuseLazyGetHash(lazy, tensor, &hash));
  return hash;
}

LAZY_TEST(oneSchemaGivesEveryPart) {
  FuseTensor *x = FLOATS(1, 2), *y = FLOATS(3, 6), *byName;
  FuseTensor *loss = fuseLazyHuberLoss(lazy, x, y, "sum", &(double){2});
  FuseLazyArgument arguments[] = {{{.present = true}, .tensors = FUSE_TENSORS(x)},
                                  {{.present = true}, .tensors = FUSE_TENSORS(y)},
                                  {.plain = {true, .sizes = FUSE_SIZES(FUSE_SYMBOL("sum"))}},
                                  {.plain = {true, .real = 2}}};
  fuseLazyApply(lazy, "fuse.huber_loss", arguments, LENGTH(arguments), NULL, &byName, 1);
  assert_int_equal(COUNTER("fuse.huber_loss", reuses), 1);
  assertPrints(lazy, loss, "%2 = fuse.huber_loss(input=%0, target=%1, reduction=\"sum\", delta=2.0) : f32[]");
  assert_true(hashOf(lazy, loss) ==
              hashOf(lazy, fuseLazyHuberLoss(lazy, FLOATS(0, 0), y, "sum", &(double){2})));
  assert_true(hashOf(lazy, loss) != hashOf(lazy, fuseLazyHuberLoss(lazy, x, y, "sum", &(double){3})));
  assert_true(hashOf(lazy, loss) !=
              hashOf(lazy, fuseLazyHuberLoss(lazy, fuseLazyNeg(lazy, x), y, "sum", &(double){2})));
  ASSERT_HOLDS(byName, 8);
}

LAZY_TEST(everyKindOfParameterPrints) {
  FuseTensor *x = FLOATS(1, 2, 3, 6), *normalized[3], *pieces[2], *dropped[2];
  assertPrints(lazy, fuseLazyHuberLoss(lazy, x, x, NULL, NULL), "reduction=absent, delta=absent)");
  assertPrints(lazy, fuseLazySum(lazy, x, (FuseInts){0}, false, NULL),
               "dims=absent, keepdim=false, dtype=absent)");
  assertPrints(lazy, fuseLazySum(lazy, x, FUSE_INTS(0), true, &(FuseDType){FUSE_F64}),
               "dims=[0], keepdim=true, dtype=f64) : f64[1]");
  fuseLazySetSymbol(lazy, "k", 1);
  assertPrints(lazy, fuseLazySlice(lazy, x, 0, &FUSE_SYMBOL("k"), NULL, NULL),
               "start=k, end=absent, step=absent)");
  fuseLazyLayerNorm(lazy, x, NULL, x, FUSE_SIZES(FUSE_SIZE(4)), 1e-5, normalized);
  assertPrints(lazy, normalized[1], "weight=absent, bias=%0, shape=[4], eps=1e-05) : f32[4], f32[1], f32[1]");
  fuseLazyDropout(lazy, x, REAL(0), &(FuseGenerator){7, 9}, dropped);
  assertPrints(lazy, dropped[0], "p=0.0, generator=(seed 7, offset 9), stream=absent)");
  fuseLazySplit(lazy, x, FUSE_SIZES(FUSE_SYMBOL("k"), FUSE_SYMBOL("3*k")), 0, pieces, 2);
  FuseTensor *joined = fuseLazyCat(lazy, FUSE_TENSORS(pieces[1], pieces[0]), 0);
  assertPrints(lazy, joined, "%1 = fuse.split(input=%0, lengths=[k, 3*k], dim=0) : f32[k], f32[3*k]");
  assertPrints(lazy, joined, "fuse.cat(inputs=[%1#1, %1#0], dim=0)");
  ASSERT_HOLDS(joined, 2, 3, 6, 1);
  ASSERT_HOLDS(normalized[1], 3);
  ASSERT_HOLDS(dropped[0], 1, 2, 3, 6);
}

LAZY_TEST(aReadRunsAllThatIsPendingAsOneGraph) {
  float data[] = {1, 2};
  DLManagedTensor shared = {.dl_tensor = TENSOR(FUSE_F32, data, 2)};
  FuseTensor *x = fuseLazyFromDLPack(lazy, &shared);
  FuseTensor *squares = fuseLazyMul(lazy, x, x), *negated = fuseLazyNeg(lazy, x);
  FuseShape shape;
  ASSERT_OK(fuseLazyGetShape(lazy, squares, &shape));
  assert_true(shape.dtype == FUSE_F32 && shape.rank == 1 && shape.sizes[0].value == 2);
  assert_null(fuseLazyGetExecutable(lazy));
  data[1] = 5; // Nothing has read it yet.
  ASSERT_HOLDS(squares, 1, 25);
  data[1] = 7;
  ASSERT_HOLDS(negated, -1, -5);
  assert_int_equal(COUNTER(NULL, compiles) + COUNTER(NULL, cacheHits), 1);
  assert_int_equal(fuseExecutableGetOutputCount(fuseLazyGetExecutable(lazy)), 2);
  fuseTensorRelease(x);
}

LAZY_TEST(whatNoTensorNeedsIsNotRun) {
  FuseTensor *integers = fuseLazyCast(lazy, FLOATS(1, 2), FUSE_I64);
  fuseTensorRelease(fuseLazyFloorDiv(lazy, integers, fuseLazyInteger(lazy, 0)));
  fuseTensorRelease(integers);
  ASSERT_OK(fuseLazySync(lazy));
  assert_int_equal(COUNTER(NULL, compiles), 0);
}

LAZY_TEST(equalNodesAreReusedWithOneInference) {
  FuseTensor *x = FLOATS(1, 2), *y = FLOATS(3, 4);
  FuseTensor *first = fuseLazyMul(lazy, x, REAL(2)), *second = fuseLazyMul(lazy, x, REAL(2));
  assert_int_equal(COUNTER("fuse.mul", reuses), 1);
  FuseTensor *otherOperand = fuseLazyMul(lazy, y, REAL(2));
  FuseTensor *zero = fuseLazyMul(lazy, x, REAL(0.0)), *negativeZero = fuseLazyMul(lazy, x, REAL(-0.0));
  assert_int_equal(COUNTER("fuse.mul", calls), 5);
  assert_int_equal(COUNTER("fuse.mul", reuses), 1);
  assert_int_equal(COUNTER("fuse.mul", inferences), 1);
  assert_int_equal(COUNTER("fuse.add", calls), 0);
  fuseLazyAddInPlace(lazy, first, y); // A node that is shared is not memory that is shared.
  FuseTensor *signs = fuseLazyCopysign(lazy, y, fuseLazyCopysign(lazy, zero, negativeZero));
  ASSERT_HOLDS(first, 5, 8);
  ASSERT_HOLDS(second, 2, 4);
  ASSERT_HOLDS(otherOperand, 6, 8);
  ASSERT_HOLDS(signs, -3, -4);
  assert_int_equal(COUNTER(NULL, calls), 8);
}

static FuseTensor *noise(FuseLazy *lazy, FuseGenerator *generator) {
  return fuseLazyUniform(lazy, REAL(0), REAL(1), FUSE_SIZES(FUSE_SIZE(2)), FUSE_F32, generator);
}

LAZY_TEST(randomAndMutatingOpsAreNeverMerged) {
  FuseGenerator generator = {5, 0}, again = generator;
  FuseTensor *a = noise(lazy, &generator), *b = noise(lazy, &generator), *replayed = noise(lazy, &again);
  FuseTensor *x = FLOATS(1, 2);
  for (int i = 0; i < 2; i++) fuseLazyAddInPlace(lazy, x, REAL(1));
  assert_int_equal(generator.offset, 2);
  assert_int_equal(COUNTER(NULL, reuses), 0);
  FuseTensor *differ = fuseLazyCast(lazy, fuseLazyNe(lazy, a, b), FUSE_F32);
  ASSERT_HOLDS(fuseLazySub(lazy, a, replayed), 0, 0);
  ASSERT_HOLDS(differ, 1, 1);
  ASSERT_HOLDS(x, 3, 4);
}

/// The rate equals the other scalar at one step, which must not change the graph.
LAZY_TEST(laterStepsCompileAndInferNothing) {
  FuseTensor *w = FLOATS(8, 16), *gradient = FLOATS(1, 2);
  int64_t inferences = 0;
  for (int step = 1; step <= 3; step++) {
    fuseLazyPushScope(lazy);
    if (step == 2) fuseLazyExp(lazy, gradient); // Nor must work that is dropped.
    fuseLazySubScaledInPlace(lazy, w, fuseLazyMul(lazy, gradient, REAL(2)), REAL(step));
    fuseLazyPopScope(lazy);
    ASSERT_OK(fuseLazySync(lazy));
    if (step == 1) inferences = COUNTER(NULL, inferences);
  }
  ASSERT_HOLDS(w, -4, -8);
  assert_int_equal(COUNTER(NULL, compiles), 1);
  assert_int_equal(COUNTER(NULL, cacheHits), 2);
  assert_int_equal(COUNTER(NULL, inferences), inferences + 1);
}

LAZY_TEST(constantsAreCompiledIn) {
  FuseTensor *x = FLOATS(2, 3);
  ASSERT_HOLDS(fuseLazyPow(lazy, x, fuseLazyConstant(lazy, REAL(2))), 4, 9);
  ASSERT_HOLDS(fuseLazyPow(lazy, x, fuseLazyConstant(lazy, REAL(3))), 8, 27);
  assert_int_equal(fuseExecutableGetInputCount(fuseLazyGetExecutable(lazy)), 1);
  ASSERT_HOLDS(fuseLazyWhere(lazy, fuseLazyBool(lazy, false), x, fuseLazyInteger(lazy, 7)), 7, 7);
}

LAZY_TEST(symbolicSizesCarryThrough) {
  float data[] = {1, 2, 3, 4, 5};
  FuseTensor *doubled[3];
  FuseShape shape;
  for (int i = 0, n = 1; i < 3; i++, n += 2) {
    FuseTensor *x = fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(n), data);
    fuseLazyNameSize(lazy, x, 0, "n");
    doubled[i] = fuseLazyCat(lazy, FUSE_TENSORS(x, x), 0);
    ASSERT_OK(fuseLazyGetShape(lazy, doubled[i], &shape));
    assert_string_equal(shape.sizes[0].expression, "2*n");
    assert_int_equal(shape.sizes[0].value, 2 * n);
  }
  ASSERT_HOLDS(doubled[1], 1, 2, 3, 1, 2, 3);
  assert_int_equal(COUNTER(NULL, compiles), 1);
  ASSERT_OK(fuseLazyGetShape(lazy, doubled[0], &shape));
  assert_true(!shape.sizes[0].expression && shape.sizes[0].value == 2);
  fuseLazyAdd(lazy, doubled[2], doubled[1]);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_ARGUMENT, "must be equal, but they are 2*n and 6");
  fuseLazyExpand(lazy, FLOATS(1), FUSE_SIZES(FUSE_SYMBOL("m")));
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_ARGUMENT, "the symbol 'm' has no value");
}

LAZY_TEST(anEagerOpRunsAtOnceAndAlone) {
  ASSERT_OK(fuseLazySetEager(lazy, "fuse.neg", true));
  FuseTensor *sum = fuseLazyAdd(lazy, FLOATS(1, 2), REAL(1)), *negated = fuseLazyNeg(lazy, sum);
  assert_int_equal(COUNTER(NULL, compiles), 2);
  assert_int_equal(fuseExecutableGetStep(fuseLazyGetExecutable(lazy), 0)->originCount, 1);
  ASSERT_HOLDS(negated, -2, -3);
  ASSERT_OK(fuseLazySetEager(lazy, "fuse.neg", false));
  fuseLazyNeg(lazy, negated);
  assert_int_equal(COUNTER(NULL, compiles) + COUNTER(NULL, cacheHits), 2);
  assert_true(COUNTER("fuse.neg", fallbacks) == 1 && COUNTER("fuse.add", fallbacks) == 0);
  assert_int_equal(COUNTER(NULL, fallbacks), 1);
  ASSERT_FAILS(fuseLazySetEager(lazy, "neg", true), FUSE_ERROR_ARGUMENT, "there is no op 'neg'");
}

static FuseStatus *inferRotation(void *user, const FuseShape *inputs, int count, FuseInts by,
                                 FuseShape *results) {
  (void)user;
  if (count != 1 || by.count != 1) return fuseStatusCreate(FUSE_ERROR_GRAPH, "needs a vector and a distance");
  results[0] = inputs[0];
  return NULL;
}

static FuseStatus *rotate(void *user, const DLTensor *inputs, int count, FuseInts by,
                          const DLTensor *outputs) {
  (void)count;
  if (by.items[0] < 0) return fuseLazySync(user);
  for (int64_t i = 0, n = inputs->shape[0]; i < n; i++)
    ((float *)outputs->data)[(i + by.items[0]) % n] = ((const float *)inputs->data)[i * inputs->strides[0]];
  return NULL;
}

LAZY_TEST(aRegisteredOpIsANodeLikeAnyOther) {
  FuseLazyOp op = {sizeof op, "my.rotate", 1, inferRotation, rotate, lazy, false};
  ASSERT_OK(fuseLazyRegisterOp(lazy, &op));
  ASSERT_FAILS(fuseLazyRegisterOp(lazy, &op), FUSE_ERROR_ARGUMENT, "already");
  FuseTensor *x = FLOATS(1, 2, 3), *turned[2];
  fuseLazyNameSize(lazy, x, 0, "n");
  FuseTensor *negated = fuseLazyNeg(lazy, x);
  for (int i = 0; i < 2; i++) fuseLazyCall(lazy, op.name, FUSE_TENSORS(negated), FUSE_INTS(1), &turned[i], 1);
  assertPrints(lazy, turned[0], "my.rotate(inputs=[%1], integers=[1]) : f32[n]");
  assert_int_equal(COUNTER(op.name, fallbacks), 0);
  ASSERT_HOLDS(fuseLazyAdd(lazy, turned[0], turned[1]), -6, -2, -4);
  assert_true(COUNTER(op.name, reuses) == 1 && COUNTER(op.name, inferences) == 1);
  assert_true(COUNTER(op.name, fallbacks) == 1 && COUNTER(NULL, compiles) == 1);

  fuseLazyCall(lazy, op.name, FUSE_TENSORS(x), (FuseInts){0}, turned, 1);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_GRAPH, "my.rotate: needs a vector and a distance");
  fuseLazyCall(lazy, op.name, FUSE_TENSORS(x), FUSE_INTS(-1), turned, 1);
  ASSERT_FAILS(fuseLazySync(lazy), FUSE_ERROR_CALL_OUT, "a callback must not use the FuseLazy");

  op.name = "my.effect", op.isImpure = true;
  ASSERT_OK(fuseLazyRegisterOp(lazy, &op));
  for (int i = 0; i < 2; i++) fuseLazyCall(lazy, op.name, FUSE_TENSORS(x), FUSE_INTS(1), NULL, 0);
  ASSERT_OK(fuseLazySync(lazy));
  assert_int_equal(COUNTER(op.name, fallbacks), 2);
}

static const char *site(int line) {
  static char text[64];
  (void)snprintf(text, sizeof text, "test_lazy.c:%d", line);
  return text;
}

LAZY_TEST(mistakesNameTheCallersLine) {
  FuseTensor *x = FLOATS(1, 2), *pending = fuseLazyNeg(lazy, x);
  assert_null(fuseLazyAdd(lazy, x, FLOATS(1, 2, 3)));
  assert_null(fuseLazyNeg(lazy, x));
  ASSERT_FAILS(fuseLazySync(lazy), FUSE_ERROR_GRAPH, site(__LINE__ - 2));
  ASSERT_HOLDS(pending, -1, -2);
  fuseLazyAdd(lazy, x, NULL);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_ARGUMENT, "fuse.add: 'y' is null");
  ASSERT_FAILS(fuseLazyRead(lazy, x, (float[3]){0}, 12), FUSE_ERROR_ARGUMENT, "has 8 bytes, not 12");
  fuseLazyFull(lazy, REAL(0), FUSE_SIZES(FUSE_SIZE(INT64_C(1) << 55)), FUSE_F32);
  ASSERT_FAILS(fuseLazySync(lazy), FUSE_ERROR_MEMORY, site(__LINE__ - 1));
  FuseLazy *other;
  ASSERT_OK(fuseLazyCreate(NULL, &other));
  fuseLazyNeg(other, x);
  ASSERT_FAILS(fuseLazyTakeError(other), FUSE_ERROR_ARGUMENT, "belongs to another FuseLazy");
  fuseLazyDestroy(other);
}

LAZY_TEST(aFailedSyncKeepsTheOldValues) {
  FuseTensor *w = FLOATS(1, 2), *good = fuseLazyFromData(lazy, FUSE_I64, FUSE_INTS(2), (int64_t[]){1, 0});
  FuseTensor *bad = fuseLazyFromData(lazy, FUSE_I64, FUSE_INTS(2), (int64_t[]){0, 2});
  FuseTensor *picked = fuseLazyIndexSelect(lazy, w, good, 0);
  fuseLazyAddInPlace(lazy, w, picked);
  ASSERT_OK(fuseLazySync(lazy));
  picked = fuseLazyIndexSelect(lazy, w, bad, 0);
  fuseLazyAddInPlace(lazy, w, picked);
  ASSERT_FAILS(fuseLazySync(lazy), FUSE_ERROR_INDEX, site(__LINE__ - 2)); // Not the line that compiled it.
  assert_int_equal(COUNTER(NULL, cacheHits), 1);
  ASSERT_HOLDS(w, 3, 3);
  ASSERT_FAILS(fuseLazyRead(lazy, picked, (float[2]){0}, 8), FUSE_ERROR_ARGUMENT, "has no value");
  ASSERT_HOLDS(fuseLazyCopy(lazy, picked, REAL(4)), 4, 4);
}

TEST(whatIsKeptIsBounded) {
  FuseLazy *lazy;
  FuseLazyOptions options = {sizeof options, .maxPending = 100, .maxExecutables = 1};
  ASSERT_OK(fuseLazyCreate(&options, &lazy));
  FuseTensor *x = FLOATS(1, 2), *second = fuseLazySelect(lazy, x, 0, FUSE_SIZE(1));
  ASSERT_HOLDS(fuseLazyAbs(lazy, x), 1, 2);
  ASSERT_HOLDS(fuseLazyNeg(lazy, second), -2);
  size_t peaks[3] = {0};
  enum { ROUND = 20000 }; // More new shapes than the catalogue holds, and no sync.
  for (int i = 0; i < 3 * ROUND; i++) {
    fuseTensorRelease(fuseLazyExpand(lazy, second, FUSE_SIZES(FUSE_SIZE(i))));
    size_t used = i % 500 ? 0 : mallinfo2().uordblks;
    if (used > peaks[i / ROUND]) peaks[i / ROUND] = used;
  }
  assert_true(peaks[2] <= peaks[0] + peaks[0] / 8);
  ASSERT_HOLDS(fuseLazyNeg(lazy, second), -2);
  assert_int_equal(COUNTER(NULL, compiles), 2);
  ASSERT_HOLDS(fuseLazyAbs(lazy, x), 1, 2);
  assert_int_equal(COUNTER(NULL, compiles), 3);
  fuseLazyDestroy(lazy);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(oneSchemaGivesEveryPart),
      cmocka_unit_test(everyKindOfParameterPrints),
      cmocka_unit_test(aReadRunsAllThatIsPendingAsOneGraph),
      cmocka_unit_test(whatNoTensorNeedsIsNotRun),
      cmocka_unit_test(equalNodesAreReusedWithOneInference),
      cmocka_unit_test(randomAndMutatingOpsAreNeverMerged),
      cmocka_unit_test(laterStepsCompileAndInferNothing),
      cmocka_unit_test(constantsAreCompiledIn),
      cmocka_unit_test(symbolicSizesCarryThrough),
      cmocka_unit_test(anEagerOpRunsAtOnceAndAlone),
      cmocka_unit_test(aRegisteredOpIsANodeLikeAnyOther),
      cmocka_unit_test(mistakesNameTheCallersLine),
      cmocka_unit_test(aFailedSyncKeepsTheOldValues),
      cmocka_unit_test(whatIsKeptIsBounded),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
