// A graph compiled in one mode, with the tensors that it runs on.
#pragma once

#include "options.h"
#include "tensor.h"

typedef struct {
  const Options *options;
  FuseMode mode;
  FuseExecutable *executable;
  double compileSeconds;
  int inputCount, outputCount;
  int resultCount; ///< The outputs, and then the inputs that the graph writes.
  Tensor *results;
  DLTensor *inputViews, *outputViews;
} Program;

/// A FuseWriteFunction for a FILE.
void writeToStream(void *stream, const char *text, size_t length);

FuseCompileOptions compileOptionsFor(const Options *options, FuseMode mode);
/// Prints the stages that the options ask for, if `mode` is theirs.
Program compileProgram(FuseGraph *graph, const Options *options, FuseMode mode);

/// Such as `output 0` or `input 2`. The text lasts until the next call.
const char *resultName(const Program *program, int result);

/// Allocates the outputs, and copies the inputs that are written. `inputs` must last as long as the program.
void bindProgram(Program *program, const FuseGraph *graph, Tensor *inputs);
void runProgram(const Program *program);

/// Takes a zeroed program too.
void freeProgram(Program *program);
