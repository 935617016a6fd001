// fuse-run compiles a `.mlir` file and runs it. It uses only the public C API.
#include "check.h"
#include "explain.h"
#include "export.h"
#include "fail.h"
#include "inputs.h"
#include "outputs.h"
#include "report.h"
#include "timing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// `programs` has the one in the options' own mode; this adds those that checking and timing need.
static void execute(FuseGraph *graph, Options *options, Program programs[MODE_COUNT]) {
  Program *program = &programs[options->mode], *reference = &programs[FUSE_MODE_REFERENCE];
  if (options->outputs.count && options->outputs.count != program->outputCount &&
      options->outputs.count != program->resultCount)
    fail("%s: the graph has %d output%s, but --output names %d", options->file, program->outputCount,
         plural(program->outputCount), options->outputs.count);
  Tensor *inputs = makeInputs(graph, program->executable, options);
  for (FuseMode mode = FUSE_MODE_FUSED; mode <= FUSE_MODE_REFERENCE; mode++) {
    bool isNeeded = options->isTimed[mode] || (options->checks && mode == FUSE_MODE_REFERENCE);
    if (isNeeded && mode != options->mode) programs[mode] = compileProgram(graph, options, mode);
    if (!programs[mode].executable) continue;
    bindProgram(&programs[mode], graph, inputs);
    runProgram(&programs[mode]);
  }
  if (options->profiles) printExplanation(graph, options, program);
  for (int i = 0; options->summarizes && i < program->resultCount; i++)
    printSummary(resultName(program, i), &program->results[i]);
  if (options->checks && !checkOutputs(program, reference))
    fail("%s: the outputs differ from the reference", options->file);
  if (options->times) printTimes(programs, options->isTimed);
  if (options->outputs.count) writeOutputs(options->outputs, program->results);
  freeTensors(inputs, program->inputCount);
}

int main(int argumentCount, char **arguments) {
  Options options = parseOptions(argumentCount, arguments);
  FuseGraph *graph;
  require(fuseGraphParseFile(options.file, options.function, &graph), options.file);
  Program programs[MODE_COUNT] = {0};
  bool runs =
      options.summarizes || options.checks || options.times || options.outputs.count || options.profiles;
  if (options.explains && !options.profiles) printExplanation(graph, &options, NULL);
  if (runs || options.listsKernels || options.stages)
    programs[options.mode] = compileProgram(graph, &options, options.mode);
  if (programs[options.mode].executable && options.mode != FUSE_MODE_REFERENCE)
    warnOfScalarKernels(programs[options.mode].executable);
  if (options.listsKernels) printKernels(programs[options.mode].executable);
  if (runs) execute(graph, &options, programs);
  if (options.exportPath) exportGraph(graph, &options);
  if (fflush(stdout) || ferror(stdout)) fail("cannot write the standard output: %s", strerror(errno));
  for (int mode = 0; mode < MODE_COUNT; mode++) freeProgram(&programs[mode]);
  fuseGraphDestroy(graph);
  freeOptions(&options);
  return EXIT_SUCCESS;
}
