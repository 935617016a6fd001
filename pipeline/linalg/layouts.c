#include "pipeline/linalg/layouts.h"

void writeLayouts(MlirOperation op, TypeList types) {
  MlirType layouts = mlirFunctionTypeGet(mlirOperationGetContext(op), 0, NULL, types.count, types.items);
  setAttribute(op, LAYOUTS_ATTRIBUTE, mlirTypeAttrGet(layouts));
}

bool setLayouts(Analysis *a, MlirOperation op, ValueList values) {
  MlirContext context = mlirOperationGetContext(op);
  TypeList types = {0};
  EACH(value, values) {
    const Shape *shape = shapeOf(a, *value);
    DType dtype;
    if (!shape || !dtypeOf(elementOf(typeOf(*value)), &dtype)) return false;
    ValueType type = denseType(dtype, *shape);
    PUSH(a->pool->arena, types, writeType(context, &type));
  }
  writeLayouts(op, types);
  return true;
}

/// Whether the op can stand between kernels: it makes tensors of known sizes, or scalars without effects.
static bool isSeparable(Analysis *a, MlirOperation op) {
  int tensors = 0;
  for (int i = 0; i < resultCount(op); i++)
    tensors += isTensor(resultAt(op, i)) && shapeOf(a, resultAt(op, i));
  if (tensors) return tensors == resultCount(op);
  if (resultCount(op) && mlirTypeIsAShaped(typeOf(resultAt(op, 0)))) return false;
  return opInDialect(op, "arith") || opInDialect(op, "math") || opIs(op, "affine.apply") ||
         opIs(op, "tensor.dim") || opIs(op, "tensor.extract") || opIs(op, "cf.assert") ||
         opIs(op, "fuse.call_out") || layoutsOf(op).ptr;
}

MlirOperation findInseparable(Analysis *a, MlirBlock block) {
  MlirOperation end = mlirBlockGetTerminator(block);
  EACH_OP(op, block)
    if (op.ptr != end.ptr && !isSeparable(a, op)) return op;
  return (MlirOperation){0};
}
