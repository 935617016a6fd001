// Work that is handed back to the host.
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT = 3 };

typedef enum { BEHAVES, FAILS, GIVES_NOTHING, GIVES_WRONG_SIZE } Behaviour;

typedef struct {
  Behaviour behaviour;
  const FuseExecutable *nested; ///< If set, it does the work.
  int64_t ids[4];
  int calls, live;
} Host;

typedef struct {
  DLManagedTensor managed;
  int64_t size;
  union {
    float elements[COUNT];
    int64_t handle;
  };
} Result;

static void deleteResult(DLManagedTensor *managed) {
  ((Host *)managed->manager_ctx)->live--;
  free(managed);
}

static Result *newResult(Host *host, FuseDType dtype, int rank) {
  Result *result = calloc(1, sizeof *result);
  if (!result) abort();
  result->size = host->behaviour == GIVES_WRONG_SIZE ? COUNT - 1 : COUNT;
  DLTensor tensor = tensorOf(dtype, result->elements, (FuseInts){&result->size, rank});
  result->managed = (DLManagedTensor){tensor, host, deleteResult};
  host->live++;
  return result;
}

/// `reverse` takes a tensor; `open` gives a handle, and `read` a tensor that is filled with its value.
static FuseStatus *serve(void *user, const char *target, int64_t id, const DLTensor *inputs, int inputCount,
                         DLManagedTensor **outputs, int outputCount) {
  Host *host = user;
  host->ids[host->calls++ % LENGTH(host->ids)] = id;
  if (!outputCount || host->behaviour == GIVES_NOTHING) return NULL;
  Result *result = inputCount ? newResult(host, FUSE_F32, 1) : newResult(host, FUSE_HANDLE, 0);
  outputs[0] = &result->managed;
  if (host->behaviour == FAILS) return fuseStatusCreate(FUSE_ERROR_FILE, "the host is tired");
  if (host->nested) return fuseRun(host->nested, inputs, 1, &result->managed.dl_tensor, 1, NULL);
  if (strcmp(target, "open") == 0) result->handle = 42;
  for (int i = 0; i < COUNT && strcmp(target, "read") == 0; i++)
    result->elements[i] = (float)*(int64_t *)inputs[0].data;
  for (int i = 0; i < COUNT && strcmp(target, "reverse") == 0; i++)
    result->elements[i] = ((float *)inputs[0].data)[(COUNT - 1 - i) * inputs[0].strides[0]];
  return NULL;
}

static FuseStatus *runWith(const FuseExecutable *executable, Host *host, float out[COUNT]) {
  float in[COUNT] = {1, 2, 3};
  DLTensor input = TENSOR(FUSE_F32, in, COUNT), output = TENSOR(FUSE_F32, out, COUNT);
  FuseRunOptions options = {sizeof options, .callOut = host ? serve : NULL, .user = host};
  return fuseRun(executable, &input, 1, &output, 1, &options);
}

/// reverse(x*x) + x*x. The squares are an intermediate that must outlive the call-out.
static FuseExecutable *compileReversal(void) {
  FuseGraph *graph = newGraph();
  FuseType type = TYPE(FUSE_F32, N);
  FuseValue x = fuseGraphAddInput(graph, type), squares = fuseMul(graph, x, x), reversed;
  fuseGraphPushOrigin(graph, &(FuseOrigin){.name = "fallback"});
  fuseGraphAddCallOut(graph, "reverse", 7, FUSE_VALUES(squares), &type, &reversed, 1);
  fuseGraphPopOrigin(graph);
  return finishWith(graph, fuseAdd(graph, reversed, squares));
}

TEST(aCallOutRunsBetweenKernels) {
  FuseExecutable *executable = compileReversal();
  Host host = {0};
  float out[COUNT] = {0};
  ASSERT_OK(runWith(executable, &host, out));
  ASSERT_FLOATS(out, 10, 8, 10);
  assert_true(host.calls == 1 && host.ids[0] == 7 && host.live == 0);
  assert_int_equal(fuseExecutableGetStepCount(executable), 3);
  assert_int_equal(fuseExecutableGetStep(executable, 1)->kind, FUSE_STEP_CALL_OUT);
  assert_string_equal(fuseExecutableGetStep(executable, 1)->name, "reverse");
  fuseExecutableDestroy(executable);
}

TEST(aFailureFreesTheResultsAndTheNextCallWorks) {
  FuseExecutable *executable = compileReversal();
  const char *messages[] = {[FAILS] = "fallback: call-out to reverse: the host is tired",
                            [GIVES_NOTHING] = "result 0 is missing",
                            [GIVES_WRONG_SIZE] = "result 0 has size 2"};
  float out[COUNT] = {0};
  for (Behaviour behaviour = FAILS; behaviour <= GIVES_WRONG_SIZE; behaviour++) {
    Host host = {.behaviour = behaviour};
    ASSERT_FAILS(runWith(executable, &host, out), FUSE_ERROR_CALL_OUT, messages[behaviour]);
    assert_int_equal(host.live, 0);
  }
  ASSERT_FAILS(runWith(executable, NULL, out), FUSE_ERROR_CALL_OUT, "no callback");
  ASSERT_OK(runWith(executable, &(Host){0}, out));
  ASSERT_FLOATS(out, 10, 8, 10);
  fuseExecutableDestroy(executable);
}

TEST(callOutsKeepTheirOrderAndPassHandles) {
  FuseGraph *graph = newGraph();
  FuseType type = TYPE(FUSE_F32, N);
  FuseValue x = fuseGraphAddInput(graph, type), handle, contents;
  fuseGraphAddCallOut(graph, "open", 1, (FuseValues){0}, &(FuseType){.dtype = FUSE_HANDLE}, &handle, 1);
  fuseGraphAddCallOut(graph, "log", 2, FUSE_VALUES(x), NULL, NULL, 0);
  fuseGraphAddCallOut(graph, "read", 3, FUSE_VALUES(handle), &type, &contents, 1);
  FuseExecutable *executable = finishWith(graph, contents);
  Host host = {0};
  float out[COUNT] = {0};
  ASSERT_OK(runWith(executable, &host, out));
  ASSERT_FLOATS(out, 42, 42, 42);
  assert_true(host.calls == 3 && host.ids[0] == 1 && host.ids[1] == 2 && host.ids[2] == 3 && host.live == 0);
  fuseExecutableDestroy(executable);
}

TEST(aCallOutCanRunAnotherGraph) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, N)), negated = fuseNeg(graph, x);
  fuseGraphAddOutput(graph, fuseMul(graph, negated, x), NO_STRIDES);
  // Unfused, so that it too needs memory for an intermediate.
  FuseExecutable *inner, *outer = compileReversal();
  ASSERT_OK(fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = FUSE_MODE_UNFUSED},
                        &inner));
  float out[COUNT] = {0};
  ASSERT_OK(runWith(outer, &(Host){.nested = inner}, out));
  ASSERT_FLOATS(out, 0, -12, -72);
  fuseExecutableDestroy(inner);
  fuseExecutableDestroy(outer);
  fuseGraphDestroy(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(aCallOutRunsBetweenKernels),
      cmocka_unit_test(aFailureFreesTheResultsAndTheNextCallWorks),
      cmocka_unit_test(callOutsKeepTheirOrderAndPassHandles),
      cmocka_unit_test(aCallOutCanRunAnotherGraph),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
