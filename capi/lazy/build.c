// Builds and compiles the graph of a plan that has not been seen before.
#include "capi/lazy/lazy.h"

#include <string.h>

enum { NAME_BYTES = 64 };

/// Such as `add_7`. Equal plans give their nodes equal names.
static void nameNode(const Plan *plan, int position, char name[NAME_BYTES]) {
  const LazyNode *node = plan->nodes.items[position];
  const char *target = node->signature            ? node->signature->op->info->name
                       : node->kind == NODE_WRITE ? "write"
                                                  : "input";
  const char *dot = strrchr(target, '.');
  (void)snprintf(name, NAME_BYTES, "%.48s_%d", dot ? dot + 1 : target, position);
}

static FuseValue addLeaf(FuseGraph *graph, const LazyNode *node) {
  DType dtype = node->type->value.dtype;
  double real;
  if (!node->type->value.isScalar) return fuseGraphAddInput(graph, node->type->described);
  if (node->kind == NODE_IMMEDIATE) return fuseGraphAddScalarInput(graph, dtype);
  memcpy(&real, node->bits, sizeof real);
  return dtype == FUSE_F64   ? fuseGraphAddReal(graph, real)
         : dtype == FUSE_I64 ? fuseGraphAddInteger(graph, node->bits[0])
                             : fuseGraphAddBool(graph, node->bits[0]);
}

static void addOp(Arena *arena, FuseGraph *graph, const LazyNode *node, int position,
                  const FuseValue *operands, FuseValue *results) {
  const Signature *signature = node->signature;
  const OpInfo *info = signature->op->info;
  int count = signature->results.count;
  if (signature->op->custom.run) {
    FuseType *types = NEW(arena, FuseType, count);
    for (int i = 0; i < count; i++) types[i] = signature->results.items[i]->described;
    fuseGraphAddCallOut(graph, info->name, position, (FuseValues){operands, node->operandCount}, types,
                        results, count);
    return;
  }
  FuseArgument *arguments = COPY(arena, signature->arguments, info->paramCount);
  for (int i = 0; i < info->paramCount; operands += arguments[i++].values.count)
    arguments[i].values.items = operands;
  fuseGraphAddOp(graph, info->name, arguments, info->paramCount, NULL, results, count);
}

static void pushOrigin(FuseGraph *graph, const Plan *plan, int position) {
  const LazyNode *node = plan->nodes.items[position];
  char name[NAME_BYTES];
  nameNode(plan, position, name);
  fuseGraphPushOrigin(graph, &(FuseOrigin){name, node->signature ? node->signature->op->info->name : NULL,
                                           NULL, &(FuseFrame){node->site.file, node->site.line, 0, NULL},
                                           node->site.file != NULL});
}

typedef struct {
  const Plan *plan;
  FuseGraph *graph;
} Build;

static void build(Arena *arena, void *data) {
  const Plan *plan = ((const Build *)data)->plan;
  FuseGraph *graph = ((const Build *)data)->graph;
  FuseValue **results = NEW(arena, FuseValue *, plan->nodes.count);
  for (int position = 0, edge = 0; position < plan->nodes.count; position++) {
    const LazyNode *node = plan->nodes.items[position];
    FuseValue *operands = NEW(arena, FuseValue, node->operandCount);
    for (int i = 0; i < node->operandCount; i++)
      operands[i] = results[plan->edges.items[edge++]][node->operands[i].result];
    results[position] = NEW(arena, FuseValue, node->signature ? node->signature->results.count : 1);
    pushOrigin(graph, plan, position);
    if (node->kind == NODE_OP) addOp(arena, graph, node, position, operands, results[position]);
    else results[position][0] = node->kind == NODE_WRITE ? operands[0] : addLeaf(graph, node);
    if (node->kind == NODE_WRITE) fuseGraphAddWrite(graph, operands[1], operands[2]);
    fuseGraphPopOrigin(graph);
  }
  EACH(output, plan->outputs)
    fuseGraphAddOutput(graph, results[(*output)->value.node->number][(*output)->value.result],
                       (FuseSizes){0});
  for (int i = 0; i < plan->lazy->symbolCount; i++) {
    if (!(plan->symbols >> i & 1)) continue;
    fuseGraphAddSizeInput(graph, plan->lazy->symbolNames[i]);
    fuseGraphSetSizeHint(graph, plan->lazy->symbolNames[i], plan->lazy->symbolValues[i]);
  }
}

FuseStatus *compilePlan(const Plan *plan, FuseExecutable **executable) {
  Build job = {plan, NULL};
  FuseCompileOptions options = {sizeof options, .mode = plan->lazy->options.mode};
  FuseStatus *status = fuseGraphCreate(&job.graph);
  if (!status)
    status = withArena(build, &job) ? fuseCompile(job.graph, &options, executable) : statusOutOfMemory();
  fuseGraphDestroy(job.graph);
  return status;
}

FuseStatus *relocateStatus(const Plan *plan, FuseStatus *status) {
  for (int position = 0; position < plan->nodes.count; position++) {
    char name[NAME_BYTES], mark[NAME_BYTES + 8];
    nameNode(plan, position, name);
    (void)snprintf(mark, sizeof mark, " (%s): ", name);
    const char *rest = strstr(fuseStatusGetMessage(status), mark);
    Site site = plan->nodes.items[position]->site;
    if (!rest || !site.file) continue;
    FuseStatus *moved = statusFormat(fuseStatusGetCode(status), "%s:%d%s", site.file, site.line, rest);
    fuseStatusDestroy(status);
    return moved;
  }
  return status;
}
