#include "export.h"

#include "fail.h"
#include "inputs.h"
#include "program.h"

#include <fuse-mlir/export.h>
#include <stdlib.h>

void exportGraph(FuseGraph *graph, const Options *options) {
  int weights = options->weights.count, count = weights + options->states.count;
  Tensor *tensors = allocate((size_t)count, sizeof *tensors);
  for (int i = 0; i < count; i++)
    tensors[i] = readTensor(i < weights ? options->weights.items[i] : options->states.items[i - weights]);
  DLTensor *views = viewTensors(tensors, count);
  FuseExportState *states = allocate((size_t)options->states.count, sizeof *states);
  for (int i = 0; i < options->states.count; i++)
    states[i] = (FuseExportState){options->stateInputs[i], views[weights + i]};
  FuseCompileOptions compileOptions = compileOptionsFor(options, options->mode);
  FuseExportOptions exportOptions = {
      sizeof exportOptions, options->exportPath, views, weights, states, .stateCount = options->states.count};
  require(fuseGraphUseArgumentNames(graph), options->file);
  require(fuseExport(graph, &compileOptions, &exportOptions), options->file);
  free(states);
  free(views);
  freeTensors(tensors, count);
}
