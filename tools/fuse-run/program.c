#include "program.h"

#include "fail.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void writeToStream(void *stream, const char *text, size_t length) { fwrite(text, 1, length, stream); }

static bool showTuning(void *user, const FuseTuningProgress *p) {
  (void)user;
  if (!p->done) fprintf(stderr, "tuning %d kernel%s\n", p->total, plural(p->total));
  else
    fprintf(stderr, "tuned %d of %d, %.2fx among %d candidates (%d refused): %s: %s\n", p->done, p->total,
            p->speedup, p->tried, p->refused, p->origin, p->schedules);
  return false;
}

/// Another mode has other kernels, so it takes no schedules.
FuseCompileOptions compileOptionsFor(const Options *options, FuseMode mode) {
  return (FuseCompileOptions){.structSize = sizeof(FuseCompileOptions),
                              .mode = mode,
                              .cpu = options->cpu,
                              .schedules = mode == options->mode ? options->schedules : NULL,
                              .schedulesName = options->schedulesPath,
                              .tuning = options->tuning,
                              .tuningThreads = options->threads,
                              .tuningSeconds = options->tuningSeconds,
                              .showTuning = showTuning};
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
  program.resultCount = program.outputCount;
  for (int i = 0; i < program.inputCount; i++)
    program.resultCount += fuseExecutableWritesInput(program.executable, i);
  return program;
}

const char *resultName(const Program *program, int result) {
  static char name[32];
  int input = -1;
  for (int i = program->outputCount; i <= result;)
    i += fuseExecutableWritesInput(program->executable, ++input);
  (void)snprintf(name, sizeof name, "%s %d", input < 0 ? "output" : "input", input < 0 ? result : input);
  return name;
}

void bindProgram(Program *program, const FuseGraph *graph, Tensor *inputs) {
  const char *file = program->options->file;
  FuseLayout *layouts = allocate((size_t)program->outputCount, sizeof *layouts);
  program->inputViews = viewTensors(inputs, program->inputCount);
  require(fuseExecutableInferOutputs(program->executable, program->inputViews, program->inputCount, layouts,
                                     program->outputCount),
          file);
  program->results = allocate((size_t)program->resultCount, sizeof *program->results);
  for (int i = 0; i < program->outputCount; i++) {
    Tensor *output = &program->results[i];
    *output = createTensor(layouts[i], file);
    output->meaning = meaningOf(fuseGraphGetOutputElement(graph, i));
    // Another pattern for each mode, so that --check finds elements that were never written.
    memset(output->memory, 0x55 + 0x11 * (int)program->mode, (size_t)output->layout.bytes);
  }
  for (int i = 0, next = program->outputCount; i < program->inputCount; i++) {
    if (!fuseExecutableWritesInput(program->executable, i)) continue;
    Tensor *copy = &program->results[next++];
    *copy = createTensor(inputs[i].layout, file);
    copy->meaning = inputs[i].meaning;
    copyElements(copy, &inputs[i]);
    program->inputViews[i].data = copy->data;
  }
  program->outputViews = viewTensors(program->results, program->outputCount);
  free(layouts);
}

void runProgram(const Program *program) {
  FuseRunOptions options = {.structSize = sizeof options, .threads = program->options->threads};
  require(fuseRun(program->executable, program->inputViews, program->inputCount, program->outputViews,
                  program->outputCount, &options),
          program->options->file);
}

void freeProgram(Program *program) {
  if (program->results) freeTensors(program->results, program->resultCount);
  free(program->inputViews);
  free(program->outputViews);
  fuseExecutableDestroy(program->executable);
}
