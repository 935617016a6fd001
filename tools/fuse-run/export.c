#include "export.h"

#include "fail.h"
#include "inputs.h"
#include "program.h"

#include <fuse-mlir/export.h>
#include <stdlib.h>

void exportGraph(FuseGraph *graph, const Options *options) {
  int count = options->weights.count;
  Tensor *weights = allocate((size_t)count, sizeof *weights);
  for (int i = 0; i < count; i++) weights[i] = readTensor(options->weights.items[i]);
  DLTensor *views = viewTensors(weights, count);
  FuseCompileOptions compileOptions = compileOptionsFor(options, options->mode);
  FuseExportOptions exportOptions = {sizeof exportOptions, options->exportPath, views, count};
  require(fuseExport(graph, &compileOptions, &exportOptions), options->file);
  free(views);
  freeTensors(weights, count);
}
