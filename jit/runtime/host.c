// What the entries that fuse-codegen makes call. They hold in code what a RunProgram holds in tables.
#include "jit/runtime/runtime.h"

#include <limits.h>
#include <string.h>

/// Stands for all of them as the user of spare memory.
static const RunProgram EMBEDDED;

Frame *fuseRuntimeEnter(int64_t bytes, char **arena) {
  RunContext *context = takeContext();
  if (!context || !poolReserve(&context->tables, sizeof(Frame)) ||
      !spaceReserve(&context->arena, (size_t)bytes, &EMBEDDED)) {
    returnContext(context);
    return NULL;
  }
  Frame *frame = (Frame *)context->tables.bytes;
  *frame = (Frame){.zeros = RUNTIME_ZEROS,
                   .program = &EMBEDDED,
                   .context = context,
                   .options = {.threads = threadCount(0)},
                   .failedCheck = INT_MAX};
  *arena = context->arena.bytes;
  return frame;
}

static int64_t outcome(Frame *frame) { return frame->status ? -1 : atomic_load(&frame->failedCheck); }
static bool goesOn(Frame *frame) { return outcome(frame) == INT_MAX; }

int64_t fuseRuntimePhase(Frame *frame, KernelFunction function, void **arguments, int64_t tasks, int64_t work,
                         int64_t scratchBytes, int64_t slices, int64_t isReference) {
  frame->arguments = arguments;
  if (goesOn(frame)) {
    if (isReference) runReferenceKernel(frame, function);
    else runPhase(frame, &(RunPhase){function, {tasks, -1}, {work, -1}, {scratchBytes, -1}, slices}, 0);
  }
  return outcome(frame);
}

int64_t fuseRuntimeLink(Frame *frame, KernelFunction function, void **arguments, int64_t tasks, int64_t work,
                        int64_t scratchBytes, int64_t slices, int64_t operands) {
  ChainLink link;
  memcpy(&link, (const void *)(arguments + 1 + operands), sizeof link);
  frame->arguments = arguments;
  if (goesOn(frame))
    addToChain(frame, &link, &(RunPhase){function, {tasks, -1}, {work, -1}, {scratchBytes, -1}, slices},
               (int)operands, -1);
  return outcome(frame);
}

void fuseRuntimeLeave(Frame *frame) {
  fuseStatusDestroy(frame->status);
  endCall(frame->context, &EMBEDDED);
  returnContext(frame->context);
}
