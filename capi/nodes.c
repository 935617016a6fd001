// Adding nodes to a graph: constants, call-outs, and the ops of the table.
#include "capi/handles.h"
#include "dialect/glue.h"
#include "dialect/node.h"

static void setResults(Addition *a, MlirOperation op, int count) {
  for (int i = 0; i < count; i++) a->results[i].impl = resultAt(op, i).ptr;
}

typedef struct {
  DType dtype;
  double real;
  int64_t integer;
} Constant;

static void addConstant(Addition *a) {
  const Constant *constant = a->request;
  MlirType type = dtypeStorage(a->b.context, constant->dtype);
  MlirAttribute value = isFloat(constant->dtype) ? mlirFloatAttrDoubleGet(a->b.context, type, constant->real)
                                                 : wrappedInteger(type, constant->integer);
  a->results[0].impl =
      buildValueWith(&a->b, "fuse.constant", type, (Values){0}, FIELDS({"value", value})).ptr;
}

FuseValue fuseGraphAddReal(FuseGraph *graph, double value) {
  return addOneValue(graph, "fuse.constant", addConstant, &(Constant){FUSE_F64, value, 0});
}

FuseValue fuseGraphAddInteger(FuseGraph *graph, int64_t value) {
  return addOneValue(graph, "fuse.constant", addConstant, &(Constant){FUSE_I64, 0, value});
}

FuseValue fuseGraphAddBool(FuseGraph *graph, bool value) {
  return addOneValue(graph, "fuse.constant", addConstant, &(Constant){FUSE_BOOL, 0, value});
}

static void addSize(Addition *a) {
  ExprList sizes = {0};
  if (!takeSizes(a, (FuseSizes){a->request, 1}, &sizes)) return;
  EACH(size, sizes)
    a->results[0].impl =
        buildValue(&a->b, "fuse.size", glueSizeTypeGet(writeSize(a->b.context, *size)), (Values){0}).ptr;
}

FuseValue fuseGraphAddSize(FuseGraph *graph, FuseSize size) {
  return addOneValue(graph, "fuse.size", addSize, &size);
}

typedef struct {
  FuseDType dtype;
  FuseInts sizes;
  const void *elements;
} Literal;

static MlirAttribute denseElements(Arena *arena, MlirType type, DType dtype, int64_t count,
                                   const void *elements) {
  if (dtype != FUSE_BOOL)
    return mlirDenseElementsAttrRawBufferGet(type, (size_t)(count * dtypeBytes(dtype)), elements);
  int *flags = NEW(arena, int, count);
  for (int64_t i = 0; i < count; i++) flags[i] = ((const uint8_t *)elements)[i] != 0;
  return mlirDenseElementsAttrBoolGet(type, count, flags);
}

static void addLiteral(Addition *a) {
  const Literal *literal = a->request;
  LIST(FuseSize) sizes = {0};
  ValueType type;
  for (int i = 0; literal->sizes.items && i < literal->sizes.count; i++)
    PUSH(a->b.arena, sizes, FUSE_SIZE(literal->sizes.items[i]));
  if (!takeType(a, &(FuseType){literal->dtype, {sizes.items, literal->sizes.count}, {0}}, &type)) return;
  int64_t count = elementTotal(a->graph->pool, &type.shape)->value;
  if (type.dtype == FUSE_HANDLE || (count && !literal->elements)) {
    failAddition(a, "a literal needs elements, and cannot be a handle");
    return;
  }
  MlirType storage = builtinTensorType(dtypeStorage(a->b.context, type.dtype), &type.shape);
  Field value = {"value", denseElements(a->b.arena, storage, type.dtype, count, literal->elements)};
  a->results[0].impl =
      buildValueWith(&a->b, "fuse.literal", writeType(a->b.context, &type), (Values){0}, FIELDS(value)).ptr;
}

FuseValue fuseGraphAddLiteral(FuseGraph *graph, FuseDType dtype, FuseInts sizes, const void *elements) {
  return addOneValue(graph, "fuse.literal", addLiteral, &(Literal){dtype, sizes, elements});
}

typedef struct {
  const char *target;
  int64_t id;
  FuseValues inputs;
  const FuseType *types;
  int resultCount;
  const char *reason;
} CallOut;

static bool takeCallOut(Addition *a, const CallOut *call, ValueList *inputs, TypeList *results) {
  if (!takeValues(a, call->inputs, inputs)) return false;
  EACH(input, *inputs)
    if (valueType(a->graph->pool, typeOf(*input)).isScalar)
      return failAddition(a, "a call-out takes tensors and handles, not scalars");
  if (call->resultCount && !call->types) return failAddition(a, "a call-out needs the types of its results");
  for (int i = 0; i < call->resultCount; i++) {
    ValueType type;
    if (!takeType(a, &call->types[i], &type)) return false;
    PUSH(a->b.arena, *results, writeType(a->b.context, &type));
  }
  return true;
}

static void addCallOut(Addition *a) {
  const CallOut *call = a->request;
  ValueList inputs = {0};
  TypeList results = {0};
  if (!takeCallOut(a, call, &inputs, &results)) return;
  Fields fields =
      FIELDS({"target", stringAttribute(&a->b, call->target)}, {"id", integerAttribute(&a->b, call->id)},
             {"reason", stringAttribute(&a->b, call->reason)});
  setResults(a, buildOp(&a->b, "fuse.call_out", (OpParts){ALL(inputs), ALL(results), fields, {0}}),
             results.count);
}

void fuseGraphAddCallOutWithReason(FuseGraph *graph, const char *target, int64_t id, const char *reason,
                                   FuseValues inputs, const FuseType *types, FuseValue *results,
                                   int resultCount) {
  addToGraph(graph, target, addCallOut, &(CallOut){target, id, inputs, types, resultCount, reason}, results,
             resultCount);
}

void fuseGraphAddCallOut(FuseGraph *graph, const char *target, int64_t id, FuseValues inputs,
                         const FuseType *types, FuseValue *results, int resultCount) {
  fuseGraphAddCallOutWithReason(graph, target, id, NULL, inputs, types, results, resultCount);
}

static bool takeInts(Addition *a, FuseInts given, MlirAttribute *attribute) {
  AttributeList items = {0};
  if (given.count < 0 || (given.count && !given.items)) return failAddition(a, "a list of integers is null");
  for (int i = 0; i < given.count; i++) PUSH(a->b.arena, items, integerAttribute(&a->b, given.items[i]));
  *attribute = arrayAttribute(&a->b, items);
  return true;
}

static bool takeArgument(Addition *a, const Param *param, const FuseArgument *given, Argument *argument) {
  MlirContext context = a->b.context;
  ValueList values = {0};
  ExprList sizes = {0};
  DType dtype;
  int count = param->kind == PARAM_SIZE || param->kind == PARAM_STRING ? given->sizes.count
              : param->kind < PARAM_TENSORS                            ? given->values.count
                                                                       : 1;
  if (count != 1) return failAddition(a, "'%s' takes one item, not %d", param->name, count);
  switch (param->kind) {
  case PARAM_VALUE:
  case PARAM_TENSOR:
  case PARAM_GENERATOR:
  case PARAM_TENSORS:
    if (!takeValues(a, given->values, &values)) return false;
    *argument = (Argument){.count = values.count, .values = values.items};
    break;
  case PARAM_INT: argument->attribute = integerAttribute(&a->b, given->integer); break;
  case PARAM_INTS: return takeInts(a, given->ints, &argument->attribute);
  case PARAM_REAL:
    argument->attribute = mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), given->real);
    break;
  case PARAM_STRING:
    argument->attribute = stringAttribute(&a->b, given->sizes.items ? given->sizes.items->expression : NULL);
    break;
  case PARAM_FLAG:
    argument->attribute = given->integer ? mlirUnitAttrGet(context) : (MlirAttribute){0};
    break;
  case PARAM_SIZE:
  case PARAM_SIZES:
    if (!takeSizes(a, given->sizes, &sizes)) return false;
    argument->attribute = writeSizes(context, sizes.count, sizes.items);
    if (param->kind == PARAM_SIZE) argument->attribute = elementAt(argument->attribute, 0);
    break;
  case PARAM_DTYPE:
    if (!takeDType(a, given->integer, &dtype)) return false;
    argument->attribute = mlirTypeAttrGet(dtypeElement(context, dtype));
    break;
  }
  return true;
}

typedef struct {
  const char *name;
  const FuseArgument *arguments;
  int argumentCount;
  const FuseType *types;
  int resultCount;
} OpRequest;

static bool takeNode(Addition *a, const OpRequest *request, Node *node) {
  const OpInfo *info = findOp(request->name);
  if (!info) return failAddition(a, "there is no op '%s'", request->name);
  if (request->argumentCount != info->paramCount || !request->arguments)
    return failAddition(a, "%s takes %d arguments, not %d", info->name, info->paramCount,
                        request->arguments ? request->argumentCount : 0);
  *node = nodeCreate(a->graph->pool, info);
  for (int i = 0; i < info->paramCount; i++)
    if (request->arguments[i].present &&
        !takeArgument(a, &info->params[i], &request->arguments[i], &node->arguments[i]))
      return false;
  if (inferNode(node) && request->resultCount > node->results.count)
    nodeFail(node, "there are %d results, not %d", node->results.count, request->resultCount);
  for (int i = 0; !node->error && request->types && i < request->resultCount; i++) {
    ValueType type;
    if (!takeType(a, &request->types[i], &type)) return false;
    declareResult(node, i, &type);
  }
  return !node->error || failAddition(a, "%s", node->error);
}

static void addOp(Addition *a) {
  const OpRequest *request = a->request;
  Node node;
  if (takeNode(a, request, &node)) setResults(a, buildNode(&a->b, &node), request->resultCount);
}

void fuseGraphAddOp(FuseGraph *graph, const char *name, const FuseArgument *arguments, int argumentCount,
                    const FuseType *types, FuseValue *results, int resultCount) {
  addToGraph(graph, name, addOp, &(OpRequest){name, arguments, argumentCount, types, resultCount}, results,
             resultCount);
}
