// Adding branches, loops and strict regions to a graph.
#include "capi/handles.h"
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "dialect/scalars.h"
#include "dialect/verify.h"

/// Printed text must parse again, and the passes recurse over blocks.
enum { MAX_BLOCK_DEPTH = 100 };

typedef struct {
  bool isLoop;
  FuseValues values;
} Request;

static bool takeCondition(Addition *a, FuseValues given, ValueList *values) {
  if (!takeValues(a, given, values) || !values->count) return false;
  return isCondition(a->graph->pool, typeOf(values->items[0])) ||
         failAddition(a, "a condition must be a bool or a tensor of one, not %s",
                      typeString(a->b.arena, typeOf(values->items[0])));
}

/// `like` may be null; otherwise the tensors must match those in number, dtypes and sizes.
static bool takeTensors(Addition *a, FuseValues given, const ValueList *like, ValueList *values) {
  if (!takeValues(a, given, values)) return false;
  if (like && like->count != values->count)
    return failAddition(a, "%d tensors must be passed on, not %d", like->count, values->count);
  for (int i = 0; i < values->count; i++) {
    MlirType type = typeOf(values->items[i]);
    if (!isGraphTensor(type))
      return failAddition(a, "value %d must be a tensor, not %s", i, typeString(a->b.arena, type));
    if (like && !differInStrides(a->graph->pool, type, typeOf(like->items[i])))
      return failAddition(a, "value %d is %s, which does not match %s", i, typeString(a->b.arena, type),
                          typeString(a->b.arena, typeOf(like->items[i])));
  }
  return true;
}

static MlirBlock newBlock(Addition *a, const OpenOp *open) {
  TypeList types = open->isLoop ? typesOf(a->b.arena, open->operands) : (TypeList){0};
  MlirBlock block = builderInNewBlock(&a->b, types.count, types.items).block;
  for (int i = 0; a->results && i < types.count; i++) a->results[i].impl = argumentAt(block, i).ptr;
  return block;
}

static void begin(Addition *a) {
  const Request *request = a->request;
  FuseGraph *graph = a->graph;
  OpenOp open = {.isLoop = request->isLoop,
                 .origin = a->b.origin,
                 .sequence = graph->sequence,
                 .strictTags = openStrictTags(graph)};
  if (graph->openOps.count == MAX_BLOCK_DEPTH) {
    failAddition(a, "branches and loops are nested more than %d deep", MAX_BLOCK_DEPTH);
    return;
  }
  if (!(open.isLoop ? takeTensors(a, request->values, NULL, &open.operands)
                    : takeCondition(a, request->values, &open.operands)))
    return;
  open.blocks[0] = newBlock(a, &open);
  PUSH(a->b.arena, graph->openOps, open);
}

/// The innermost open op, if it is of the request's kind and in its block `region`.
static OpenOp *takeOpenOp(Addition *a, int region) {
  const Request *request = a->request;
  OpenOp *open = a->graph->openOps.count ? &a->graph->openOps.items[a->graph->openOps.count - 1] : NULL;
  if (open && open->isLoop == request->isLoop && (open->blocks[1].ptr != NULL) == region) return open;
  failAddition(a, "the %s block of a %s is not the one that is open", region ? "second" : "first",
               request->isLoop ? "loop" : "branch");
  return NULL;
}

static void yield(Addition *a, const OpenOp *open, ValueList values) {
  Builder b = builderAtEnd(a->b.arena, openBlock(a->graph), open->origin);
  buildOp(&b, "fuse.yield", (OpParts){.operands = ALL(values)});
}

static void beginSecond(Addition *a) {
  const Request *request = a->request;
  OpenOp *open = takeOpenOp(a, 0);
  ValueList values = {0};
  if (!open || !(open->isLoop ? takeCondition(a, request->values, &values)
                              : takeTensors(a, request->values, NULL, &values)))
    return;
  yield(a, open, values);
  open->blocks[1] = newBlock(a, open);
}

static void end(Addition *a) {
  const Request *request = a->request;
  const OpenOp *open = takeOpenOp(a, 1);
  if (!open) return;
  ValueList like = open->isLoop ? open->operands
                                : operandsOf(a->b.arena, mlirBlockGetTerminator(open->blocks[0])),
            values = {0};
  if (!takeTensors(a, request->values, &like, &values)) return;
  yield(a, open, values);
  TypeList types = typesOf(a->b.arena, like);
  a->b.origin = open->origin;
  Fields fields = FIELDS({SEQUENCE_ATTRIBUTE, open->sequence}, {STRICT_ATTRIBUTE, open->strictTags});
  MlirOperation op =
      buildOp(&a->b, open->isLoop ? "fuse.while" : "fuse.if",
              (OpParts){ALL(open->operands), ALL(types), fields, {LENGTH(open->blocks), open->blocks}});
  a->graph->openOps.count--;
  for (int i = 0; i < types.count; i++) a->results[i].impl = resultAt(op, i).ptr;
}

void fuseGraphBeginIf(FuseGraph *graph, FuseValue condition) {
  addToGraph(graph, "fuse.if", begin, &(Request){false, {&condition, 1}}, NULL, 0);
}

void fuseGraphBeginElse(FuseGraph *graph, FuseValues yielded) {
  addToGraph(graph, "fuse.if", beginSecond, &(Request){false, yielded}, NULL, 0);
}

void fuseGraphEndIf(FuseGraph *graph, FuseValues yielded, FuseValue *results) {
  addToGraph(graph, "fuse.if", end, &(Request){false, yielded}, results, yielded.count);
}

void fuseGraphBeginWhile(FuseGraph *graph, FuseValues initial, FuseValue *carried) {
  addToGraph(graph, "fuse.while", begin, &(Request){true, initial}, carried, initial.count);
}

void fuseGraphBeginLoopBody(FuseGraph *graph, FuseValue condition, FuseValue *carried) {
  const OpenOp *open = graph && graph->openOps.count ? &graph->openOps.items[graph->openOps.count - 1] : NULL;
  addToGraph(graph, "fuse.while", beginSecond, &(Request){true, {&condition, 1}}, carried,
             open && open->isLoop && !graph->error ? open->operands.count : 0);
}

void fuseGraphEndWhile(FuseGraph *graph, FuseValues next, FuseValue *results) {
  addToGraph(graph, "fuse.while", end, &(Request){true, next}, results, next.count);
}

static void abandon(Addition *a) {
  FuseGraph *graph = a->graph;
  if (!graph->openOps.count) {
    failAddition(a, "no branch or loop is open");
    return;
  }
  const OpenOp *open = &graph->openOps.items[graph->openOps.count - 1];
  for (int i = 0; i < LENGTH(open->blocks); i++)
    if (open->blocks[i].ptr) PUSH(a->b.arena, graph->abandoned, open->blocks[i]);
  graph->openOps.count--;
}

void fuseGraphAbandonBlock(FuseGraph *graph) { addToGraph(graph, "block", abandon, NULL, NULL, 0); }

typedef struct {
  const FuseOrigin *origin;
  bool checked;
} RegionRequest;

static void resumeStrict(Addition *a) {
  FuseGraph *graph = a->graph;
  int region = *(const int *)a->request;
  if (region < 1 || region > graph->regions.count)
    failAddition(a, "%d is not a strict region of this graph", region);
  else if (graph->openRegions.count == MAX_BLOCK_DEPTH)
    failAddition(a, "strict regions are nested more than %d deep", MAX_BLOCK_DEPTH);
  else PUSH(a->b.arena, graph->openRegions, graph->regions.items[region - 1]);
}

static void beginStrict(Addition *a) {
  const RegionRequest *request = a->request;
  if (request->origin && !takeOrigin(a, request->origin, &a->b.origin)) return;
  PUSH(a->b.arena, a->graph->regions,
       strictTag(&a->b, a->graph->regions.count + 1, a->b.origin, request->checked));
  a->request = &a->graph->regions.count;
  resumeStrict(a);
}

static void endStrict(Addition *a) {
  if (a->graph->openRegions.count) a->graph->openRegions.count--;
  else failAddition(a, "no strict region is open");
}

void fuseGraphBeginStrict(FuseGraph *graph, const FuseOrigin *origin, bool checked) {
  addToGraph(graph, "fuse.strict", beginStrict, &(RegionRequest){origin, checked}, NULL, 0);
}

void fuseGraphEndStrict(FuseGraph *graph) { addToGraph(graph, "fuse.strict", endStrict, NULL, NULL, 0); }

int fuseGraphGetStrictRegion(const FuseGraph *graph) {
  if (!graph || !graph->openRegions.count) return 0;
  return (int)integerOf(fieldOf(graph->openRegions.items[graph->openRegions.count - 1], "id"));
}

void fuseGraphResumeStrict(FuseGraph *graph, int region) {
  addToGraph(graph, "fuse.strict", resumeStrict, &region, NULL, 0);
}
