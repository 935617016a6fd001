// Running and describing an executable.
#include "capi/handles.h"

#include <stdlib.h>
#include <string.h>

FuseStatus *readOptions(const void *given, void *options, size_t size) {
  size_t givenSize = given ? *(const size_t *)given : sizeof givenSize;
  if (givenSize < sizeof givenSize)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the options' structSize is not set");
  if (given) memcpy(options, given, givenSize < size ? givenSize : size);
  return NULL;
}

void fuseExecutableDropPacked(const FuseExecutable *executable, const uint64_t *weights) {
  if (executable) dropKept(&executable->program, weights);
}

void fuseExecutableDestroy(FuseExecutable *executable) {
  if (!executable) return;
  fuseExecutableDropPacked(executable, NULL);
  if (executable->jit) fuseStatusDestroy(statusOfError(LLVMOrcDisposeLLJIT(executable->jit)));
  arenaDestroy(executable->arena);
  free(executable);
}

static FuseStatus *checkCall(const char *function, const FuseExecutable *executable, const void *inputs,
                             int inputCount, const void *outputs, int outputCount) {
  if (!executable || (inputCount && !inputs) || (outputCount && !outputs)) return nullArgument(function);
  const RunProgram *program = &executable->program;
  if (inputCount != program->inputCount)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the graph has %d inputs, not %d", program->inputCount,
                        inputCount);
  if (outputCount != program->outputCount)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the graph has %d outputs, not %d", program->outputCount,
                        outputCount);
  return NULL;
}

FuseStatus *fuseRun(const FuseExecutable *executable, const DLTensor *inputs, int inputCount,
                    const DLTensor *outputs, int outputCount, const FuseRunOptions *options) {
  FuseRunOptions chosen = {0};
  FuseStatus *status = checkCall(__func__, executable, inputs, inputCount, outputs, outputCount);
  if (!status) status = readOptions(options, &chosen, sizeof chosen);
  return status ? status : runProgram(&executable->program, inputs, outputs, chosen);
}

FuseStatus *fuseExecutableInferOutputs(const FuseExecutable *executable, const DLTensor *inputs,
                                       int inputCount, FuseLayout *outputs, int outputCount) {
  FuseStatus *status = checkCall(__func__, executable, inputs, inputCount, outputs, outputCount);
  return status ? status : inferOutputs(&executable->program, inputs, outputs);
}

int fuseExecutableGetInputCount(const FuseExecutable *executable) {
  return executable ? executable->program.inputCount : 0;
}
int fuseExecutableGetOutputCount(const FuseExecutable *executable) {
  return executable ? executable->program.outputCount : 0;
}
int fuseExecutableGetStepCount(const FuseExecutable *executable) {
  return executable ? executable->program.stepCount : 0;
}

bool fuseExecutableWritesInput(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) &&
         executable->program.buffers[index].isWritten;
}

const FuseType *fuseExecutableGetInputType(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) ? &executable->types[index] : NULL;
}

const FuseType *fuseExecutableGetOutputType(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetOutputCount(executable)
             ? &executable->types[executable->program.inputCount + index]
             : NULL;
}

const char *fuseExecutableGetInputSymbol(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) ? executable->symbols[index] : NULL;
}

const FuseStep *fuseExecutableGetStep(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetStepCount(executable)
             ? &executable->program.steps[index].description
             : NULL;
}
