#include "pipeline/linalg/function.h"

#include "pipeline/linalg/index.h"

static MlirType functionTypeIn(MlirOperation op, const char *name) {
  MlirAttribute type = op.ptr ? attributeOf(op, name) : (MlirAttribute){0};
  bool valid = type.ptr && mlirAttributeIsAType(type) && mlirTypeIsAFunction(mlirTypeAttrGetValue(type));
  return valid ? mlirTypeAttrGetValue(type) : (MlirType){0};
}

MlirType signatureOf(MlirOperation function) { return functionTypeIn(function, SIGNATURE_ATTRIBUTE); }

MlirType layoutsOf(MlirOperation op) {
  MlirType layouts =
      opIs(op, "scf.if") || opIs(op, "scf.while") ? functionTypeIn(op, LAYOUTS_ATTRIBUTE) : (MlirType){0};
  return layouts.ptr && mlirFunctionTypeGetNumResults(layouts) == resultCount(op) ? layouts : (MlirType){0};
}

int writeCount(MlirOperation function) { return elementCount(attributeOf(function, WRITES_ATTRIBUTE)); }

int writtenArgument(MlirOperation function, int index) {
  return (int)integerOf(elementAt(attributeOf(function, WRITES_ATTRIBUTE), index));
}

static void collectSteps(Arena *arena, MlirBlock block, OpList *steps) {
  EACH_OP(op, block) {
    PUSH(arena, *steps, op);
    if (layoutsOf(op).ptr || opIs(op, "fuse.if") || opIs(op, "fuse.while"))
      for (int region = 0; region < 2; region++) collectSteps(arena, blockOf(op, region), steps);
  }
}

OpList stepsOf(Arena *arena, MlirOperation function) {
  OpList steps = {0};
  collectSteps(arena, blockOf(function, 0), &steps);
  return steps;
}

MlirType callSignature(MlirOperation call) { return functionTypeIn(call, "signature"); }

ExprPool *poolFor(Arena *arena, MlirOperation function) {
  ExprPool *pool = exprPoolCreate(arena);
  MlirAttribute hints = attributeOf(function, HINTS_ATTRIBUTE);
  for (intptr_t i = 0;
       hints.ptr && mlirAttributeIsADictionary(hints) && i < mlirDictionaryAttrGetNumElements(hints); i++) {
    MlirNamedAttribute hint = mlirDictionaryAttrGetElement(hints, i);
    MlirStringRef name = mlirIdentifierStr(hint.name);
    exprSetHint(exprSymbol(pool, name.data, name.length), integerOf(hint.attribute));
  }
  return pool;
}

OpList compiledFunctions(Arena *arena, MlirOperation module) {
  OpList functions = {0};
  EACH_OP(op, blockOf(module, 0))
    if (opIs(op, "func.func") && signatureOf(op).ptr && blockOf(op, 0).ptr) PUSH(arena, functions, op);
  return functions;
}

Function openFunction(ExprPool *pool, MlirOperation function) {
  MlirBlock body = blockOf(function, 0);
  Function f = {.b = builderAtEnd(pool->arena, body, locationOf(function)),
                .pool = pool,
                .op = function,
                .sizeValues = {.arena = pool->arena},
                .facts = {.arena = pool->arena}};
  Builder start = f.b;
  start.before = mlirBlockGetFirstOperation(body);
  f.sizesEnd = definerOf(buildInteger(&start, indexType(&start), 0));
  return f;
}

bool closeFunction(Function *f) {
  mlirOperationDestroy(f->sizesEnd);
  return !f->unbound ||
         errorAt(f->b.arena, locationOf(f->op),
                 "the size '%s' has no value: it must be a whole size of an input, or a size input",
                 f->unbound->name);
}

static MlirValue symbolValue(Function *f, Builder *b, Expr symbol) {
  MlirType signature = signatureOf(f->op);
  for (int i = 0; i < argumentCount(b->block); i++) {
    ValueType type = valueType(f->pool, mlirFunctionTypeGetInput(signature, i));
    MlirValue argument = argumentAt(b->block, i);
    if (type.value == symbol)
      return mlirTypeIsAIndex(typeOf(argument))
                 ? argument
                 : buildValue(b, "arith.index_cast", indexType(b), VALUES(argument));
    for (int dim = 0; dim < type.shape.rank; dim++) {
      if (type.shape.sizes[dim] != symbol) continue;
      MlirValue position = sizeValue(f, exprConstant(f->pool, dim));
      return buildValue(b, "tensor.dim", indexType(b), VALUES(argument, position));
    }
  }
  f->unbound = symbol;
  return buildInteger(b, indexType(b), 0);
}

static MlirValue operandSize(Expr operand, void *f) { return sizeValue(f, operand); }

MlirValue sizeValue(Function *f, Expr size) {
  MlirValue value = {tableGet(&f->sizeValues, size)};
  if (value.ptr) return value;
  Builder b = builderBefore(f->b.arena, f->sizesEnd);
  b.origin = f->b.origin;
  value = size->kind == EXPR_SYMBOL ? symbolValue(f, &b, size)
                                    : buildExpr(&b, indexType(&b), size, operandSize, f);
  tableSet(&f->sizeValues, size, value.ptr);
  return value;
}

MlirValue emptyTensor(Function *f, MlirType type, const Shape *shape) {
  ValueList dynamic = {0};
  for (int i = 0; i < shape->rank; i++)
    if (mlirShapedTypeIsDynamicDim(type, i)) PUSH(f->b.arena, dynamic, sizeValue(f, shape->sizes[i]));
  return buildValue(&f->b, "tensor.empty", type, (Values)ALL(dynamic));
}

void assertSize(Function *f, Expr value, bool isEquality, FuseStatusCode code, const char *message) {
  MlirValue size = sizeValue(f, value);
  MlirValue zero = sizeValue(f, exprConstant(f->pool, 0));
  buildAssert(&f->b, compareIntegers(&f->b, isEquality ? INT_EQ : INT_SGE, size, zero), code, message);
}
