// Turns a module in the LLVM dialect into an object that the runtime alone can load. runtime/format.h has its
// format.
#pragma once

#include "jit/jit.h"

typedef struct {
  Arena *arena;
  RunProgram program; ///< Each of its addresses is a position in `symbols`, plus one.
  LIST(const char *) symbols;
  const char *name; ///< Of the FuseExported.
  Target target;
  Text weights;     ///< The whole file.
  int64_t *offsets; ///< In it, of each frozen input's first element.
} Export;

/// In export.c. Refuses call-outs.
FuseStatus *readExport(Export *e, MlirAttribute interface);
/// In export.c. The caller owns the object.
FuseStatus *generateExport(Export *e, MlirOperation module, Listings listings, Objects *objects);

/// In export_weights.c. Makes the file of weights.
FuseStatus *packWeights(Export *e, const DLTensor *weights, int count);
