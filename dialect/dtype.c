#include "dialect/dtype.h"

#include "dialect/glue.h"

#include <mlir-c/BuiltinTypes.h>

MlirType dtypeStorage(MlirContext context, DType type) {
  switch (type) {
  case FUSE_BOOL: return mlirIntegerTypeGet(context, 1);
  case FUSE_F16: return mlirF16TypeGet(context);
  case FUSE_BF16: return mlirBF16TypeGet(context);
  case FUSE_F32: return mlirF32TypeGet(context);
  case FUSE_F64: return mlirF64TypeGet(context);
  default: return mlirIntegerTypeGet(context, 8 * (unsigned)dtypeBytes(type));
  }
}

MlirType dtypeElement(MlirContext context, DType type) {
  if (type == FUSE_HANDLE) return glueHandleTypeGet(context);
  return type == FUSE_U8 ? mlirIntegerTypeUnsignedGet(context, 8) : dtypeStorage(context, type);
}

bool dtypeOf(MlirType element, DType *type) {
  MlirContext context = mlirTypeGetContext(element);
  *type = FUSE_I64;
  if (mlirTypeIsAIndex(element)) return true;
  for (*type = mlirTypeIsAFloat(element) ? FUSE_F16 : FUSE_BOOL; *type <= FUSE_HANDLE; ++*type)
    if (mlirTypeEqual(element, dtypeElement(context, *type))) return true;
  return false;
}

DType promoteTypes(DType a, DType b) {
  DType low = a < b ? a : b, high = a < b ? b : a;
  if (low == FUSE_U8 && high == FUSE_I8) return FUSE_I16;
  if (low == FUSE_F16 && high == FUSE_BF16) return FUSE_F32;
  return high;
}
