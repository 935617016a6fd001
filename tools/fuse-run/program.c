#include "program.h"

#include "fail.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void writeToStream(void *stream, const char *text, size_t length) { fwrite(text, 1, length, stream); }

FuseCompileOptions compileOptionsFor(const Options *options, FuseMode mode) {
  return (FuseCompileOptions){.structSize = sizeof(FuseCompileOptions), .mode = mode, .cpu = options->cpu};
}

Program compileProgram(FuseGraph *graph, const Options *options, FuseMode mode) {
  FuseCompileOptions compileOptions = compileOptionsFor(options, mode);
  if (options->stages && mode == options->mode) {
    compileOptions.write = writeToStream;
    compileOptions.user = stdout;
    compileOptions.stages = options->stages;
    compileOptions.writeOrigins = options->printsOrigins;
  }
  Program program = {.options = options, .mode = mode};
  double start = secondsNow();
  require(fuseCompile(graph, &compileOptions, &program.executable), options->file);
  program.compileSeconds = secondsNow() - start;
  program.inputCount = fuseExecutableGetInputCount(program.executable);
  program.outputCount = fuseExecutableGetOutputCount(program.executable);
  return program;
}

void bindProgram(Program *program, Tensor *inputs) {
  const char *file = program->options->file;
  FuseLayout *layouts = allocate((size_t)program->outputCount, sizeof *layouts);
  program->inputViews = viewTensors(inputs, program->inputCount);
  require(fuseExecutableInferOutputs(program->executable, program->inputViews, program->inputCount, layouts,
                                     program->outputCount),
          file);
  program->outputs = allocate((size_t)program->outputCount, sizeof *program->outputs);
  for (int i = 0; i < program->outputCount; i++) {
    Tensor *output = &program->outputs[i];
    *output = createTensor(layouts[i], file);
    // Another pattern for each mode, so that --check finds elements that were never written.
    memset(output->memory, 0x55 + 0x11 * (int)program->mode, (size_t)output->layout.bytes);
  }
  program->outputViews = viewTensors(program->outputs, program->outputCount);
  free(layouts);
}

void runProgram(const Program *program) {
  FuseRunOptions options = {.structSize = sizeof options, .threads = program->options->threads};
  require(fuseRun(program->executable, program->inputViews, program->inputCount, program->outputViews,
                  program->outputCount, &options),
          program->options->file);
}

void freeProgram(Program *program) {
  if (program->outputs) freeTensors(program->outputs, program->outputCount);
  free(program->inputViews);
  free(program->outputViews);
  fuseExecutableDestroy(program->executable);
}
