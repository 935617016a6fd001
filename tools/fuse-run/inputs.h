// The inputs of a run, from files or random, with the strides that the graph's types have.
#pragma once

#include "options.h"
#include "tensor.h"

/// One for each input of `executable`. Adds the symbols that it finds values for to `options->sizes`.
Tensor *makeInputs(const FuseGraph *graph, const FuseExecutable *executable, Options *options);

/// The contents of a `.npy` file.
Tensor readTensor(const char *path);
