// Compiled random graphs, in shuffled order, give what running them op by op gives, and keep their origins.
// `test_random_graphs START STOP` takes those seeds; a failure prints the graph.
#include "random_graphs/program.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

static int firstSeed = 0, endSeed = 80;

/// Where element `position` of a matrix is in column-major memory; else `position`.
static int placeOf(int rank, const int64_t *sizes, bool isStrided, int position) {
  return isStrided && rank == 2 ? (int)(position % sizes[1] * sizes[0] + position / sizes[1]) : position;
}

static bool isColumnMajor(const DLTensor *tensor) {
  return tensor->ndim == 2 && tensor->strides[0] < tensor->strides[1];
}

static int countOf(const DLTensor *tensor) {
  int count = 1;
  for (int i = 0; i < tensor->ndim; i++) count *= (int)tensor->shape[i];
  return count;
}

static uint32_t *elementOf(const DLTensor *tensor, int position) {
  return (uint32_t *)tensor->data + placeOf(tensor->ndim, tensor->shape, isColumnMajor(tensor), position);
}

typedef struct {
  DLManagedTensor managed;
  int64_t sizes[MAX_DIMS], strides[MAX_DIMS];
  uint32_t elements[MAX_ELEMENTS];
} Storage;

static DLTensor describe(Storage *storage, const Value *value) {
  for (int i = value->shape.rank - 1, stride = 1; i >= 0; stride *= value->shape.sizes[i--]) {
    storage->sizes[i] = value->shape.sizes[i];
    storage->strides[i] = value->isStrided ? (i ? value->shape.sizes[0] : 1) : stride;
  }
  return (DLTensor){storage->elements,
                    {kDLCPU, 0},
                    value->shape.rank,
                    fuseDTypeToDLPack(FUSE_I32),
                    storage->sizes,
                    storage->strides,
                    0};
}

typedef struct {
  const Program *p;
  uint32_t calls;
  int held;
} Host;

static void release(DLManagedTensor *tensor) {
  ((Host *)tensor->manager_ctx)->held--;
  free(tensor);
}

static FuseStatus *callOut(void *user, const char *target, int64_t id, const DLTensor *inputs, int inputCount,
                           DLManagedTensor **outputs, int outputCount) {
  Host *host = user;
  Storage *result = calloc(1, sizeof *result);
  if (!result) return fuseStatusCreate(FUSE_ERROR_MEMORY, target);
  assert_true(inputCount == 1 && outputCount == 1);
  result->managed =
      (DLManagedTensor){describe(result, &host->p->values[host->p->nodes[id].results[0]]), host, release};
  for (int i = 0; i < countOf(inputs); i++)
    result->elements[i] = callOutElement(&host->calls, (int)id, *elementOf(inputs, i));
  host->held++;
  *outputs = &result->managed;
  return NULL;
}

static bool isSupported(void *program, FuseNode node) {
  return strcmp(fuseNodeGetOp(node), "fuse.call_out") != 0 && randomBelow(program, 8);
}

static bool hasElements(const DLTensor *tensor, const uint32_t *expected) {
  for (int i = 0; i < countOf(tensor); i++)
    if (*elementOf(tensor, i) != expected[i]) return false;
  return true;
}

static int findLostOrigin(const Program *p, const FuseExecutable *executable, NodeSet live) {
  for (int i = 0; i < fuseExecutableGetStepCount(executable); i++) {
    const FuseStep *step = fuseExecutableGetStep(executable, i);
    for (const FuseOrigin *origin = step->origins; origin < step->origins + step->originCount; origin++) {
      long number = origin->name[0] == 'n' ? strtol(origin->name + 1, NULL, 10) : -1;
      if (number >= 0) live.words[number / 64] &= ~(UINT64_C(1) << number % 64);
    }
  }
  for (int i = 0; i < p->nodeCount; i++)
    if (live.words[i / 64] >> i % 64 & 1) return i;
  return -1;
}

/// Returns what went wrong, or null.
static const char *compare(Program *p, const FuseExecutable *executable) {
  static char problem[500];
  static Storage storage[MAX_INPUTS + MAX_PASSED];
  static Outcome outcome;
  DLTensor inputs[MAX_INPUTS], outputs[MAX_PASSED];
  outcome = (Outcome){0};
  for (int i = 0; i < p->inputCount; i++) {
    inputs[i] = describe(&storage[i], &p->values[i]);
    for (int j = 0; j < countOf(&inputs[i]); j++)
      outcome.inputs[i][j] = *elementOf(&inputs[i], j) = (uint32_t)randomBelow(p, 2001) - 1000;
  }
  for (int i = 0; i < p->body.yieldedCount; i++)
    outputs[i] = describe(&storage[MAX_INPUTS + i], &p->values[p->body.yielded[i]]);
  interpret(p, &outcome);
  Host host = {p, 0, 0};
  FuseRunOptions options = {.structSize = sizeof options, .callOut = callOut, .user = &host};
  ASSERT_OK(fuseRun(executable, inputs, p->inputCount, outputs, p->body.yieldedCount, &options));
  for (int i = 0; i < p->inputCount; i++)
    if (!hasElements(&inputs[i], outcome.inputs[i])) return "an input ends with other contents";
  for (int i = 0; i < p->body.yieldedCount; i++)
    if (!hasElements(&outputs[i], outcome.outputs[i])) return "an output differs";
  if (host.calls != outcome.calls || host.held) return "call-outs differ, or their results were kept";
  int lost = findLostOrigin(p, executable, outcome.live);
  (void)snprintf(problem, sizeof problem, "the origin n%d is lost", lost);
  return lost < 0 ? NULL : problem;
}

/// A third of the graphs are partitioned first, at random, and a few are compiled in the other modes.
static bool passes(int seed) {
  Program *p = generateProgram((uint64_t)seed);
  char *text = NULL;
  size_t length = 0;
  FILE *file = open_memstream(&text, &length);
  assert_non_null(file);
  printProgram(p, file);
  assert_int_equal(fclose(file), 0);
  FuseGraph *graph = NULL, *partitioned = NULL;
  FuseExecutable *executable = NULL;
  FuseCompileOptions options = {.structSize = sizeof options,
                                .mode = seed % 40 == 7   ? FUSE_MODE_REFERENCE
                                        : seed % 40 == 8 ? FUSE_MODE_UNFUSED
                                                         : FUSE_MODE_FUSED};
  FuseStatus *status = fuseGraphParse(text, length, "random", NULL, &graph);
  if (!status && seed % 3 == 0) status = fuseGraphPartition(graph, isSupported, p, &partitioned);
  if (!status) status = fuseCompile(partitioned ? partitioned : graph, &options, &executable);
  const char *problem = status ? fuseStatusGetMessage(status) : NULL;
  for (int run = 0; !problem && run < 3; run++) problem = compare(p, executable);
  if (problem) printf("// seed %d: %s\n%s", seed, problem, text);
  fuseStatusDestroy(status);
  fuseExecutableDestroy(executable);
  fuseGraphDestroy(partitioned);
  fuseGraphDestroy(graph);
  free(text);
  freeProgram(p);
  return !problem;
}

TEST(randomGraphsRunAsTheyDoOpByOp) {
  int failures = 0;
  for (int seed = firstSeed; seed < endSeed; seed++) failures += !passes(seed);
  assert_int_equal(failures, 0);
}

int main(int count, char **arguments) {
  if (count == 3) {
    firstSeed = (int)strtol(arguments[1], NULL, 10);
    endSeed = (int)strtol(arguments[2], NULL, 10);
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(randomGraphsRunAsTheyDoOpByOp)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
