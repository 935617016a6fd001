// After its first call on a thread, fuseRun allocates nothing.
#include "support.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_int allocations;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name): libc's
// names.
#ifdef __SANITIZE_ADDRESS__
/// The sanitizer has replaced malloc already, and calls this.
void __sanitizer_malloc_hook(const volatile void *bytes, size_t size) {
  (void)bytes, (void)size;
  allocations++;
}
#else
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

void *malloc(size_t size) {
  allocations++;
  return __libc_malloc(size);
}
void *calloc(size_t count, size_t size) {
  allocations++;
  return __libc_calloc(count, size);
}
void *realloc(void *bytes, size_t size) {
  allocations++;
  return __libc_realloc(bytes, size);
}
void *memalign(size_t alignment, size_t size) {
  allocations++;
  return __libc_memalign(alignment, size);
}
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
#endif
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

enum { ROWS = 512, WIDTH = 128 };
static float x[ROWS][WIDTH], weight[WIDTH][WIDTH], y[ROWS][WIDTH];

static int allocationsOfCall(const FuseExecutable *executable, int64_t rows, int threads) {
  DLTensor inputs[] = {TENSOR(FUSE_F32, x, rows, WIDTH), TENSOR(FUSE_F32, weight, WIDTH, WIDTH)};
  DLTensor output = TENSOR(FUSE_F32, y, rows, WIDTH);
  FuseLayout layout;
  int before = allocations;
  FuseStatus *inferred = fuseExecutableInferOutputs(executable, inputs, 2, &layout, 1);
  FuseStatus *ran = fuseRun(executable, inputs, 2, &output, 1,
                            &(FuseRunOptions){sizeof(FuseRunOptions), .threads = threads});
  int count = allocations - before;
  ASSERT_OK(inferred);
  ASSERT_OK(ran);
  return count;
}

TEST(laterCallsAllocateNothing) {
  FuseGraph *graph = newGraph();
  FuseValue rows = fuseGraphAddInput(graph, TYPE(FUSE_F32, N, FUSE_SIZE(WIDTH)));
  FuseValue square = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(WIDTH), FUSE_SIZE(WIDTH)));
  // Several kernels, with intermediate tensors and scratch space.
  FuseValue product = fuseMatmul(graph, fuseExp(graph, rows), square, FUSE_ABSENT);
  FuseExecutable *executable = finishWith(graph, fuseSoftmax(graph, product, -1));
  assert_true(allocationsOfCall(executable, ROWS, 2) > 0);
  for (int threads = 1; threads <= 2; threads++)
    for (int64_t size = 1; size <= ROWS; size *= 8)
      assert_int_equal(allocationsOfCall(executable, size, threads), 0);
  assert_true(y[ROWS - 1][0] == 1.0F / WIDTH);
  fuseExecutableDestroy(executable);
}

TEST(norDoCallsWithManyOutputs) {
  enum { COUNT = 100 };
  FuseGraph *graph = newGraph();
  FuseValue given = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(1)));
  DLTensor input = TENSOR(FUSE_F32, x, 1), outputs[COUNT];
  for (int i = 0; i < COUNT; i++) {
    fuseGraphAddOutput(graph, fuseAdd(graph, given, fuseGraphAddInteger(graph, i)), NO_STRIDES);
    outputs[i] = input;
    outputs[i].data = y[i * 37 % COUNT];
  }
  FuseExecutable *executable = finish(graph);
  ASSERT_OK(fuseRun(executable, &input, 1, outputs, COUNT, NULL));
  int before = allocations;
  FuseStatus *status = fuseRun(executable, &input, 1, outputs, COUNT, NULL);
  assert_int_equal(allocations, before);
  ASSERT_OK(status);
  outputs[COUNT - 1].data = outputs[3].data;
  ASSERT_FAILS(fuseRun(executable, &input, 1, outputs, COUNT, NULL), FUSE_ERROR_ARGUMENT,
               "output 99 overlaps output 3");
  fuseExecutableDestroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(laterCallsAllocateNothing),
                                     cmocka_unit_test(norDoCallsWithManyOutputs)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
