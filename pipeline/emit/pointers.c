#include "pipeline/emit/pointers.h"

#include <mlir-c/Dialect/LLVM.h>

Externals externalsOf(Arena *arena, MlirOperation module) {
  Externals externals = {module, {.arena = arena}};
  EACH_OP(op, blockOf(module, 0))
    if ((opIs(op, "func.func") || opIs(op, "llvm.func")) && !blockOf(op, 0).ptr)
      tableSet(&externals.declared, attributeOf(op, "sym_name").ptr, op.ptr);
  return externals;
}

MlirValue callExternal(Builder *b, Externals *externals, const char *name, MlirType result,
                       Values arguments) {
  MlirAttribute symbol = stringAttribute(b, name);
  Types results = {result.ptr != NULL, &result};
  if (!tableGet(&externals->declared, symbol.ptr)) {
    TypeList inputs = {0};
    for (int i = 0; i < arguments.count; i++) PUSH(b->arena, inputs, typeOf(arguments.items[i]));
    MlirType type = mlirFunctionTypeGet(b->context, inputs.count, inputs.items, results.count, results.items);
    Builder top = builderAtEnd(b->arena, blockOf(externals->module, 0), b->origin);
    Fields fields = FIELDS({"sym_name", symbol}, {"function_type", mlirTypeAttrGet(type)},
                           {"sym_visibility", stringAttribute(b, "private")});
    tableSet(&externals->declared, symbol.ptr,
             buildOp(&top, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS({0})}).ptr);
  }
  Field callee = {"callee", mlirFlatSymbolRefAttrGet(b->context, stringRef(name))};
  // A reference kernel is lowered early, and with it the declarations that it needs.
  MlirOperation call =
      opIs((MlirOperation){(void *)tableGet(&externals->declared, symbol.ptr)}, "func.func")
          ? buildCall(b, name, arguments, results)
          : buildOp(b, "llvm.call",
                    (OpParts){arguments,
                              results,
                              FIELDS(callee, segmentsField(b, 2, (int32_t[]){arguments.count, 0}),
                                     {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)}),
                              {0}});
  return result.ptr ? resultAt(call, 0) : (MlirValue){0};
}

MlirOperation defineFunction(Builder *body, MlirOperation module, const char *name) {
  buildOp(body, "func.return", (OpParts){0});
  TypeList inputs = {0};
  for (int i = 0; i < argumentCount(body->block); i++)
    PUSH(body->arena, inputs, typeOf(argumentAt(body->block, i)));
  Builder top = builderAtEnd(body->arena, blockOf(module, 0), body->origin);
  MlirType type = mlirFunctionTypeGet(top.context, inputs.count, inputs.items, 0, NULL);
  Fields fields = FIELDS({"sym_name", stringAttribute(&top, name)}, {"function_type", mlirTypeAttrGet(type)});
  return buildOp(&top, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(body->block)});
}

MlirType pointerType(const Builder *b) { return mlirLLVMPointerTypeGet(b->context, 0); }

MlirValue elementPointer(Builder *b, MlirValue base, MlirType element, MlirValue index) {
  const int32_t dynamic = INT32_MIN;
  Fields fields = FIELDS({"rawConstantIndices", mlirDenseI32ArrayGet(b->context, 1, &dynamic)},
                         {"elem_type", mlirTypeAttrGet(element)});
  return buildValueWith(b, "llvm.getelementptr", shapedLike(typeOf(index), pointerType(b)),
                        VALUES(base, index), fields);
}

MlirValue loadFrom(Builder *b, MlirValue pointer, MlirType type) {
  return buildValueWith(b, "llvm.load", type, VALUES(pointer),
                        FIELDS({"alignment", integerAttribute(b, typeBytes(type))}));
}

void storeTo(Builder *b, MlirValue pointer, MlirValue value) {
  Field alignment = {"alignment", integerAttribute(b, typeBytes(typeOf(value)))};
  buildOp(b, "llvm.store", (OpParts){.operands = VALUES(value, pointer), .attributes = FIELDS(alignment)});
}

MlirValue loadWord(Builder *b, MlirValue words, int index, MlirType type) {
  MlirType word = integerType(b, 64);
  return loadFrom(b, elementPointer(b, words, word, buildInteger(b, word, index)), type);
}
