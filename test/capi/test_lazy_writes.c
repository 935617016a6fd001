// Lazy tensors: in-place and out forms, views, and memory that is shared through DLPack.
#include "lazy_support.h"

#include <string.h>

#define AT(index) (&FUSE_SIZE(index))

static FuseTensor *matrix(FuseLazy *lazy) {
  return fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(2, 3), (float[]){1, 2, 3, 4, 5, 6});
}

LAZY_TEST(inPlaceAndOutFormsReuseTheFunctionalNode) {
  FuseTensor *x = FLOATS(1, 2), *y = FLOATS(10, 20), *out = FLOATS(0, 0), *before = fuseLazyNeg(lazy, x);
  FuseTensor *sum = fuseLazyAdd(lazy, x, y);
  assert_ptr_equal(fuseLazyAddOut(lazy, x, y, out), out);
  assert_ptr_equal(fuseLazyAddInPlace(lazy, x, y), x);
  assert_int_equal(COUNTER("fuse.add", reuses), 2);
  FuseTensor *after = fuseLazyNeg(lazy, x);
  fuseLazyMulInPlace(lazy, fuseLazySelect(lazy, out, 0, FUSE_SIZE(0)), REAL(2));
  fuseLazyMulInPlace(lazy, fuseLazySelect(lazy, x, 0, FUSE_SIZE(1)), REAL(3));
  ASSERT_HOLDS(sum, 11, 22);
  ASSERT_HOLDS(out, 22, 22);
  ASSERT_HOLDS(x, 11, 66);
  ASSERT_HOLDS(before, -1, -2);
  ASSERT_HOLDS(after, -11, -22);
}

LAZY_TEST(aResultMustFitItsTarget) {
  FuseTensor *x = FLOATS(1, 2), *integers = fuseLazyCast(lazy, x, FUSE_I32);
  fuseLazyAddInPlace(lazy, integers, x);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_GRAPH, "is f32 [2], which cannot be written into i32 [2]");
  fuseLazyAddInPlace(lazy, FLOATS(1), x);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_GRAPH, "cannot be written into f32 [1]");
  fuseLazyAddInPlace(lazy, REAL(1), x);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_ARGUMENT, "not a scalar");
  ASSERT_HOLDS(fuseLazyAddInPlace(lazy, x, fuseLazyCast(lazy, integers, FUSE_F64)), 2, 4);
  FuseTensor *mean = FLOATS(0), *results[3];
  fuseLazyLayerNormOut(lazy, x, NULL, NULL, FUSE_SIZES(FUSE_SIZE(2)), 0, (FuseTensor *[]){x, mean, NULL},
                       results);
  ASSERT_HOLDS(x, -1, 1);
  ASSERT_HOLDS(mean, 3);
  ASSERT_HOLDS(results[2], 1);
}

LAZY_TEST(viewsSeeWritesAcrossSyncs) {
  FuseTensor *x = matrix(lazy), *turned = fuseLazyPermute(lazy, x, FUSE_INTS(1, 0));
  FuseTensor *column = fuseLazySelect(lazy, turned, 0, FUSE_SIZE(1)),
             *row = fuseLazySelect(lazy, x, 0, FUSE_SIZE(0));
  fuseLazyMulInPlace(lazy, column, REAL(10));
  ASSERT_HOLDS(row, 1, 20, 3);
  fuseLazyAddInPlace(lazy, x, REAL(1));
  ASSERT_HOLDS(column, 21, 51);
  fuseTensorRelease(x);
  fuseLazyCopy(lazy, row, REAL(0));
  ASSERT_HOLDS(turned, 0, 5, 0, 51, 0, 7);
}

LAZY_TEST(aSymbolicPositionCompilesOnce) {
  FuseTensor *cache = matrix(lazy), *first = NULL;
  for (int position = 0; position < 3; position++) {
    fuseLazySetSymbol(lazy, "position", position);
    FuseTensor *column = fuseLazySelect(lazy, cache, 1, FUSE_SYMBOL("position"));
    fuseLazyAddInPlace(lazy, column, REAL(10 * position));
    first = first ? first : column;
  }
  ASSERT_HOLDS(cache, 1, 12, 23, 4, 15, 26);
  assert_int_equal(COUNTER(NULL, compiles), 1);
  assert_int_equal(fuseExecutableGetOutputCount(fuseLazyGetExecutable(lazy)), 0);
  ASSERT_HOLDS(first, 1, 4);
  fuseLazySetSymbol(lazy, "position", 3);
  fuseLazySelect(lazy, cache, 1, FUSE_SYMBOL("position"));
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_INDEX, "out of range for size 3");
}

static void countDeletion(DLManagedTensor *tensor) { ++*(int *)tensor->manager_ctx; }

LAZY_TEST(writesReachImportedMemory) {
  float data[] = {-1, 1, -1, 2, -1, 3};
  int deletions = 0;
  DLManagedTensor shared = {TENSOR(FUSE_F32, data, 3), &deletions, countDeletion};
  shared.dl_tensor.strides = (int64_t[]){2};
  shared.dl_tensor.byte_offset = sizeof(float);
  FuseTensor *x = fuseLazyFromDLPack(lazy, &shared);
  ASSERT_HOLDS(x, 1, 2, 3);
  fuseTensorRelease(fuseLazyMulInPlace(lazy, x, x));
  assert_true(deletions == 0 && data[3] == 2);
  ASSERT_OK(fuseLazySync(lazy));
  ASSERT_FLOATS(data, -1, 1, -1, 4, -1, 9);
  assert_int_equal(deletions, 1);
  shared.dl_tensor.device.device_type = kDLCUDA;
  assert_null(fuseLazyFromDLPack(lazy, &shared));
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_ARGUMENT, "is not on the CPU");
  assert_int_equal(deletions, 2);
}

LAZY_TEST(importsOfOneArraySeeEachOthersWrites) {
  float data[] = {1, 2, 3, 4};
  DLManagedTensor front = {TENSOR(FUSE_F32, data, 3), NULL, NULL};
  DLManagedTensor back = {TENSOR(FUSE_F32, data + 3, 3), NULL, NULL};
  back.dl_tensor.strides = (int64_t[]){-1};
  FuseTensor *x = fuseLazyFromDLPack(lazy, &front), *y = fuseLazyFromDLPack(lazy, &back);
  FuseTensor *before = fuseLazyNeg(lazy, y);
  fuseLazyMulInPlace(lazy, x, REAL(10));
  FuseTensor *after = fuseLazyNeg(lazy, y);
  assert_ptr_equal(fuseLazyAddInPlace(lazy, y, x), y);
  assert_ptr_equal(fuseLazyCopy(lazy, x, y), x);
  ASSERT_HOLDS(before, -4, -3, -2);
  ASSERT_HOLDS(after, -4, -30, -20);
  ASSERT_FLOATS(data, 14, 50, 50, 14);

  fuseTensorRelease(y); // Writes wait for a sync again.
  fuseLazyCopy(lazy, x, REAL(0));
  ASSERT_FLOATS(data, 14, 50, 50, 14);
  fuseTensorRelease(x);
  y = fuseLazyFromDLPack(lazy, &back);
  ASSERT_HOLDS(fuseLazyNeg(lazy, y), -14, 0, 0);
  fuseTensorRelease(y);
}

LAZY_TEST(anImportOfAnExportSeesItsWrites) {
  FuseTensor *x = FLOATS(1, 2);
  DLManagedTensor *shared;
  ASSERT_OK(fuseLazyToDLPack(lazy, x, &shared));
  FuseTensor *y = fuseLazyFromDLPack(lazy, shared);
  fuseLazyMulInPlace(lazy, x, REAL(3));
  fuseLazyAddInPlace(lazy, fuseLazySelect(lazy, y, 0, FUSE_SIZE(1)), REAL(1));
  ASSERT_HOLDS(fuseLazyAdd(lazy, x, y), 6, 14);
}

TEST(anExportSeesWritesAndOutlivesTheContext) {
  FuseLazy *lazy;
  DLManagedTensor *shared;
  ASSERT_OK(fuseLazyCreate(NULL, &lazy));
  FuseTensor *x = fuseLazyNeg(lazy, FLOATS(1, 2));
  ASSERT_OK(fuseLazyToDLPack(lazy, x, &shared));
  ASSERT_FLOATS(shared->dl_tensor.data, -1, -2);
  fuseLazyMulInPlace(lazy, x, REAL(3));
  ASSERT_OK(fuseLazySync(lazy));
  fuseLazyDestroy(lazy);
  ASSERT_FLOATS(shared->dl_tensor.data, -3, -6);
  shared->deleter(shared);
}

LAZY_TEST(viewsOfViewsHaveALimit) {
  FuseTensor *x = FLOATS(1);
  for (int i = 0; x && i < 1000; i++) x = fuseLazyAlias(lazy, x);
  ASSERT_FAILS(fuseLazyTakeError(lazy), FUSE_ERROR_ARGUMENT, "more than 256 deep");
}

// Random programs, against arrays in C.

enum { WIDTH = 8, TENSORS = 6, PROGRAMS = 8, STEPS = 30 };

typedef struct {
  FuseTensor *tensor;
  float *elements;
} Twin;

static unsigned below(uint64_t *state, unsigned limit) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(*state >> 33) % limit;
}

/// Half of the elements, with a step of 1 or 2.
typedef struct {
  FuseTensor *tensor;
  float *first;
  int64_t step;
} Half;

static Half halfOf(FuseLazy *lazy, Twin twin, uint64_t *state) {
  int64_t step = 1 + below(state, 2), start = below(state, step == 1 ? WIDTH / 2 + 1 : 2);
  return (Half){fuseLazySlice(lazy, twin.tensor, 0, AT(start), AT(start + step * WIDTH / 2), AT(step)),
                twin.elements + start, step};
}

static void takeStep(FuseLazy *lazy, Twin *twins, float *fresh, uint64_t *state) {
  Twin *a = &twins[below(state, TENSORS)], *b = &twins[below(state, TENSORS)],
       *c = &twins[below(state, TENSORS)];
  unsigned kind = below(state, 8);
  if (kind < 3) {
    for (int i = 0; i < WIDTH; i++) fresh[i] = a->elements[i] - b->elements[i];
    if (kind == 0) fuseLazySubOut(lazy, a->tensor, b->tensor, c->tensor);
    if (kind == 0) memcpy(c->elements, fresh, WIDTH * sizeof(float));
    else *c = (Twin){fuseLazySub(lazy, a->tensor, b->tensor), fresh};
  } else if (kind < 6) {
    Half target = halfOf(lazy, *a, state), source = halfOf(lazy, *b, state);
    for (int i = 0; i < WIDTH / 2; i++)
      fresh[i] = source.first[i * source.step] + (kind == 3 ? 0 : target.first[i * target.step]);
    for (int i = 0; i < WIDTH / 2; i++) target.first[i * target.step] = fresh[i];
    if (kind == 3) fuseLazyCopy(lazy, target.tensor, source.tensor);
    else fuseLazyAddInPlace(lazy, target.tensor, source.tensor);
  } else if (kind == 6) {
    *c = (Twin){fuseLazyAlias(lazy, a->tensor), a->elements};
  } else if (below(state, 3) == 0) {
    ASSERT_OK(fuseLazySync(lazy));
  }
}

LAZY_TEST(randomProgramsAgreeWithArrays) {
  for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
    uint64_t state = seed;
    float memory[TENSORS + STEPS][WIDTH], imported[WIDTH], read[WIDTH];
    DLManagedTensor shared = {.dl_tensor = TENSOR(FUSE_F32, imported, WIDTH)};
    Twin twins[TENSORS];
    fuseLazyPushScope(lazy);
    for (int i = 0; i < TENSORS * WIDTH; i++) memory[i / WIDTH][i % WIDTH] = (float)below(&state, 100);
    memcpy(imported, memory[0], sizeof imported);
    for (int i = 0; i < TENSORS; i++)
      twins[i] = (Twin){i ? fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(WIDTH), memory[i])
                          : fuseLazyFromDLPack(lazy, &shared),
                        memory[i]};
    for (int step = 0; step < STEPS; step++) takeStep(lazy, twins, memory[TENSORS + step], &state);
    for (int i = 0; i < TENSORS; i++) {
      ASSERT_OK(fuseLazyRead(lazy, twins[i].tensor, read, sizeof read));
      assertFloats(read, twins[i].elements, WIDTH, __FILE__, __LINE__);
    }
    assertFloats(imported, memory[0], WIDTH, __FILE__, __LINE__);
    fuseLazyPopScope(lazy);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(inPlaceAndOutFormsReuseTheFunctionalNode),
      cmocka_unit_test(aResultMustFitItsTarget),
      cmocka_unit_test(viewsSeeWritesAcrossSyncs),
      cmocka_unit_test(aSymbolicPositionCompilesOnce),
      cmocka_unit_test(writesReachImportedMemory),
      cmocka_unit_test(importsOfOneArraySeeEachOthersWrites),
      cmocka_unit_test(anImportOfAnExportSeesItsWrites),
      cmocka_unit_test(anExportSeesWritesAndOutlivesTheContext),
      cmocka_unit_test(viewsOfViewsHaveALimit),
      cmocka_unit_test(randomProgramsAgreeWithArrays),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
