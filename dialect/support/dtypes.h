// The inverse of fuseDTypeToDLPack.
#pragma once

#include <fuse-mlir/executable.h>

/// False if no dtype has this type.
bool dtypeFromDLPack(DLDataType type, FuseDType *dtype);
