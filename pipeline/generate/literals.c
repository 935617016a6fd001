#include "pipeline/generate/literals.h"

#include "dialect/glue.h"
#include "pipeline/linalg/buffers.h"

#include <mlir-c/Dialect/LLVM.h>

/// LLVM makes a constant of each row of an array and emits each element alone, but takes a string whole. Null
/// for what is small, or is not stored as the bytes that kernels read.
static MlirAttribute asBytes(ExprPool *pool, MlirAttribute elements, const ValueType *type) {
  enum { FEW_ELEMENTS = 64 };
  int64_t count = elementTotal(pool, &type->shape)->value;
  if (mlirAttributeIsADenseResourceElements(elements))
    return mlirStringAttrGet(mlirAttributeGetContext(elements), glueResourceBytes(elements));
  if (count <= FEW_ELEMENTS || type->dtype == FUSE_BOOL || !mlirAttributeIsADenseElements(elements) ||
      mlirDenseElementsAttrIsSplat(elements))
    return (MlirAttribute){0};
  return mlirStringAttrGet(mlirAttributeGetContext(elements),
                           mlirStringRefCreate(mlirDenseElementsAttrGetRawData(elements),
                                               (size_t)(count * dtypeBytes(type->dtype))));
}

void defineLiteral(ExprPool *pool, MlirOperation module, MlirOperation literal, MlirAttribute name) {
  Builder b = builderAtEnd(pool->arena, blockOf(module, 0), locationOf(literal));
  MlirAttribute elements = attributeOf(literal, "value");
  ValueType type = valueType(pool, typeOf(resultAt(literal, 0)));
  MlirType array = dtypeStorage(b.context, type.dtype);
  for (int i = type.shape.rank - 1; i >= 0; i--)
    array = mlirLLVMArrayTypeGet(array, (unsigned)type.shape.sizes[i]->value);
  if (!type.shape.rank && mlirAttributeIsADenseElements(elements))
    elements = mlirDenseElementsAttrGetSplatValue(elements);
  MlirAttribute bytes = asBytes(pool, attributeOf(literal, "value"), &type);
  if (bytes.ptr) {
    elements = bytes;
    array = mlirLLVMArrayTypeGet(integerType(&b, 8), (unsigned)mlirStringAttrGetValue(bytes).length);
  }
  Fields fields =
      FIELDS({"sym_name", name}, {"global_type", mlirTypeAttrGet(array)}, {"value", elements},
             {"constant", mlirUnitAttrGet(b.context)}, {"alignment", integerAttribute(&b, BUFFER_ALIGNMENT)},
             {"linkage", mlirLLVMLinkageAttrGet(b.context, MlirLLVMLinkageExternal)});
  buildOp(&b, "llvm.mlir.global", (OpParts){.attributes = fields, .regions = BLOCKS({0})});
}

void defineZeros(Arena *arena, MlirOperation module, MlirAttribute name, int64_t bytes) {
  Builder b = builderAtEnd(arena, blockOf(module, 0), locationOf(module)),
          start = builderInNewBlock(&b, 0, NULL);
  MlirType line = mlirLLVMArrayTypeGet(integerType(&b, 8), BUFFER_ALIGNMENT);
  MlirType array = mlirLLVMArrayTypeGet(line, (unsigned)((bytes + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT));
  buildOp(&start, "llvm.return",
          (OpParts){.operands = VALUES(buildValue(&start, "llvm.mlir.zero", array, (Values){0}))});
  Fields fields = FIELDS({"sym_name", name}, {"global_type", mlirTypeAttrGet(array)},
                         {"alignment", integerAttribute(&b, BUFFER_ALIGNMENT)},
                         {"linkage", mlirLLVMLinkageAttrGet(b.context, MlirLLVMLinkageInternal)});
  buildOp(&b, "llvm.mlir.global", (OpParts){.attributes = fields, .regions = BLOCKS(start.block)});
}
