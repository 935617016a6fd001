// Takes the steps of a call: runs kernels, and hands call-outs to the host.
#include "jit/runtime/runtime.h"

#include <limits.h>
#include <stdlib.h>

/// Any step, test or turn of a reference kernel's loop counts as this much work.
enum { STEP_WORK = 1 << 13 };

static void *addressOf(const Frame *frame, int number) {
  const RunBuffer *buffer = &frame->program->buffers[number];
  switch (buffer->kind) {
  case BUFFER_ARENA:
    return (void *)((uintptr_t)frame->context->arena.bytes + (uintptr_t)sizeIn(frame->sizes, buffer->value));
  case BUFFER_CACHED: return frame->kept[number];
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

void countWork(Frame *frame, int64_t work) {
  frame->unpolledWork += work < POLL_WORK ? work : POLL_WORK;
  if (frame->unpolledWork < POLL_WORK) return;
  frame->unpolledWork = 0;
  if (frame->status || !frame->options.shouldCancel || !frame->options.shouldCancel(frame->options.user))
    return;
  frame->status = statusFormat(FUSE_ERROR_CANCELLED, "the run was cancelled");
  atomic_store_explicit(&frame->isCancelled, true, memory_order_relaxed);
}

static void runKernel(Frame *frame, const RunStep *step) {
  const FuseRunOptions *options = &frame->options;
  frame->arguments[0] = frame;
  for (int i = 0; i < step->operands.count; i++)
    frame->arguments[1 + i] = addressOf(frame, step->operands.items[i]);
  if (step->link && !options->observeShare && (!options->observe || options->observeChain)) {
    addToChain(frame, step->link, step->phases, step->operands.count, (int)(step - frame->program->steps));
    return;
  }
  atomic_store_explicit(&frame->failedCheck, INT_MAX, memory_order_relaxed);
  for (int i = 0; i < step->phaseCount && !frame->status; i++) {
    if (step->description.kind == FUSE_STEP_REFERENCE_KERNEL)
      runReferenceKernel(frame, step->phases[i].function);
    else runPhase(frame, &step->phases[i], 0);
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

static bool isSkipped(const Frame *frame, const RunStep *step) {
  return step->description.runsOnce && frame->isPrepared;
}

static void takeStep(Frame *frame, int64_t number) {
  const RunStep *step = &frame->program->steps[number];
  if (isSkipped(frame, step)) return;
  if (frame->options.observe) frame->options.observe(frame->options.observer, (int)number, false);
  (step->description.kind == FUSE_STEP_CALL_OUT ? runCallOut : runKernel)(frame, step);
  if (step->description.runsOnce && frame->cachedWeights) shareResults(frame, step);
  if (frame->options.observe) frame->options.observe(frame->options.observer, (int)number, true);
}

/// The steps that are left of a range.
typedef struct {
  Frame *frame;
  int64_t next, end;
} Steps;

static bool isShared(const Frame *frame, const RunStep *step) {
  bool shares = false;
  if (step->description.kind != FUSE_STEP_KERNEL || isSkipped(frame, step)) return false;
  for (int i = 0; i < step->phaseCount; i++) shares |= isParallel(frame, &step->phases[i]);
  return shares;
}

/// The first kernel from `first` that threads share. There is none after a call-out, which needs them itself.
static int64_t nextParallel(const Steps *steps, int64_t first) {
  for (; first < steps->end; first++) {
    const RunStep *step = &steps->frame->program->steps[first];
    if (isShared(steps->frame, step)) return first;
    if (step->description.kind != FUSE_STEP_KERNEL && !isSkipped(steps->frame, step)) break;
  }
  return -1;
}

/// The large operands that this call has not written, and so are in no cache.
static Upcoming weightsOf(const Frame *frame, const RunStep *step) {
  enum { LEAST_BYTES = 1 << 12 };
  Upcoming upcoming = {0};
  for (int i = 0;
       i < step->operands.count && upcoming.count < (int)(sizeof upcoming.streams / sizeof *upcoming.streams);
       i++) {
    int number = step->operands.items[i];
    const RunBuffer *buffer = &frame->program->buffers[number];
    if (buffer->kind != BUFFER_CACHED && buffer->kind != BUFFER_GLOBAL &&
        (number >= frame->program->inputCount || buffer->kind != BUFFER_GIVEN || buffer->isWritten))
      continue;
    Extent extent = byteExtentOf(buffer, frame->sizes);
    if (extent.high < LEAST_BYTES) continue;
    upcoming.streams[upcoming.count].start = addressOf(frame, number);
    upcoming.streams[upcoming.count++].bytes = (size_t)extent.high;
  }
  return upcoming;
}

/// Takes steps up to the last that threads share, unless the team has to change.
static void leadCrew(Crew *crew, void *data) {
  Steps *steps = data;
  Frame *frame = steps->frame;
  frame->crew = crew;
  for (int64_t shared = steps->next;
       shared >= 0 && !frame->status && currentTeam(frame) == frame->crewSize;) {
    int64_t following = nextParallel(steps, shared + 1);
    frame->upcoming = following < 0 ? (Upcoming){0} : weightsOf(frame, &frame->program->steps[following]);
    while (steps->next <= shared && !frame->status) takeStep(frame, steps->next++);
    shared = following;
  }
  frame->crew = NULL;
}

void fuseRuntimeSteps(Frame *frame, int64_t first, int64_t end) {
  countWork(frame, STEP_WORK);
  if (frame->status && frame->escape) longjmp(*frame->escape, 1);
  bool mayShare = frame->options.threads > 1 && !frame->options.observeShare;
  for (Steps steps = {frame, first, end}; steps.next < end && !frame->status;) {
    bool startsRun = mayShare && isShared(frame, &frame->program->steps[steps.next]) &&
                     nextParallel(&steps, steps.next + 1) >= 0;
    if (startsRun && (frame->crewSize = currentTeam(frame)) > 1) withCrew(frame->crewSize, leadCrew, &steps);
    else takeStep(frame, steps.next++);
  }
}

int64_t fuseRuntimeTest(Frame *frame, int64_t buffer) {
  countWork(frame, STEP_WORK);
  return !frame->status && *(const char *)addressOf(frame, (int)buffer) & 1;
}
