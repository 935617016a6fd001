// Instances of an executable, and their state.
#include "jit/runtime/executable.h"
#include "jit/runtime/state.h"

#include <fuse-mlir/export.h>
#include <stdlib.h>

FuseStatus *fuseExecutableCreateInstance(const FuseExecutable *executable, FuseExecutable **result) {
  if (result) *result = NULL;
  if (!executable || !result) return nullArgument(__func__);
  FuseExecutable *instance = calloc(1, sizeof *instance);
  if (!instance) return statusOutOfMemory();
  instance->shared = executable->shared;
  instance->shared->holders++;
  FuseStatus *status = createState(&instance->shared->program, &instance->state);
  if (status) fuseExecutableDestroy(instance);
  else *result = instance;
  return status;
}

FuseStatus *fuseExecutableResetState(const FuseExecutable *executable) {
  return executable ? resetState(&executable->shared->program, executable->state) : nullArgument(__func__);
}

int fuseExecutableGetStateCount(const FuseExecutable *executable) {
  return executable && executable->state ? executable->state->count : 0;
}

static const StateTensor *stateAt(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetStateCount(executable) ? &executable->state->tensors[index]
                                                                       : NULL;
}

const char *fuseExecutableGetStateName(const FuseExecutable *executable, int index) {
  const StateTensor *kept = stateAt(executable, index);
  return !kept ? NULL : kept->buffer->name ? kept->buffer->name : kept->number;
}

const DLTensor *fuseExecutableGetState(const FuseExecutable *executable, int index) {
  const StateTensor *kept = stateAt(executable, index);
  return kept ? &kept->tensor : NULL;
}
