// Running and describing an executable.
#include "jit/runtime/executable.h"

#include "jit/runtime/state.h"
#include "jit/runtime/weights.h"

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
  if (!executable || !(executable->arena = arenaCreate())) {
    free(executable);
    return NULL;
  }
  executable->shared = executable;
  executable->holders = 1;
  return executable;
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
    bool isInput = i < program->inputCount;
    if (isInput && !isPassed(buffer)) continue;
    tensor->name = buffer->name ? buffer->name
                   : isInput    ? arenaFormat(executable->arena, "input%d", executable->inputCount)
                                : arenaFormat(executable->arena, "output%d", i - program->inputCount);
    executable->inputCount += isInput;
    tensor->type =
        (FuseType){buffer->dtype, publicSizes(executable, buffer->sizes, buffer->rank),
                   publicSizes(executable, buffer->strides, buffer->hasStrides ? buffer->rank : 0)};
    if (buffer->kind == BUFFER_SIZE)
      tensor->symbol = publicSizes(executable, &buffer->value, 1).items->expression;
    tensor++->isWritten = buffer->isWritten;
  }
  EACH(input, program->frozen) executable->tensors[*input].isFrozen = true;
}

bool fuseExecutableIsFromCache(const FuseExecutable *executable) {
  return executable && executable->shared->isFromCache;
}

void fuseExecutableDropPacked(const FuseExecutable *executable, const uint64_t *weights) {
  if (executable) dropCachedWeights(&executable->shared->program, weights);
}

void fuseExecutableDestroy(FuseExecutable *executable) {
  if (!executable) return;
  FuseExecutable *shared = executable->shared;
  destroyState(executable->state);
  if (executable != shared) free(executable);
  if (--shared->holders) return;
  fuseExecutableDropPacked(shared, NULL);
  dropSpares(&shared->program);
  if (shared->code) shared->freeCode(shared->code);
  if (shared->program.weights) closeWeights(shared->program.weights);
  arenaDestroy(shared->arena);
  free(shared);
}

static FuseStatus *checkCount(const char *function, const void *tensors, int count, int wanted,
                              const char *role) {
  if (count && !tensors) return nullArgument(function);
  return count == wanted
             ? NULL
             : statusFormat(FUSE_ERROR_ARGUMENT, "the graph has %d %s, not %d", wanted, role, count);
}

static FuseStatus *checkCall(const char *function, const FuseExecutable *executable, const void *inputs,
                             int inputCount, const void *outputs, int outputCount) {
  if (!executable) return nullArgument(function);
  FuseStatus *status = checkCount(function, inputs, inputCount, executable->shared->inputCount, "inputs");
  return status
             ? status
             : checkCount(function, outputs, outputCount, executable->shared->program.outputCount, "outputs");
}

FuseStatus *fuseRun(const FuseExecutable *executable, const DLTensor *inputs, int inputCount,
                    const DLTensor *outputs, int outputCount, const FuseRunOptions *options) {
  FuseRunOptions chosen = {0};
  FuseStatus *status = checkCall(__func__, executable, inputs, inputCount, outputs, outputCount);
  if (!status) status = readOptions(options, &chosen, sizeof chosen);
  return status ? status
                : runProgram(&executable->shared->program, executable->state, inputs, outputs, chosen);
}

FuseStatus *fuseExecutableInferInputs(const FuseExecutable *executable, const DLTensor *inputs,
                                      int inputCount, FuseLayout *layouts) {
  if (!executable || (inputCount && !layouts)) return nullArgument(__func__);
  FuseStatus *status = checkCount(__func__, inputs, inputCount, executable->shared->inputCount, "inputs");
  return status ? status : inferInputs(&executable->shared->program, inputs, layouts);
}

FuseStatus *fuseExecutableInferOutputs(const FuseExecutable *executable, const DLTensor *inputs,
                                       int inputCount, FuseLayout *outputs, int outputCount) {
  FuseStatus *status = checkCall(__func__, executable, inputs, inputCount, outputs, outputCount);
  return status ? status : inferOutputs(&executable->shared->program, inputs, outputs);
}

int fuseExecutableGetInputCount(const FuseExecutable *executable) {
  return executable ? executable->shared->inputCount : 0;
}
int fuseExecutableGetOutputCount(const FuseExecutable *executable) {
  return executable ? executable->shared->program.outputCount : 0;
}
int fuseExecutableGetStepCount(const FuseExecutable *executable) {
  return executable ? executable->shared->program.stepCount : 0;
}

static const PassedTensor *inputAt(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetInputCount(executable) ? &executable->shared->tensors[index]
                                                                       : NULL;
}

static const PassedTensor *outputAt(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetOutputCount(executable)
             ? &executable->shared->tensors[executable->shared->inputCount + index]
             : NULL;
}

bool fuseExecutableWritesInput(const FuseExecutable *executable, int index) {
  const PassedTensor *input = inputAt(executable, index);
  return input && input->isWritten;
}

bool fuseExecutableIsInputFrozen(const FuseExecutable *executable, int index) {
  const PassedTensor *input = inputAt(executable, index);
  return input && input->isFrozen;
}

const FuseType *fuseExecutableGetInputType(const FuseExecutable *executable, int index) {
  const PassedTensor *input = inputAt(executable, index);
  return input ? &input->type : NULL;
}

const FuseType *fuseExecutableGetOutputType(const FuseExecutable *executable, int index) {
  const PassedTensor *output = outputAt(executable, index);
  return output ? &output->type : NULL;
}

const char *fuseExecutableGetInputName(const FuseExecutable *executable, int index) {
  const PassedTensor *input = inputAt(executable, index);
  return input ? input->name : NULL;
}

const char *fuseExecutableGetOutputName(const FuseExecutable *executable, int index) {
  const PassedTensor *output = outputAt(executable, index);
  return output ? output->name : NULL;
}

const char *fuseExecutableGetInputSymbol(const FuseExecutable *executable, int index) {
  const PassedTensor *input = inputAt(executable, index);
  return input ? input->symbol : NULL;
}

const FuseStep *fuseExecutableGetStep(const FuseExecutable *executable, int index) {
  return index >= 0 && index < fuseExecutableGetStepCount(executable)
             ? &executable->shared->program.steps[index].description
             : NULL;
}
