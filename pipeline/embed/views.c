// The small pieces that an entry is made of.
#include "dialect/origins.h"
#include "pipeline/embed/entry.h"
#include "pipeline/emit/pointers.h"
#include "pipeline/linalg/index.h"
#include "pipeline/prepare/normalize.h"

MlirValue word(Builder *b, int64_t value) { return buildInteger(b, integerType(b, 64), value); }

MlirValue asPointer(Builder *b, MlirValue address) {
  return buildValue(b, "llvm.inttoptr", pointerType(b), VALUES(address));
}

static MlirValue asWord(Builder *b, MlirValue index) {
  return buildValue(b, "arith.index_cast", integerType(b, 64), VALUES(index));
}

View viewOf(Builder *b, MlirValue memref) {
  MlirType type = typeOf(memref);
  DType dtype;
  int rank = (int)mlirShapedTypeGetRank(type), parts = storageOf(elementOf(type), &dtype);
  View view = {.rank = rank + parts - 1, .bytes = dtypeBytes(dtype)};
  TypeList types = {0};
  PUSH(b->arena, types, mlirMemRefTypeContiguousGet(elementOf(type), 0, NULL, (MlirAttribute){0}));
  for (int i = 0; i <= 2 * rank; i++) PUSH(b->arena, types, indexType(b));
  MlirOperation fields = buildOp(b, "memref.extract_strided_metadata",
                                 (OpParts){.operands = VALUES(memref), .results = ALL(types)});
  MlirValue start = buildValue(b, "memref.extract_aligned_pointer_as_index", indexType(b), VALUES(memref));
  MlirValue offset =
      buildBinary(b, "arith.muli", asWord(b, resultAt(fields, 1)), word(b, (int64_t)parts * view.bytes));
  view.address = buildBinary(b, "arith.addi", asWord(b, start), offset);
  for (int i = 0; i < view.rank; i++) {
    view.sizes[i] = i < rank ? asWord(b, resultAt(fields, 2 + i)) : word(b, parts);
    view.strides[i] = i < rank ? asWord(b, resultAt(fields, 2 + rank + i)) : word(b, 1);
    if (i < rank && parts > 1)
      view.strides[i] = buildBinary(b, "arith.muli", view.strides[i], word(b, parts));
  }
  return view;
}

static MlirValue evaluate(Expr size, void *entry) { return sizeIn(entry, size); }

MlirValue sizeIn(Entry *e, Expr size) {
  MlirValue value = {tableGet(&e->sizes, size)};
  if (value.ptr) return value;
  if (size->kind == EXPR_SYMBOL) e->unbound = size;
  value = size->kind == EXPR_SYMBOL ? word(&e->b, 0)
                                    : buildExpr(&e->b, integerType(&e->b, 64), size, evaluate, e);
  tableSet(&e->sizes, size, value.ptr);
  return value;
}

MlirValue callHelper(Builder *b, const char *name, MlirType result, Values arguments) {
  MlirOperation call =
      buildCall(b, arenaFormat(b->arena, "fuse.%s", name), arguments, (Types){result.ptr != NULL, &result});
  return result.ptr ? resultAt(call, 0) : (MlirValue){0};
}

MlirValue addressOfSymbol(Builder *b, MlirAttribute name) {
  if (mlirAttributeIsAString(name)) name = mlirFlatSymbolRefAttrGet(b->context, mlirStringAttrGetValue(name));
  return buildValueWith(b, "llvm.mlir.addressof", pointerType(b), (Values){0}, FIELDS({"global_name", name}));
}

// Upstream prints the message alone.
void assertAt(Builder *b, MlirValue condition, MlirLocation origin, const char *message) {
  Builder at = *b;
  at.origin = origin;
  const char *text = arenaFormat(b->arena, "%s: %s", originString(b->arena, origin), message);
  buildOp(&at, "cf.assert",
          (OpParts){.operands = VALUES(condition), .attributes = FIELDS({"msg", stringAttribute(b, text)})});
}

void setWord(Entry *e, Builder *b, int position, MlirValue value) {
  Fields fields = FIELDS({"rawConstantIndices", mlirDenseI32ArrayGet(b->context, 1, &position)},
                         {"elem_type", mlirTypeAttrGet(integerType(b, 64))});
  MlirValue slot = buildValueWith(b, "llvm.getelementptr", pointerType(b), VALUES(e->words), fields);
  buildOp(b, "llvm.store", (OpParts){.operands = VALUES(value, slot)});
}
