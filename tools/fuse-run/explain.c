#include "explain.h"

#include "fail.h"
#include "timing.h"

#include <stdio.h>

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
  (void)program;
  setSizes(explanation, options->sizes.first, options->file);
  require(fuseExplanationWrite(&explanation, 1, options->format, writeToStream, stdout), options->file);
  fuseExplanationDestroy(explanation);
}
