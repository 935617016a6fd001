// What every context that runs our passes must know.
#pragma once

#include <mlir-c/IR.h>

/// Ours and all of upstream's dialects. The first call also registers the passes.
MlirDialectRegistry sharedRegistry(void);
