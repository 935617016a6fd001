// Reads bytecode within our limit on nesting, which shows only once MLIR has read it.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BYTECODE_MAGIC "ML\xEFR"

bool isBytecode(MlirStringRef contents);

/// Returns a module that is not verified yet, or null. Then there is a `*problem`, or MLIR has reported one.
MlirOperation readBytecode(MlirContext context, MlirStringRef contents, const char *name,
                           const char **problem);

#ifdef __cplusplus
}
#endif
