// Building a graph: its inputs, outputs and origins, and the checks on what callers pass.
#include "capi/handles.h"
#include "dialect/glue.h"
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "pipeline/linalg/function.h"

#include <string.h>

static void addBody(void *data) {
  FuseGraph *graph = data;
  MlirLocation origin = originCreate(graph->context, &(FuseOrigin){.name = "main", .target = "fuse.graph"});
  graph->function = "main";
  graph->fresh = mlirBlockCreate(0, NULL, NULL);
  graph->module = mlirModuleGetOperation(mlirModuleCreateEmpty(mlirLocationUnknownGet(graph->context)));
  Builder b = builderAtEnd(graph->arena, blockOf(graph->module, 0), origin);
  Fields fields = FIELDS({"sym_name", stringAttribute(&b, graph->function)});
  graph->body = buildOp(&b, "fuse.graph",
                        (OpParts){.attributes = fields, .regions = BLOCKS(mlirBlockCreate(0, NULL, NULL))});
}

FuseStatus *fuseGraphCreate(FuseGraph **graph) {
  if (!graph) return nullArgument(__func__);
  *graph = NULL;
  FuseStatus *status = createGraph(graph);
  if (status || arenaGuard((*graph)->arena, addBody, *graph)) return status;
  fuseGraphDestroy(*graph);
  *graph = NULL;
  return statusOutOfMemory();
}

FuseStatus *fuseGraphTakeError(FuseGraph *graph) {
  if (!graph) return nullArgument(__func__);
  FuseStatus *error = graph->error;
  graph->error = NULL;
  return error;
}

FuseStatus *whyUnfinished(const FuseGraph *graph) {
  if (graph->error)
    return fuseStatusCreate(fuseStatusGetCode(graph->error), fuseStatusGetMessage(graph->error));
  const char *open = graph->openOps.count       ? "a branch or a loop has not ended"
                     : graph->openRegions.count ? "a strict region has not ended"
                     : graph->placeholderCount  ? "a placeholder has not been resolved"
                                                : NULL;
  return open ? fuseStatusCreate(FUSE_ERROR_GRAPH, open) : NULL;
}

MlirBlock openBlock(const FuseGraph *graph) {
  const OpenOp *open = graph->openOps.count ? &graph->openOps.items[graph->openOps.count - 1] : NULL;
  return open ? open->blocks[open->blocks[1].ptr != NULL] : blockOf(graph->body, 0);
}

MlirAttribute openStrictTags(const FuseGraph *graph) {
  AttributeList tags = graph->openRegions;
  return tags.count ? mlirArrayAttrGet(graph->context, tags.count, tags.items) : (MlirAttribute){0};
}

MlirOperation snapshotGraph(FuseGraph *graph, Arena *arena) {
  if (!graph->body.ptr) return mlirOperationClone(graph->module);
  Builder b = builderAtEnd(arena, blockOf(graph->body, 0), locationOf(graph->body));
  TypeList inputs = {0};
  for (int i = 0; i < argumentCount(b.block); i++) PUSH(arena, inputs, typeOf(argumentAt(b.block, i)));
  MlirType type = mlirFunctionTypeGet(b.context, inputs.count, inputs.items, graph->outputTypes.count,
                                      graph->outputTypes.items);
  setAttribute(graph->body, "function_type", mlirTypeAttrGet(type));
  freezeArguments(&b, graph->body, graph->frozen);
  if (graph->hints.count)
    setAttribute(graph->body, HINTS_ATTRIBUTE, dictionaryAttribute(&b, (Fields)ALL(graph->hints)));
  MlirOperation end = buildOp(&b, "fuse.return", (OpParts){.operands = ALL(graph->outputs)});
  MlirOperation copy = mlirOperationClone(graph->module);
  mlirOperationDestroy(end);
  return copy;
}

bool failAddition(Addition *a, const char *format, ...) {
  Text text = {.arena = a->b.arena};
  va_list arguments;
  va_start(arguments, format);
  textFormatList(&text, format, arguments);
  va_end(arguments);
  a->graph->error =
      statusFormat(FUSE_ERROR_GRAPH, "%s: %s", originString(a->b.arena, a->b.origin), textString(&text));
  // A size that overflowed has been reported, and must not spoil later ones.
  a->graph->pool->overflowed = false;
  return false;
}

bool checkAddition(Addition *a, MlirOperation op) {
  if (verifyFuseOp(op)) return true;
  a->graph->error = takeDiagnostics(a->graph, FUSE_ERROR_GRAPH);
  mlirOperationDestroy(op);
  return false;
}

typedef struct {
  Addition addition;
  const char *target;
  void (*add)(Addition *);
} AdditionJob;

static void runAddition(void *data) {
  AdditionJob *job = data;
  FuseGraph *graph = job->addition.graph;
  MlirLocation origin =
      graph->origins.count ? graph->origins.items[graph->origins.count - 1] : (MlirLocation){0};
  if (!origin.ptr) {
    const char *dot = strrchr(job->target, '.');
    const char *name = arenaFormat(graph->arena, "%s_%d", dot ? dot + 1 : job->target, graph->nodeCount);
    origin = originCreate(graph->context, &(FuseOrigin){.name = name, .target = job->target});
  }
  job->addition.b = builderAtEnd(graph->arena, graph->fresh, origin);
  job->add(&job->addition);
  EACH_OP(node, graph->fresh) {
    // A branch or a loop has the marks from when it began.
    if (graph->sequence.ptr && !regionCount(node)) setAttribute(node, SEQUENCE_ATTRIBUTE, graph->sequence);
    if (graph->openRegions.count && !regionCount(node))
      setAttribute(node, STRICT_ATTRIBUTE, openStrictTags(graph));
    mlirOperationRemoveFromParent(node);
    mlirBlockAppendOwnedOperation(openBlock(graph), node);
  }
  graph->nodeCount += !graph->error && job->addition.results;
}

void addToGraph(FuseGraph *graph, const char *target, void (*add)(Addition *), const void *request,
                FuseValue *results, int resultCount) {
  for (int i = 0; results && i < resultCount; i++) results[i] = FUSE_ABSENT;
  if (!graph || graph->error) return;
  AdditionJob job = {{.graph = graph, .request = request, .results = results}, target, add};
  if (!graph->body.ptr)
    graph->error = statusFormat(FUSE_ERROR_ARGUMENT, "nothing can be added to a graph that was parsed");
  else if (!target || resultCount < 0 || (resultCount && !results))
    graph->error = nullArgument("adding to a graph");
  else if (!arenaGuard(graph->arena, runAddition, &job)) graph->error = statusOutOfMemory();
}

FuseValue addOneValue(FuseGraph *graph, const char *target, void (*add)(Addition *), const void *request) {
  FuseValue value;
  addToGraph(graph, target, add, request, &value, 1);
  return value;
}

static bool isInScope(const FuseGraph *graph, MlirValue value) {
  MlirBlock block =
      definerOf(value).ptr ? mlirOperationGetBlock(definerOf(value)) : mlirBlockArgumentGetOwner(value);
  EACH(open, graph->openOps)
    if (open->blocks[open->blocks[1].ptr != NULL].ptr == block.ptr) return true;
  return block.ptr == blockOf(graph->body, 0).ptr;
}

bool takeValues(Addition *a, FuseValues given, ValueList *values) {
  if (given.count < 0 || (given.count && !given.items)) return failAddition(a, "a list of values is null");
  for (int i = 0; i < given.count; i++) {
    MlirValue value = {given.items[i].impl};
    if (!value.ptr) return failAddition(a, "a value is null");
    if (!mlirContextEqual(mlirValueGetContext(value), a->b.context))
      return failAddition(a, "a value belongs to another graph");
    if (!isInScope(a->graph, value)) return failAddition(a, "a value is used outside its branch or loop");
    PUSH(a->b.arena, *values, value);
  }
  return true;
}

bool takeSizes(Addition *a, FuseSizes given, ExprList *sizes) {
  if (given.count < 0 || (given.count && !given.items)) return failAddition(a, "a list of sizes is null");
  for (int i = 0; i < given.count; i++) {
    const char *text = given.items[i].expression;
    Expr size = text ? exprParse(a->graph->pool, text, strlen(text))
                     : exprConstant(a->graph->pool, given.items[i].value);
    if (!size) return failAddition(a, "'%s' is not a size expression", text);
    PUSH(a->b.arena, *sizes, size);
  }
  return true;
}

bool takeDType(Addition *a, int64_t given, DType *dtype) {
  *dtype = (DType)given;
  return (given >= 0 && given <= FUSE_HANDLE) || failAddition(a, "%lld is not a dtype", (long long)given);
}

bool takeType(Addition *a, const FuseType *given, ValueType *type) {
  ExprList sizes = {0}, strides = {0};
  DType dtype;
  if (!takeDType(a, given->dtype, &dtype) || !takeSizes(a, given->sizes, &sizes) ||
      !takeSizes(a, given->strides, &strides))
    return false;
  MlirContext context = a->b.context;
  MlirAttribute layout =
      strides.count ? writeSizes(context, strides.count, strides.items) : (MlirAttribute){0};
  const char *problem = dtype == FUSE_HANDLE
                            ? (sizes.count ? "a handle has no sizes" : NULL)
                            : whyInvalidTensorType(writeSizes(context, sizes.count, sizes.items),
                                                   dtypeElement(context, dtype), layout);
  if (problem) return failAddition(a, "%s", problem);
  Shape shape = {sizes.count, {0}};
  for (int i = 0; i < sizes.count; i++) shape.sizes[i] = sizes.items[i];
  *type = denseType(dtype, shape);
  if (strides.count) setStrides(type, strides.items);
  return true;
}

bool takeOrigin(Addition *a, const FuseOrigin *given, MlirLocation *origin) {
  if (!given || given->frameCount < 0 || (given->frameCount && !given->frames))
    return failAddition(a, "an origin or its frames are null");
  *origin = originCreate(a->b.context, given);
  return true;
}

static void pushOrigin(Addition *a) {
  MlirLocation location = {0};
  if (!takeOrigin(a, a->request, &location)) return;
  PUSH(a->b.arena, a->graph->origins,
       a->graph->origins.count ? originUnite(a->b.arena, a->b.origin, location) : location);
}

// Scopes open and close even after a failure, so that they still match once it has been taken.
void fuseGraphPushOrigin(FuseGraph *graph, const FuseOrigin *origin) {
  FuseStatus *earlier = graph ? fuseGraphTakeError(graph) : NULL;
  addToGraph(graph, "origin", pushOrigin, origin, NULL, 0);
  if (!earlier) return;
  fuseStatusDestroy(graph->error);
  graph->error = earlier;
}

void fuseGraphPopOrigin(FuseGraph *graph) {
  if (graph && graph->origins.count) graph->origins.count--;
  else if (graph && !graph->error)
    graph->error = statusFormat(FUSE_ERROR_ARGUMENT, "%s: no origin has been pushed", __func__);
}

static void addArgument(Addition *a, const ValueType *type) {
  a->results[0].impl =
      mlirBlockAddArgument(blockOf(a->graph->body, 0), writeType(a->b.context, type), a->b.origin).ptr;
}

static void addInput(Addition *a) {
  ValueType type;
  if (takeType(a, a->request, &type)) addArgument(a, &type);
}

FuseValue fuseGraphAddInput(FuseGraph *graph, FuseType type) {
  return addOneValue(graph, "input", addInput, &type);
}

static void addFrozenInput(Addition *a) {
  int position = argumentCount(blockOf(a->graph->body, 0));
  addInput(a);
  if (!a->graph->error) PUSH(a->graph->arena, a->graph->frozen, position);
}

FuseValue fuseGraphAddFrozenInput(FuseGraph *graph, FuseType type) {
  return addOneValue(graph, "input", addFrozenInput, &type);
}

static void addScalarInput(Addition *a) {
  DType dtype = *(const DType *)a->request;
  if (dtype == FUSE_F64 || dtype == FUSE_I64 || dtype == FUSE_BOOL)
    addArgument(a, &(ValueType){.dtype = dtype, .isScalar = true});
  else failAddition(a, "a scalar input must be f64, i64 or bool, not %s", fuseDTypeGetName(dtype));
}

FuseValue fuseGraphAddScalarInput(FuseGraph *graph, FuseDType dtype) {
  return addOneValue(graph, "input", addScalarInput, &dtype);
}

static Expr takeSymbol(Addition *a, const char *name) {
  Expr symbol = name ? exprParse(a->graph->pool, name, strlen(name)) : NULL;
  if (symbol && symbol->kind == EXPR_SYMBOL) return symbol;
  failAddition(a, "'%s' is not the name of a symbol", name ? name : "");
  return NULL;
}

static void addSizeInput(Addition *a) {
  Expr symbol = takeSymbol(a, a->request);
  if (symbol) addArgument(a, &(ValueType){.value = symbol});
}

FuseValue fuseGraphAddSizeInput(FuseGraph *graph, const char *symbol) {
  return addOneValue(graph, "input", addSizeInput, symbol);
}

static void setHint(Addition *a) {
  const FuseSize *hint = a->request;
  Expr symbol = takeSymbol(a, hint->expression);
  if (!symbol) return;
  Field field = {symbol->name, integerAttribute(&a->b, hint->value > 0 ? hint->value : 1)};
  EACH(known, a->graph->hints) {
    if (known->name != symbol->name) continue;
    *known = field;
    return;
  }
  PUSH(a->b.arena, a->graph->hints, field);
}

void fuseGraphSetSizeHint(FuseGraph *graph, const char *symbol, int64_t hint) {
  addToGraph(graph, "hint", setHint, &(FuseSize){hint, symbol}, NULL, 0);
}

typedef struct {
  FuseValue value;
  FuseSizes strides;
} OutputRequest;

static void addOutput(Addition *a) {
  const OutputRequest *request = a->request;
  ValueList values = {0};
  ExprList strides = {0};
  if (!takeValues(a, (FuseValues){&request->value, 1}, &values) ||
      !takeSizes(a, request->strides, &strides) || !values.count)
    return;
  if (a->graph->openOps.count) {
    failAddition(a, "an output cannot be added inside a branch or a loop");
    return;
  }
  ValueType type = valueType(a->graph->pool, typeOf(values.items[0]));
  if (type.isScalar || (strides.count && strides.count != type.shape.rank)) {
    failAddition(a, type.isScalar ? "an output must be a tensor" : "there must be a stride for each size");
    return;
  }
  if (strides.count) setStrides(&type, strides.items);
  PUSH(a->b.arena, a->graph->outputs, values.items[0]);
  PUSH(a->b.arena, a->graph->outputTypes, writeType(a->b.context, &type));
}

void fuseGraphAddOutput(FuseGraph *graph, FuseValue value, FuseSizes strides) {
  addToGraph(graph, "output", addOutput, &(OutputRequest){value, strides}, NULL, 0);
}
