// The name and the DLPack type of each dtype. The runtime uses this too, so it needs no MLIR.
#include "dialect/support/dtypes.h"

/// Debian's DLPack header predates this type code.
enum { DLPACK_BOOL = 6 };

static const struct {
  DLDataType type;
  const char *name;
} DTYPES[] = {
    [FUSE_BOOL] = {{DLPACK_BOOL, 8, 1}, "bool"},
    [FUSE_U8] = {{kDLUInt, 8, 1}, "u8"},
    [FUSE_I8] = {{kDLInt, 8, 1}, "i8"},
    [FUSE_I16] = {{kDLInt, 16, 1}, "i16"},
    [FUSE_I32] = {{kDLInt, 32, 1}, "i32"},
    [FUSE_I64] = {{kDLInt, 64, 1}, "i64"},
    [FUSE_F16] = {{kDLFloat, 16, 1}, "f16"},
    [FUSE_BF16] = {{kDLBfloat, 16, 1}, "bf16"},
    [FUSE_F32] = {{kDLFloat, 32, 1}, "f32"},
    [FUSE_F64] = {{kDLFloat, 64, 1}, "f64"},
    [FUSE_HANDLE] = {{kDLOpaqueHandle, 64, 1}, "handle"},
};

DLDataType fuseDTypeToDLPack(FuseDType dtype) {
  return (unsigned)dtype <= FUSE_HANDLE ? DTYPES[dtype].type : (DLDataType){0};
}
const char *fuseDTypeGetName(FuseDType dtype) {
  return (unsigned)dtype <= FUSE_HANDLE ? DTYPES[dtype].name : "unknown";
}

bool dtypeFromDLPack(DLDataType type, FuseDType *dtype) {
  for (*dtype = FUSE_BOOL; *dtype <= FUSE_HANDLE; ++*dtype)
    if (type.code == DTYPES[*dtype].type.code && type.bits == DTYPES[*dtype].type.bits)
      return type.lanes == 1;
  return false;
}
