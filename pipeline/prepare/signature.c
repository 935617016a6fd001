#include "pipeline/prepare/signature.h"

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
  return errorAt(
      arena, locationOf(function),
      "%s %d has type %s; it must be a scalar, or a tensor of rank 8 at most, of a supported dtype", role,
      position, typeString(arena, type));
}

bool nameArguments(Arena *arena, MlirOperation function) {
  ExprPool *pool = exprPoolCreate(arena);
  MlirBlock body = blockOf(function, 0);
  TypeList inputs = {0};
  int symbols = 0;
  for (int i = 0; i < argumentCount(body); i++) {
    MlirType type = typeOf(argumentAt(body, i));
    DType dtype;
    if (!readElementType(type, &dtype)) return rejectType(arena, function, "argument", i, type);
    Shape shape = {mlirTypeIsATensor(type) ? (int)mlirShapedTypeGetRank(type) : 0, {0}};
    for (int dim = 0; dim < shape.rank; dim++) {
      if (mlirShapedTypeIsStaticDim(type, dim))
        shape.sizes[dim] = exprConstant(pool, mlirShapedTypeGetDimSize(type, dim));
      else shape.sizes[dim] = exprNamed(pool, arenaFormat(arena, "s%d", symbols++));
    }
    ValueType described = denseType(dtype, shape);
    described.isScalar = !mlirTypeIsATensor(type);
    if (mlirTypeIsAIndex(type)) described.value = exprNamed(pool, arenaFormat(arena, "s%d", symbols++));
    if (elementTotal(pool, &shape)->low > INT64_MAX / 8 || pool->overflowed)
      return errorAt(arena, locationOf(function), "the size of argument %d overflows 64 bits", i);
    PUSH(arena, inputs, writeType(mlirOperationGetContext(function), &described));
  }
  setSignature(function, inputs, (TypeList){0});
  return true;
}

typedef struct {
  Expr size, extent;
  MlirOperation op;
} Equality;
typedef LIST(Equality) Equalities;

static Equalities findEqualities(Analysis *a) {
  Equalities found = {0};
  EACH_OP(op, blockOf(a->function, 0)) {
    const Structured *s = structuredOf(a, op);
    MlirAttribute maps = s ? mlirLinalgGetIndexingMapsAttribute(op) : (MlirAttribute){0};
    for (int i = 0; s && s->operands && i < operandCount(op); i++) {
      const Shape *shape = isTensor(operandAt(op, i)) ? shapeOf(a, operandAt(op, i)) : NULL;
      for (int dim = 0; shape && dim < shape->rank; dim++) {
        MlirAffineExpr position = mlirAffineMapGetResult(mlirAffineMapAttrGetValue(elementAt(maps, i)), dim);
        if (!mlirAffineExprIsADim(position)) continue;
        Expr extent = s->extents[mlirAffineDimExprGetPosition(position)];
        if (extent != shape->sizes[dim])
          PUSH(a->pool->arena, found, (Equality){shape->sizes[dim], extent, op});
      }
    }
  }
  return found;
}

static Expr representative(Expr symbol, void *renamed) {
  for (Expr next; symbol->kind == EXPR_SYMBOL && (next = tableGet(renamed, symbol));) symbol = next;
  return symbol;
}

/// The run-time check of the arguments against their types then enforces these equalities.
static TypeList unifyArguments(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(exprPoolCreate(arena), function);
  // Reading the arguments first makes the earlier one's symbol the older, and that is the one kept.
  for (int i = 0; i < argumentCount(blockOf(function, 0)); i++)
    valueType(a.pool, mlirFunctionTypeGetInput(signatureOf(function), i));
  Equalities equalities = findEqualities(&a);
  Table renamed = {.arena = arena};
  EACH(equality, equalities) {
    Expr x = exprRewrite(equality->size, representative, &renamed);
    Expr y = exprRewrite(equality->extent, representative, &renamed);
    if (x == y || x->kind > EXPR_SYMBOL || y->kind > EXPR_SYMBOL) continue;
    bool keepsX = exprIsConstant(x) || (!exprIsConstant(y) && x->serial < y->serial);
    if (!exprIsConstant(keepsX ? y : x)) tableSet(&renamed, keepsX ? y : x, keepsX ? x : y);
  }
  TypeList inputs = {0};
  for (int i = 0; i < argumentCount(blockOf(function, 0)); i++) {
    ValueType type = valueType(a.pool, mlirFunctionTypeGetInput(signatureOf(function), i));
    for (int dim = 0; dim < type.shape.rank; dim++)
      type.shape.sizes[dim] = representative(type.shape.sizes[dim], &renamed);
    if (type.value) type.value = representative(type.value, &renamed);
    PUSH(arena, inputs, writeType(mlirOperationGetContext(function), &type));
  }
  return inputs;
}

bool completeSignature(Arena *arena, MlirOperation function) {
  TypeList inputs = unifyArguments(arena, function), outputs = {0};
  setSignature(function, inputs, outputs);
  Analysis a = analysisOf(exprPoolCreate(arena), function);
  Function f = openFunction(a.pool, function);
  Equalities equalities = findEqualities(&a);
  EACH(equality, equalities) {
    f.b = builderBefore(arena, equality->op);
    assertSize(&f, exprSubtract(equality->size, equality->extent), true, FUSE_ERROR_ARGUMENT,
               arenaFormat(arena, "%s: the sizes %s and %s must be equal", opName(equality->op),
                           exprString(equality->size), exprString(equality->extent)));
  }
  if (!closeFunction(&f)) return false;
  MlirOperation end = terminatorOf(function, 0);
  for (int i = 0; i < operandCount(end); i++) {
    MlirValue result = operandAt(end, i);
    DType dtype;
    if (!readElementType(typeOf(result), &dtype))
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
