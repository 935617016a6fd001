// Element types, and PyTorch's rules for mixing them.
#pragma once

#include <fuse-mlir/executable.h>

#include <mlir-c/IR.h>

typedef FuseDType DType;

static inline bool isFloat(DType type) { return type >= FUSE_F16 && type <= FUSE_F64; }
static inline bool isNarrowFloat(DType type) { return type == FUSE_F16 || type == FUSE_BF16; }
static inline bool isUnsigned(DType type) { return type == FUSE_BOOL || type == FUSE_U8; }
/// Rises from bool to integers to floats.
static inline int dtypeCategory(DType type) { return isFloat(type) ? 2 : type != FUSE_BOOL; }
/// What arithmetic on `type` is done in.
static inline DType computeType(DType type) { return isNarrowFloat(type) ? FUSE_F32 : type; }

static inline const char *dtypeName(DType type) { return fuseDTypeGetName(type); }
static inline int dtypeBytes(DType type) { return fuseDTypeToDLPack(type).bits / 8; }

/// The element of a `!fuse.tensor`: `ui8` for u8.
MlirType dtypeElement(MlirContext context, DType type);
/// The element of a builtin tensor. Arithmetic is signless, so u8 is `i8`; a handle is `i64`.
MlirType dtypeStorage(MlirContext context, DType type);
/// Reads either form, and `index` as i64. Returns false for other types.
bool dtypeOf(MlirType element, DType *type);

/// The narrowest dtype that holds both.
DType promoteTypes(DType a, DType b);
