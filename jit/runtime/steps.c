// Runs kernels on threads, and hands call-outs to the host.
#include "jit/runtime/openmp.h"
#include "jit/runtime/runtime.h"

#include <limits.h>
#include <stdlib.h>

/// Less work than this, in the units of the vectorizer's costs, takes a few microseconds: about as long as
/// waking threads does.
enum { PARALLEL_WORK = 240000 };
/// The host is asked whether to cancel after this much, which takes some milliseconds. Any step, test or turn
/// of a reference kernel's loop counts as some.
enum { POLL_WORK = 1 << 27, STEP_WORK = 1 << 13 };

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

/// Only for the thread that called fuseRun.
static void countWork(Frame *frame, int64_t work) {
  frame->unpolledWork += work < POLL_WORK ? work : POLL_WORK;
  if (frame->unpolledWork < POLL_WORK) return;
  frame->unpolledWork = 0;
  if (frame->status || !frame->options.shouldCancel || !frame->options.shouldCancel(frame->options.user))
    return;
  frame->status = statusFormat(FUSE_ERROR_CANCELLED, "the run was cancelled");
  atomic_store_explicit(&frame->isCancelled, true, memory_order_relaxed);
}

/// One thread's part of a phase. It is a fixed range, so that the thread finds its data in its own cache.
static void runShare(Frame *frame, const RunPhase *phase, int64_t member, int64_t team) {
  int64_t tasks = sizeIn(frame->sizes, phase->tasks), work = sizeIn(frame->sizes, phase->work);
  // The calling thread's range is never the shorter, so it is there to poll while the others work.
  int64_t first = (tasks * member + team - 1) / team, end = (tasks * (member + 1) + team - 1) / team;
  int64_t slice = frame->options.shouldCancel && work > POLL_WORK ? tasks / (work / POLL_WORK) + 1 : tasks;
  uintptr_t scratch =
      (uintptr_t)frame->context->scratch.bytes + (size_t)(member * sizeIn(frame->sizes, phase->scratchBytes));
  for (; first < end && !atomic_load_explicit(&frame->isCancelled, memory_order_relaxed); first += slice) {
    phase->function(frame->arguments, (char *)scratch, first, end - first < slice ? end : first + slice);
    if (!member) countWork(frame, work);
  }
}

void runPhase(Frame *frame, const RunPhase *phase) {
  int64_t tasks = sizeIn(frame->sizes, phase->tasks), work = sizeIn(frame->sizes, phase->work);
  size_t scratchBytes = (size_t)sizeIn(frame->sizes, phase->scratchBytes);
  if (tasks <= 0) return;
  // A team of another size would make OpenMP start or end threads, so it is all of them or one.
  int threads = work < PARALLEL_WORK || tasks < 2 ? 1 : frame->options.threads;
  if (!spaceReserve(&frame->context->scratch, scratchBytes * (size_t)threads, frame->program)) {
    frame->status = statusOutOfMemory();
  } else if (threads == 1) {
    runShare(frame, phase, 0, 1);
  } else {
#pragma omp parallel num_threads(threads)
    runShare(frame, phase, omp_get_thread_num(), omp_get_num_threads());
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
  Space *space = &frame->context->scratch;
  size_t count = (size_t)step->operands.count;
  FuseStatus *cause;
  if (!frame->options.callOut)
    cause = fuseStatusCreate(FUSE_ERROR_CALL_OUT, "the run has no callback for call-outs");
  else if (!spaceReserve(space, 1 + count * (sizeof(DLTensor) + sizeof(FuseLayout)), frame->program))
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
  countWork(frame, STEP_WORK);
  if (frame->status && frame->escape) longjmp(*frame->escape, 1);
  for (int64_t number = first; number < end && !frame->status; number++) {
    const RunStep *step = &frame->program->steps[number];
    if (step->description.runsOnce && frame->isPrepared) continue;
    if (frame->options.observe) frame->options.observe(frame->options.observer, (int)number, false);
    (step->description.kind == FUSE_STEP_CALL_OUT ? runCallOut : runKernel)(frame, step);
    if (frame->options.observe) frame->options.observe(frame->options.observer, (int)number, true);
  }
}

int64_t fuseRuntimeTest(Frame *frame, int64_t buffer) {
  countWork(frame, STEP_WORK);
  return !frame->status && *(const char *)addressOf(frame, (int)buffer) & 1;
}
