#include "pipeline/prepare/signature.h"

#include "pipeline/prepare/control_flow.h"
#include "pipeline/prepare/normalize.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

static void setSignature(MlirOperation function, TypeList inputs, TypeList outputs) {
  MlirType signature = mlirFunctionTypeGet(mlirOperationGetContext(function), inputs.count, inputs.items,
                                           outputs.count, outputs.items);
  setAttribute(function, SIGNATURE_ATTRIBUTE, mlirTypeAttrGet(signature));
}

static bool readElementType(MlirType type, DType *dtype) {
  bool isTensorType = mlirTypeIsARankedTensor(type) && mlirShapedTypeGetRank(type) <= MAX_RANK &&
                      !mlirRankedTensorTypeGetEncoding(type).ptr;
  return dtypeOf(isTensorType ? elementOf(type) : type, dtype) && *dtype != FUSE_HANDLE;
}

static bool rejectType(Arena *arena, MlirOperation function, const char *role, int position, MlirType type) {
  return errorAt(arena, locationOf(function),
                 "%s %d has type %s; it must be a scalar, or a tensor or a strided memref of rank 8 at most, "
                 "of a supported dtype",
                 role, position, typeString(arena, type));
}

static bool isTiling(Arena *arena, MlirOperation loop) {
  MlirValue counter = argumentAt(blockOf(loop, 0), 0);
  return mlirTypeIsAIndex(typeOf(counter)) && leadsToSize(arena, counter);
}

bool leadsToSize(Arena *arena, MlirValue start) {
  Table seen = {.arena = arena};
  ValueList pending = {0};
  PUSH(arena, pending, start);
  while (pending.count) {
    MlirValue value = pending.items[--pending.count];
    for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use)) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      bool computes = opInDialect(user, "arith") || opInDialect(user, "affine") ||
                      opInDialect(user, "index") || opIs(user, "tensor.from_elements");
      bool takesData = opIs(user, "tensor.extract") || opIs(user, "tensor.insert") ||
                       opIs(user, "tensor.yield") ||
                       (opIs(user, "tensor.splat") && !mlirOpOperandGetOperandNumber(use)) ||
                       (isTensor(value) && !opIs(user, "tensor.reshape"));
      bool shapes = opInDialect(user, "tensor") || opIs(user, "linalg.pack") || opIs(user, "linalg.unpack") ||
                    isMemrefView(user) || opIs(user, "memref.alloc") || opIs(user, "memref.alloca") ||
                    opIs(user, "bufferization.alloc_tensor");
      // The bounds of a loop may be those of the tensors that it tiles.
      bool bounds = (opIs(user, "scf.for") || opIs(user, "scf.forall")) && !computes && isTiling(arena, user);
      if (bounds || (shapes && !computes && !takesData)) return true;
      if (!computes || tableGet(&seen, user.ptr)) continue;
      tableSet(&seen, user.ptr, user.ptr);
      for (int i = 0; i < resultCount(user); i++) PUSH(arena, pending, resultAt(user, i));
    }
  }
  return false;
}

/// False if the buffer's layout has no strides. They count in `parts` of an element.
static bool readStrides(ExprPool *pool, MlirType buffer, int parts, int *symbols, ValueType *described) {
  MlirAttribute layout = mlirMemRefTypeGetLayout(buffer);
  int64_t given[MAX_RANK], offset;
  Expr strides[MAX_RANK];
  if (mlirAttributeIsAAffineMap(layout) && mlirAffineMapIsIdentity(mlirAffineMapAttrGetValue(layout)))
    return true;
  if (mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(buffer, given, &offset))) return false;
  for (int dim = 0; dim < described->shape.rank; dim++)
    strides[dim] = dim == mlirShapedTypeGetRank(buffer) ? exprConstant(pool, 1)
                   : mlirShapedTypeIsDynamicStrideOrOffset(given[dim])
                       ? exprNamed(pool, arenaFormat(pool->arena, "s%d", (*symbols)++))
                       : exprScale(exprConstant(pool, given[dim]), parts);
  setStrides(described, strides);
  return true;
}

bool describeArgument(ExprPool *pool, MlirType type, int *symbols, ValueType *described) {
  bool isShaped = mlirTypeIsAMemRef(type) ||
                  (mlirTypeIsARankedTensor(type) && !mlirRankedTensorTypeGetEncoding(type).ptr);
  DType dtype;
  int parts = storageOf(isShaped ? elementOf(type) : type, &dtype);
  Shape shape = {isShaped ? (int)mlirShapedTypeGetRank(type) : 0, {0}};
  if (!parts || shape.rank + parts - 1 > MAX_RANK) return false;
  for (int dim = 0; dim < shape.rank; dim++)
    shape.sizes[dim] = mlirShapedTypeIsStaticDim(type, dim)
                           ? exprConstant(pool, mlirShapedTypeGetDimSize(type, dim))
                           : exprNamed(pool, arenaFormat(pool->arena, "s%d", (*symbols)++));
  if (parts > 1) shape.sizes[shape.rank++] = exprConstant(pool, parts);
  *described = denseType(dtype, shape);
  described->isScalar = !isShaped && parts == 1;
  return !mlirTypeIsAMemRef(type) || readStrides(pool, type, parts, symbols, described);
}

bool nameArguments(Arena *arena, MlirOperation function) {
  ExprPool *pool = exprPoolCreate(arena);
  MlirBlock body = blockOf(function, 0);
  TypeList inputs = {0};
  LIST(Field) hints = {0};
  Builder b = builderAtEnd(arena, body, locationOf(function));
  int symbols = 0;
  for (int i = 0; i < argumentCount(body); i++) {
    MlirType type = typeOf(argumentAt(body, i));
    ValueType described;
    if (!describeArgument(pool, type, &symbols, &described))
      return rejectType(arena, function, "argument", i, type);
    if (mlirTypeIsAIndex(type) && leadsToSize(arena, argumentAt(body, i)))
      described.value = exprNamed(pool, arenaFormat(arena, "s%d", symbols));
    symbols += mlirTypeIsAIndex(type);
    // Kernels then have a version for the usual value of a last stride.
    Expr last = described.hasStrides ? described.strides[described.shape.rank - 1] : NULL;
    if (last && last->kind == EXPR_SYMBOL) PUSH(arena, hints, (Field){last->name, integerAttribute(&b, 1)});
    if (elementTotal(pool, &described.shape)->low > INT64_MAX / 8 || pool->overflowed)
      return errorAt(arena, locationOf(function), "the size of argument %d overflows 64 bits", i);
    PUSH(arena, inputs, writeType(mlirOperationGetContext(function), &described));
  }
  setSignature(function, inputs, (TypeList){0});
  if (hints.count) setAttribute(function, HINTS_ATTRIBUTE, dictionaryAttribute(&b, (Fields)ALL(hints)));
  return true;
}

typedef struct {
  Expr size, extent;
} Equality;
typedef LIST(Equality) Equalities;

static Equalities findEqualities(Analysis *a, OpList ops) {
  Equalities found = {0};
  for (int position = 0; position < ops.count; position++) {
    MlirOperation op = ops.items[position];
    const Structured *s = structuredOf(a, op);
    MlirAttribute maps = s ? mlirLinalgGetIndexingMapsAttribute(op) : (MlirAttribute){0};
    for (int i = 0; s && s->operands && i < operandCount(op); i++) {
      const Shape *shape = isTensor(operandAt(op, i)) ? shapeOf(a, operandAt(op, i)) : NULL;
      for (int dim = 0; shape && dim < shape->rank; dim++) {
        MlirAffineExpr position = mlirAffineMapGetResult(mlirAffineMapAttrGetValue(elementAt(maps, i)), dim);
        if (!mlirAffineExprIsADim(position)) continue;
        Expr extent = s->extents[mlirAffineDimExprGetPosition(position)];
        if (extent != shape->sizes[dim]) PUSH(a->pool->arena, found, (Equality){shape->sizes[dim], extent});
      }
    }
  }
  return found;
}

static Expr representative(Expr symbol, void *renamed) {
  for (Expr next; symbol->kind == EXPR_SYMBOL && (next = tableGet(renamed, symbol));) symbol = next;
  return symbol;
}

static TypeList renameSizes(ExprPool *pool, TypeList types, Table *renamed) {
  EACH(item, types) {
    ValueType type = valueType(pool, *item);
    for (int dim = 0; dim < type.shape.rank; dim++)
      type.shape.sizes[dim] = exprRewrite(type.shape.sizes[dim], representative, renamed);
    if (type.value) type.value = representative(type.value, renamed);
    *item = writeType(mlirTypeGetContext(*item), &type);
  }
  return types;
}

// The run-time check of the arguments against their types then enforces these equalities. Those inside a
// branch or a loop need not hold if it does not run.
void unifyArguments(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(exprPoolCreate(arena), function);
  // Reading the arguments first makes the earlier one's symbol the older, and that is the one kept.
  for (int i = 0; i < argumentCount(blockOf(function, 0)); i++)
    valueType(a.pool, mlirFunctionTypeGetInput(signatureOf(function), i));
  Equalities equalities = findEqualities(&a, opsOf(arena, blockOf(function, 0)));
  Table renamed = {.arena = arena};
  EACH(equality, equalities) {
    Expr x = exprRewrite(equality->size, representative, &renamed);
    Expr y = exprRewrite(equality->extent, representative, &renamed);
    if (x == y || x->kind > EXPR_SYMBOL || y->kind > EXPR_SYMBOL) continue;
    bool keepsX = exprIsConstant(x) || (!exprIsConstant(y) && x->serial < y->serial);
    if (!exprIsConstant(keepsX ? y : x)) tableSet(&renamed, keepsX ? y : x, keepsX ? x : y);
  }
  OpList steps = stepsOf(arena, function);
  setSignature(function,
               renameSizes(a.pool, partOfFunctionType(arena, signatureOf(function), true), &renamed),
               (TypeList){0});
  EACH(step, steps)
    if (layoutsOf(*step).ptr)
      writeLayouts(*step, renameSizes(a.pool, partOfFunctionType(arena, layoutsOf(*step), false), &renamed));
}

bool completeSignature(Arena *arena, MlirOperation function, MlirType original) {
  TypeList inputs = partOfFunctionType(arena, signatureOf(function), true), outputs = {0};
  Analysis a = analysisOf(exprPoolCreate(arena), function);
  MlirOperation end = terminatorOf(function, 0);
  for (int i = 0; i < operandCount(end) - writeCount(function); i++) {
    MlirValue result = operandAt(end, i);
    DType dtype;
    if (!readElementType(typeOf(result), &dtype) ||
        !storageOf(elementOf(mlirFunctionTypeGetResult(original, i)), &dtype))
      return rejectType(arena, function, "result", i, typeOf(result));
    const Shape *shape = isTensor(result) ? shapeOf(&a, result) : &(Shape){0};
    if (!shape)
      return errorAt(arena, locationOf(end),
                     "the sizes of result %d do not follow from those of the arguments", i);
    ValueType described = denseType(dtype, *shape);
    described.isScalar = !isTensor(result);
    PUSH(arena, outputs, writeType(mlirOperationGetContext(function), &described));
  }
  setSignature(function, inputs, outputs);
  return true;
}
