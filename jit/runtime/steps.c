// Runs kernels on threads, and hands call-outs to the host.
#include "jit/runtime/openmp.h"
#include "jit/runtime/runtime.h"

#include <limits.h>
#include <stdlib.h>

/// Less work than this, in the units of the vectorizer's costs, takes a few microseconds: about as long as
/// waking threads does.
enum { PARALLEL_WORK = 240000 };

static void *addressOf(const Frame *frame, int number) {
  const RunBuffer *buffer = &frame->program->buffers[number];
  switch (buffer->kind) {
  case BUFFER_ARENA:
    return (void *)((uintptr_t)frame->context->arena.bytes + (uintptr_t)sizeIn(frame->sizes, buffer->value));
  case BUFFER_KEPT: return (void *)((uintptr_t)frame->kept + (uintptr_t)buffer->value.value);
  case BUFFER_GLOBAL: return buffer->global;
  case BUFFER_SIZE: return (void *)(intptr_t)sizeIn(frame->sizes, buffer->value);
  case BUFFER_GIVEN: break;
  }
  return frame->addresses[number];
}

void fuseRuntimeFail(Frame *frame, int64_t check) {
  int least = atomic_load(&frame->failedCheck);
  while (check < least && !atomic_compare_exchange_weak(&frame->failedCheck, &least, (int)check)) {
  }
}

/// Each thread takes one fixed range, so that it finds its part of the data in its own cache.
static void runPhase(Frame *frame, const RunPhase *phase) {
  int64_t tasks = sizeIn(frame->sizes, phase->tasks), work = sizeIn(frame->sizes, phase->work);
  size_t scratchBytes = (size_t)sizeIn(frame->sizes, phase->scratchBytes);
  if (tasks <= 0) return;
  // A team of another size would make OpenMP start or end threads, so it is all of them or one.
  int threads = work < PARALLEL_WORK || tasks < 2 ? 1 : frame->options.threads;
  if (!poolReserve(&frame->context->scratch, scratchBytes * (size_t)threads)) {
    frame->status = statusOutOfMemory();
    return;
  }
  void **arguments = frame->arguments;
  uintptr_t scratch = (uintptr_t)frame->context->scratch.bytes;
  if (threads == 1) {
    phase->function(arguments, (char *)scratch, 0, tasks);
    return;
  }
#pragma omp parallel num_threads(threads)
  {
    int64_t team = omp_get_num_threads(), member = omp_get_thread_num();
    int64_t first = tasks * member / team, end = tasks * (member + 1) / team;
    if (first < end)
      phase->function(arguments, (char *)(scratch + (size_t)member * scratchBytes), first, end);
  }
}

static void runKernel(Frame *frame, const RunStep *step) {
  frame->arguments[0] = frame;
  for (int i = 0; i < step->operands.count; i++)
    frame->arguments[1 + i] = addressOf(frame, step->operands.items[i]);
  atomic_store_explicit(&frame->failedCheck, INT_MAX, memory_order_relaxed);
  for (int i = 0; i < step->phaseCount && !frame->status; i++) {
    if (step->description.kind == FUSE_STEP_REFERENCE_KERNEL)
      runReferenceKernel(frame, step->phases[i].function);
    else runPhase(frame, &step->phases[i]);
    int failed = atomic_load(&frame->failedCheck);
    if (failed != INT_MAX && !frame->status)
      frame->status = fuseStatusCreate(step->checks[failed].code, step->checks[failed].message);
  }
}

void fuseRuntimeRelease(Frame *frame, int64_t buffer) {
  DLManagedTensor *owned = frame->owned[buffer];
  frame->owned[buffer] = NULL;
  if (owned && owned->deleter) owned->deleter(owned);
}

static FuseStatus *adoptResult(Frame *frame, const RunStep *step, int position) {
  int number = step->results.items[position];
  const DLManagedTensor *result = frame->owned[number];
  if (!result) return statusFormat(FUSE_ERROR_CALL_OUT, "result %d is missing", position);
  frame->addresses[number] = dataOf(&result->dl_tensor);
  return checkTensor(frame->program, frame->sizes, &frame->program->buffers[number], &result->dl_tensor,
                     "result", position);
}

static FuseStatus *callHost(Frame *frame, const RunStep *step, DLTensor *inputs, FuseLayout *layouts) {
  DLManagedTensor **outputs = (DLManagedTensor **)frame->arguments;
  for (int i = 0; i < step->operands.count; i++) {
    layouts[i] = layoutOf(&frame->program->buffers[step->operands.items[i]], frame->sizes);
    inputs[i] = tensorWithLayout(addressOf(frame, step->operands.items[i]), &layouts[i]);
  }
  for (int i = 0; i < step->results.count; i++) outputs[i] = NULL;
  FuseStatus *status = frame->options.callOut(frame->options.user, step->description.name, step->id, inputs,
                                              step->operands.count, outputs, step->results.count);
  for (int i = 0; i < step->results.count; i++) frame->owned[step->results.items[i]] = outputs[i];
  for (int i = 0; !status && i < step->results.count; i++) status = adoptResult(frame, step, i);
  return status;
}

static void runCallOut(Frame *frame, const RunStep *step) {
  // No kernel is running, so the scratch space is free.
  Pool *space = &frame->context->scratch;
  size_t count = (size_t)step->operands.count;
  FuseStatus *cause;
  if (!frame->options.callOut)
    cause = fuseStatusCreate(FUSE_ERROR_CALL_OUT, "the run has no callback for call-outs");
  else if (!poolReserve(space, 1 + count * (sizeof(DLTensor) + sizeof(FuseLayout))))
    cause = statusOutOfMemory();
  else
    cause = callHost(frame, step, (DLTensor *)space->bytes,
                     (FuseLayout *)(space->bytes + count * sizeof(DLTensor)));
  if (!cause) return;
  frame->status = statusFormat(FUSE_ERROR_CALL_OUT, "%s: call-out to %s: %s", step->place,
                               step->description.name, fuseStatusGetMessage(cause));
  fuseStatusDestroy(cause);
}

void fuseRuntimeSteps(Frame *frame, int64_t first, int64_t end) {
  for (int64_t number = first; number < end && !frame->status; number++) {
    const RunStep *step = &frame->program->steps[number];
    if (step->description.runsOnce && frame->isPrepared) continue;
    if (frame->options.observe) frame->options.observe(frame->options.observer, (int)number, false);
    (step->description.kind == FUSE_STEP_CALL_OUT ? runCallOut : runKernel)(frame, step);
    if (frame->options.observe) frame->options.observe(frame->options.observer, (int)number, true);
  }
}

int64_t fuseRuntimeTest(const Frame *frame, int64_t buffer) {
  return !frame->status && *(const char *)addressOf(frame, (int)buffer) & 1;
}
