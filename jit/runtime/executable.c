// Running and describing an executable.
#include "jit/runtime/executable.h"

#include <stdlib.h>
#include <string.h>

FuseStatus *readOptions(const void *given, void *options, size_t size) {
  size_t givenSize = given ? *(const size_t *)given : sizeof givenSize;
  if (givenSize < sizeof givenSize)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the options' structSize is not set");
  if (given) memcpy(options, given, givenSize < size ? givenSize : size);
  return NULL;
}

FuseExecutable *createExecutable(void) {
  FuseExecutable *executable = calloc(1, sizeof *executable);
  if (executable && (executable->arena = arenaCreate())) return executable;
  free(executable);
  return NULL;
}

static FuseSizes publicSizes(const FuseExecutable *executable, const RunSize *sizes, int count) {
  FuseSize *items = NEW(executable->arena, FuseSize, count);
  for (int i = 0; i < count; i++)
    items[i] = sizes[i].slot < 0 ? FUSE_SIZE(sizes[i].value)
                                 : FUSE_SYMBOL(executable->program.sizeNames[sizes[i].slot]);
  return (FuseSizes){items, count};
}

void describeTensors(FuseExecutable *executable) {
  const RunProgram *program = &executable->program;
  PassedTensor *tensor = executable->tensors =
      NEW(executable->arena, PassedTensor, program->inputCount + program->outputCount);
  for (int i = 0; i < program->inputCount + program->outputCount; i++) {
    const RunBuffer *buffer = &program->buffers[i];
    if (i < program->inputCount && isWeight(program, i)) continue;
    executable->inputCount += i < program->inputCount;
    tensor->type =
        (FuseType){buffer->dtype, publicSizes(executable, buffer->sizes, buffer->rank),
                   publicSizes(executable, buffer->strides, buffer->hasStrides ? buffer->rank : 0)};
    if (buffer->kind == BUFFER_SIZE)
      tensor->symbol = publicSizes(executable, &buffer->value, 1).items->expression;
    tensor++->isWritten = buffer->isWritten;
  }
}

bool fuseExecutableIsFromCache(const FuseExecutable *executable) {
  return executable && executable->isFromCache;
}

void fuseExecutableDropPacked(const FuseExecutable *executable, const uint64_t *weights) {
  if (executable) dropCachedWeights(&executable->program, weights);
}

void fuseExecutableDestroy(FuseExecutable *executable) {
  if (!executable) return;
  fuseExecutableDropPacked(executable, NULL);
  dropSpares(&executable->program);
  if (executable->code) executable->freeCode(executable->code);
  free(executable->weights.bytes);
  arenaDestroy(executable->arena);
  free(executable);
}

static FuseStatus *checkCall(const char *function, const FuseExecutable *executable, const void *inputs,
                             int inputCount, const void *outputs, int outputCount) {
  if (!executable || (inputCount && !inputs) || (outputCount && !outputs)) return nullArgument(function);
  const RunProgram *program = &executable->program;
  if (inputCount != executable->inputCount)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the graph has %d inputs, not %d", executable->inputCount,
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
  return executable ? executable->inputCount : 0;
}
int fuseExecutableGetOutputCount(const FuseExecutable *executable) {
  return executable ? executable->program.outputCount : 0;
}
int fuseExecutableGetStepCount(const FuseExecutable *executable) {
  return executable ? executable->program.stepCount : 0;
}

bool fuseExecutableWritesInput(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) &&
         executable->tensors[index].isWritten;
}

const FuseType *fuseExecutableGetInputType(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) ? &executable->tensors[index].type
                                                                       : NULL;
}

const FuseType *fuseExecutableGetOutputType(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetOutputCount(executable)
             ? &executable->tensors[executable->inputCount + index].type
             : NULL;
}

const char *fuseExecutableGetInputSymbol(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) ? executable->tensors[index].symbol
                                                                       : NULL;
}

const FuseStep *fuseExecutableGetStep(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetStepCount(executable)
             ? &executable->program.steps[index].description
             : NULL;
}
