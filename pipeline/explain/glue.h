// What explanations need and the C APIs of MLIR and LLVM lack. Glue.cpp defines it.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A remark with a note at each of `places`.
void glueEmitRemark(MlirLocation location, const char *message, int count, const MlirLocation *places,
                    const char *const *notes);

/// Writes `text` with U+FFFD for whatever is not UTF-8.
void glueWriteUTF8(MlirStringRef text, MlirStringCallback write, void *data);

#ifdef __cplusplus
}
#endif
