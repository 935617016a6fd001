// Reading the nodes of a graph, and making sorted and partitioned copies of it.
#include "capi/handles.h"
#include "dialect/marks.h"
#include "pipeline/partition/partition.h"
#include "pipeline/passes.h"

#include <fuse-mlir/nodes.h>

static MlirOperation opOf(FuseNode node) { return (MlirOperation){(void *)node.impl}; }

static MlirOperation functionOf(const FuseGraph *graph) {
  EACH_OP(op, blockOf(graph->module, 0)) {
    MlirAttribute name = attributeOf(op, "sym_name");
    if (stringOf(name) && refIs(mlirStringAttrGetValue(name), graph->function)) return op;
  }
  return (MlirOperation){0};
}

static void nameType(Arena *arena, void *data) {
  MlirAttribute *type = data;
  *type = mlirStringAttrGet(mlirAttributeGetContext(*type),
                            stringRef(typeString(arena, elementOf(mlirTypeAttrGetValue(*type)))));
}

static const char *elementName(const FuseGraph *graph, bool isInput, int index) {
  MlirOperation function = graph ? functionOf(graph) : (MlirOperation){0};
  if (!opIs(function, "func.func")) return NULL;
  MlirType type = functionTypeOf(function);
  if (index < 0 || index >= (isInput ? mlirFunctionTypeGetNumInputs : mlirFunctionTypeGetNumResults)(type))
    return NULL;
  MlirAttribute name =
      mlirTypeAttrGet((isInput ? mlirFunctionTypeGetInput : mlirFunctionTypeGetResult)(type, index));
  return withArena(nameType, &name) ? stringOf(name) : NULL;
}

const char *fuseGraphGetInputElement(const FuseGraph *graph, int index) {
  return elementName(graph, true, index);
}
const char *fuseGraphGetOutputElement(const FuseGraph *graph, int index) {
  return elementName(graph, false, index);
}

FuseNode fuseGraphGetFirstNode(const FuseGraph *graph) {
  return fuseNodeGetFirstInBlock((FuseNode){graph ? functionOf(graph).ptr : NULL}, 0);
}

FuseNode fuseNodeGetNext(FuseNode node) {
  return (FuseNode){node.impl ? mlirOperationGetNextInBlock(opOf(node)).ptr : NULL};
}
int fuseNodeGetBlockCount(FuseNode node) { return node.impl ? regionCount(opOf(node)) : 0; }

FuseNode fuseNodeGetFirstInBlock(FuseNode node, int block) {
  bool exists = block >= 0 && block < fuseNodeGetBlockCount(node) && blockOf(opOf(node), block).ptr;
  return (FuseNode){exists ? mlirBlockGetFirstOperation(blockOf(opOf(node), block)).ptr : NULL};
}

const char *fuseNodeGetOp(FuseNode node) { return node.impl ? opName(opOf(node)) : NULL; }

typedef struct {
  MlirOperation op;
  const char *target;
} TargetQuery;

/// The context keeps the string.
static void findTarget(Arena *arena, void *data) {
  TargetQuery *query = data;
  query->target = stringOf(
      mlirStringAttrGet(mlirOperationGetContext(query->op), stringRef(nodeTarget(arena, query->op))));
}

const char *fuseNodeGetTarget(FuseNode node) {
  TargetQuery query = {opOf(node), NULL};
  if (node.impl) withArena(findTarget, &query);
  return query.target;
}

bool fuseNodeYieldsTensor(FuseNode node) {
  return fuseNodeGetResultCount(node) && givesOnlyTensors(opOf(node));
}

const char *fuseNodeGetRefusal(FuseNode node) {
  return node.impl ? stringOf(attributeOf(opOf(node), UNSUPPORTED_ATTRIBUTE)) : NULL;
}

void fuseNodePrint(FuseNode node, FuseWriteFunction write, void *user) {
  if (node.impl && write) writeModule((Writer){write, user}, opOf(node), false);
}

int fuseNodeGetOperandCount(FuseNode node) { return node.impl ? operandCount(opOf(node)) : 0; }
int fuseNodeGetResultCount(FuseNode node) { return node.impl ? resultCount(opOf(node)) : 0; }

FuseValue fuseNodeGetOperand(FuseNode node, int index) {
  return (FuseValue){index >= 0 && index < fuseNodeGetOperandCount(node) ? operandAt(opOf(node), index).ptr
                                                                         : NULL};
}

FuseValue fuseNodeGetResult(FuseNode node, int index) {
  return (FuseValue){index >= 0 && index < fuseNodeGetResultCount(node) ? resultAt(opOf(node), index).ptr
                                                                        : NULL};
}

FuseNode fuseValueGetNode(FuseValue value) {
  return (FuseNode){value.impl ? definerOf((MlirValue){value.impl}).ptr : NULL};
}

int fuseValueGetPosition(FuseValue value) {
  MlirValue inner = {value.impl};
  if (!inner.ptr) return 0;
  return (int)(definerOf(inner).ptr ? mlirOpResultGetResultNumber(inner)
                                    : mlirBlockArgumentGetArgNumber(inner));
}

typedef struct {
  FuseGraph *graph, *copy;
  bool partitions;
  FuseSupportFunction supports;
  void *user;
  FuseStatus *status;
} Transformation;

static bool isSupported(MlirOperation node, void *data) {
  const Transformation *job = data;
  return job->supports ? job->supports(job->user, (FuseNode){node.ptr}) : !opIs(node, "fuse.call_out");
}

static void collect(void *text, const char *piece, size_t length) { textAppend(text, piece, length); }

/// Each graph has a context of its own, so the copy goes through text.
static void transform(Arena *arena, void *data) {
  Transformation *job = data;
  Text text = {.arena = arena};
  job->status = fuseGraphPrint(job->graph, collect, &text);
  if (!job->status)
    job->status = fuseGraphParse(textString(&text), text.length, "graph", job->graph->function, &job->copy);
  if (job->status) return;
  MlirOperation function = functionOf(job->copy);
  if (!opIs(function, "fuse.graph"))
    job->status = statusFormat(FUSE_ERROR_ARGUMENT, "'%s' is not a fuse.graph", job->graph->function);
  else if (!runPipeline(arena, job->copy->module, "fuse-legalize") ||
           (job->partitions && !partitionGraph(arena, function, (Support){isSupported, job})))
    job->status = takeDiagnostics(job->copy, FUSE_ERROR_GRAPH);
}

static FuseStatus *transformGraph(const char *function, Transformation job, FuseGraph **result) {
  if (result) *result = NULL;
  if (!job.graph || !result) return nullArgument(function);
  if (!withArena(transform, &job)) job.status = statusOutOfMemory();
  if (job.status) fuseGraphDestroy(job.copy);
  else *result = job.copy;
  return job.status;
}

FuseStatus *fuseGraphLegalize(FuseGraph *graph, FuseGraph **sorted) {
  return transformGraph(__func__, (Transformation){.graph = graph}, sorted);
}

FuseStatus *fuseGraphPartition(FuseGraph *graph, FuseSupportFunction supports, void *user,
                               FuseGraph **partitioned) {
  return transformGraph(
      __func__, (Transformation){.graph = graph, .partitions = true, .supports = supports, .user = user},
      partitioned);
}
