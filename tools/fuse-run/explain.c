#include "explain.h"

#include "fail.h"
#include "timing.h"

#include <stdio.h>

/// A profile is the mean of the calls that fit in this time, within these bounds on their number.
static const double PROFILE_SECONDS = 0.5;
enum { MIN_CALLS = 3, MAX_CALLS = 1000 };

static void profile(FuseExplanation *explanation, const Program *program) {
  FuseRunOptions options = {.structSize = sizeof options, .threads = program->options->threads};
  require(fuseExplanationModelCores(explanation, program->options->modelledCores), program->options->file);
  double end = secondsNow() + PROFILE_SECONDS;
  for (int calls = 0; calls < MIN_CALLS || (calls < MAX_CALLS && secondsNow() < end); calls++)
    require(fuseExplanationRun(explanation, program->executable, program->inputViews, program->inputCount,
                               program->outputViews, program->outputCount, &options),
            program->options->file);
}

/// The list has the last option first, and that one wins.
static void setSizes(FuseExplanation *explanation, const Symbol *symbol, const char *file) {
  if (!symbol) return;
  setSizes(explanation, symbol->next, file);
  require(fuseExplanationSetSize(explanation, symbol->name, symbol->value), file);
}

void printExplanation(FuseGraph *graph, const Options *options, const Program *program) {
  FuseCompileOptions compileOptions = compileOptionsFor(options, options->mode);
  FuseExplanation *explanation;
  require(fuseExplain(graph, &compileOptions, &explanation), options->file);
  if (options->profiles) profile(explanation, program);
  else setSizes(explanation, options->sizes.first, options->file);
  require(fuseExplanationWrite(&explanation, 1, options->format, writeToStream, stdout), options->file);
  fuseExplanationDestroy(explanation);
}
