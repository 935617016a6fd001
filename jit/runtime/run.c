// One call of a compiled graph, in memory that the calling thread keeps.
#include "jit/runtime/openmp.h"
#include "jit/runtime/quota.h"
#include "jit/runtime/state.h"
#include "jit/runtime/weights.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

const alignas(CACHE_LINE) char RUNTIME_ZEROS[ZEROS_BYTES] = {0};

static void destroyContext(void *data) {
  RunContext *context = data;
  if (!context) return;
  free(context->inputs.bytes);
  free(context->tables.bytes);
  free(context->ranges.bytes);
  free(context->chain.bytes);
  free(context->arena.own.bytes);
  free(context->scratch.own.bytes);
  free(context->shadows.own.bytes);
  free(context);
}

static pthread_key_t idleContext;
static int environmentThreads;

static void initialize(void) {
  pthread_key_create(&idleContext, destroyContext);
  const char *threads = getenv("FUSE_NUM_THREADS");
  long count = threads ? strtol(threads, NULL, 10) : 0;
  environmentThreads = count > 0 && count <= MAX_THREADS ? (int)count : 0;
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

RunContext *takeContext(void) {
  pthread_once(&once, initialize);
  RunContext *context = pthread_getspecific(idleContext);
  pthread_setspecific(idleContext, NULL);
  return context ? context : calloc(1, sizeof *context);
}

int threadCount(int asked) {
  pthread_once(&once, initialize);
  if (asked <= 0) asked = environmentThreads ? environmentThreads : omp_get_max_threads();
  if (!environmentThreads) asked = withinQuota(asked);
  return asked < MAX_THREADS ? asked : MAX_THREADS;
}

void returnContext(RunContext *context) {
  destroyContext(pthread_getspecific(idleContext));
  if (pthread_setspecific(idleContext, context)) destroyContext(context);
}

/// Puts an export's state among the caller's inputs, and leaves gaps for its weights.
static bool addOwnInputs(const Frame *frame, const State *state, const DLTensor **inputs) {
  const RunProgram *program = frame->program;
  Pool *pool = &frame->context->inputs;
  if (!poolReserve(pool, ((size_t)program->inputCount + 1) * sizeof(DLTensor)) || !pool->bytes) return false;
  DLTensor *all = (DLTensor *)pool->bytes;
  for (int i = 0, given = 0, kept = 0; i < program->inputCount; i++) {
    if (isPassed(&program->buffers[i])) all[i] = (*inputs)[given++];
    else if (state && program->buffers[i].isState) all[i] = state->tensors[kept++].tensor;
    else all[i] = (DLTensor){0};
  }
  *inputs = all;
  return true;
}

static FuseStatus *beginCall(Frame *frame, const State *state, const DLTensor **inputs, bool willBeCopied) {
  const RunProgram *program = frame->program;
  size_t words =
      (size_t)program->sizeCount + 2 * (size_t)program->bufferCount + (size_t)program->widestStep + 1;
  frame->context = takeContext();
  if (!frame->context || !poolReserve(&frame->context->tables, words * sizeof(void *)) ||
      !frame->context->tables.bytes || (program->weights && !addOwnInputs(frame, state, inputs)))
    return statusOutOfMemory();
  frame->sizes = (int64_t *)frame->context->tables.bytes;
  frame->addresses = (void **)(frame->sizes + program->sizeCount);
  frame->owned = (DLManagedTensor **)(frame->addresses + program->bufferCount);
  frame->arguments = (void **)(frame->owned + program->bufferCount);
  return (willBeCopied ? bindCopiedInputs : bindInputs)(program, *inputs, frame->sizes);
}

FuseStatus *inferInputs(const RunProgram *program, const DLTensor *inputs, FuseLayout *layouts) {
  Frame frame = {.program = program};
  FuseStatus *status = beginCall(&frame, NULL, &inputs, true);
  for (int i = 0; !status && i < program->inputCount; i++)
    if (isPassed(&program->buffers[i])) *layouts++ = layoutOf(&program->buffers[i], frame.sizes);
  returnContext(frame.context);
  return status;
}

FuseStatus *inferOutputs(const RunProgram *program, const DLTensor *inputs, FuseLayout *outputs) {
  Frame frame = {.program = program};
  FuseStatus *status = beginCall(&frame, NULL, &inputs, false);
  for (int i = 0; !status && i < program->outputCount; i++)
    outputs[i] = layoutOf(&program->buffers[program->inputCount + i], frame.sizes);
  returnContext(frame.context);
  return status;
}

static FuseStatus *bindOutputs(Frame *frame, const DLTensor *inputs, const DLTensor *outputs) {
  const RunProgram *program = frame->program;
  for (int i = 0; i < program->inputCount; i++) frame->addresses[i] = dataOf(&inputs[i]);
  for (int i = 0; i < program->outputCount; i++) {
    FuseStatus *status = checkTensor(program, frame->sizes, &program->buffers[program->inputCount + i],
                                     &outputs[i], "output", i);
    if (status) return status;
    frame->addresses[program->inputCount + i] = dataOf(&outputs[i]);
  }
  return separateTensors(frame);
}

void endCall(RunContext *context, const RunProgram *program) {
  spaceRelease(&context->arena, program);
  spaceRelease(&context->scratch, program);
  spaceRelease(&context->shadows, program);
  countCall(context);
}

static FuseStatus *checkState(const State *state) {
  if (!state || !state->isSpoiled) return NULL;
  return statusFormat(FUSE_ERROR_STATE,
                      "an earlier run failed and may have changed only part of the state; reset the state");
}

/// Nothing has been written before this.
static void runSteps(Frame *frame, State *state, const DLTensor *inputs) {
  const RunProgram *program = frame->program;
  uint64_t stamp = 0;
  if ((frame->status = checkWeights(program->weights, &stamp)) || (frame->status = checkState(state))) return;
  memset((void *)frame->owned, 0, (size_t)program->bufferCount * sizeof *frame->owned);
  if (state) state->isSpoiled = true;
  program->run(frame);
  for (int i = 0; frame->status && i < program->bufferCount; i++) fuseRuntimeRelease(frame, i);
  if (!frame->status) frame->status = checkWeightsStayed(program->weights, stamp);
  if (!frame->status) storeShadows(frame, inputs);
  if (state) state->isSpoiled = frame->status != NULL;
}

FuseStatus *runProgram(const RunProgram *program, State *state, const DLTensor *inputs,
                       const DLTensor *outputs, FuseRunOptions options) {
  Frame frame = {.zeros = RUNTIME_ZEROS, .program = program, .options = options, .status = beginTurn(state)};
  if (frame.status) return frame.status;
  if (!options.observeShare || options.threads < 1) frame.options.threads = threadCount(options.threads);
  frame.status = beginCall(&frame, state, &inputs, false);
  if (!frame.status) frame.status = bindOutputs(&frame, inputs, outputs);
  if (!frame.status) frame.status = takeCachedWeights(&frame);
  size_t arenaBytes = frame.status ? 0 : (size_t)sizeIn(frame.sizes, program->arenaBytes);
  if (!frame.status && !spaceReserve(&frame.context->arena, arenaBytes, program))
    frame.status =
        statusFormat(FUSE_ERROR_MEMORY, "cannot allocate %zu bytes for intermediate tensors", arenaBytes);
  if (!frame.status) runSteps(&frame, state, inputs);
  returnCachedWeights(&frame);
  if (frame.context) endCall(frame.context, program);
  returnContext(frame.context);
  endTurn(state);
  return frame.status;
}
