// Weights that a compiler keeps in globals.
#include "pipeline/prepare/normalize.h"

static bool isOnlyRead(MlirValue buffer) {
  for (MlirOpOperand use = mlirValueGetFirstUse(buffer); use.ptr; use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int position = (int)mlirOpOperandGetOperandNumber(use);
    bool isInput = opInDialect(user, "linalg") && position < linalgInputCount(user);
    if (!isInput && !opIs(user, "memref.load") && !opIs(user, "memref.dim") &&
        !(opIs(user, "memref.copy") && !position) && !(isMemrefView(user) && isOnlyRead(resultAt(user, 0))))
      return false;
  }
  return true;
}

/// Whether no op of the module can change it. Only such a module is compiled, so no other can either.
static bool isNeverWritten(Arena *arena, MlirOperation global, MlirAttribute symbol) {
  if (attributeOf(global, "constant").ptr) return true;
  OpList ops = opsWithin(arena, mlirOperationGetParentOperation(global));
  EACH(op, ops) {
    if (opIs(*op, "memref.get_global")
            ? attributeOf(*op, "name").ptr == symbol.ptr && !isOnlyRead(resultAt(*op, 0))
            : !resultCount(*op) && attributeOf(*op, "global").ptr == symbol.ptr)
      return false;
  }
  return true;
}

void inlineGlobals(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  MlirSymbolTable symbols = mlirSymbolTableCreate(mlirOperationGetParentOperation(function));
  EACH(op, ops) {
    bool isBuffer = opIs(*op, "memref.get_global");
    if (!isBuffer && !opIs(*op, "ml_program.global_load_const") && !opIs(*op, "ml_program.global_load"))
      continue;
    MlirAttribute symbol = attributeOf(*op, isBuffer ? "name" : "global");
    MlirOperation global = mlirSymbolTableLookup(symbols, mlirSymbolRefAttrGetRootReference(symbol));
    MlirAttribute value =
        global.ptr ? attributeOf(global, isBuffer ? "initial_value" : "value") : (MlirAttribute){0};
    if (!value.ptr ||
        !(mlirAttributeIsAElements(value) || mlirAttributeIsAInteger(value) ||
          mlirAttributeIsAFloat(value)) ||
        !isNeverWritten(arena, global, symbol))
      continue;
    Builder b = builderBefore(arena, *op);
    MlirType type = typeOf(resultAt(*op, 0));
    MlirValue contents = buildConstant(&b, mlirAttributeGetType(value), value);
    if (!mlirTypeEqual(type, typeOf(contents)))
      contents = buildValue(&b, isBuffer ? "bufferization.to_buffer" : "tensor.cast", type, VALUES(contents));
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), contents);
    mlirOperationDestroy(*op);
  }
  mlirSymbolTableDestroy(symbols);
}
