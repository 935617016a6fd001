// fuse-legalize: sorts the nodes of each graph, or names a cycle. It first turns strict regions into tags on
// their nodes, and gives an op without an origin that of its first user, or else of the op that holds it.
#include "pipeline/legalize/legalize.h"
#include "dialect/limits.h"
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "pipeline/graph/order.h"
#include "pipeline/passes.h"

static void inheritOrigins(Arena *arena, MlirOperation module) {
  OpList ops = opsWithin(arena, module);
  for (int i = ops.count - 1; i > 0; i--) {
    MlirOperation op = ops.items[i];
    if (hasOrigin(locationOf(op)) || !resultCount(op) || !isUsed(resultAt(op, 0))) continue;
    mlirOperationSetLocation(op, locationOf(mlirOpOperandGetOwner(mlirValueGetFirstUse(resultAt(op, 0)))));
  }
  MlirLocation unnamed = originCreate(mlirOperationGetContext(module), &(FuseOrigin){.name = "unknown"});
  for (int i = 1; i < ops.count; i++) {
    if (hasOrigin(locationOf(ops.items[i]))) continue;
    MlirLocation outer = locationOf(mlirOperationGetParentOperation(ops.items[i]));
    mlirOperationSetLocation(ops.items[i], hasOrigin(outer) ? outer : unnamed);
  }
}

static int64_t greatestStrictId(OpList ops) {
  int64_t greatest = 0;
  EACH(op, ops) {
    MlirAttribute tags = attributeOf(*op, STRICT_ATTRIBUTE);
    for (int i = 0; i < elementCount(tags); i++) {
      int64_t id = integerOf(fieldOf(elementAt(tags, i), "id"));
      if (id > greatest && id < INT32_MAX) greatest = id;
    }
  }
  return greatest;
}

bool unwrapNodes(Arena *arena, MlirOperation wrapper) {
  MlirBlock block = blockOf(wrapper, 0);
  MlirOperation yield = mlirBlockGetTerminator(block);
  for (int i = 0; i < operandCount(wrapper); i++)
    mlirValueReplaceAllUsesOfWith(argumentAt(block, i), operandAt(wrapper, i));
  for (int i = 0; i < resultCount(wrapper); i++) {
    if (operandAt(yield, i).ptr == resultAt(wrapper, i).ptr)
      return errorAt(arena, locationOf(wrapper), "the graph has a cycle: '%s' yields its own result",
                     opName(wrapper));
    mlirValueReplaceAllUsesOfWith(resultAt(wrapper, i), operandAt(yield, i));
  }
  moveOpsBefore(block, wrapper);
  mlirOperationDestroy(wrapper);
  return true;
}

/// Inner regions go first, so that each node's outermost tag ends up in front.
static bool dissolveStrictRegions(Arena *arena, MlirOperation graph) {
  OpList ops = opsWithin(arena, graph);
  int64_t id = greatestStrictId(ops);
  for (int i = ops.count - 1; i > 0; i--) {
    MlirOperation region = ops.items[i];
    if (!opIs(region, "fuse.strict")) continue;
    Builder b = builderBefore(arena, region);
    MlirAttribute tag = strictTag(&b, ++id, b.origin, !attributeOf(region, "unchecked").ptr);
    MlirAttribute tags = mlirArrayAttrGet(b.context, 1, &tag),
                  sequence = attributeOf(region, SEQUENCE_ATTRIBUTE);
    MlirOperation first = mlirBlockGetFirstOperation(blockOf(region, 0));
    if (!attributeOf(first, SEQUENCE_ATTRIBUTE).ptr) setAttribute(first, SEQUENCE_ATTRIBUTE, sequence);
    EACH_OP(node, blockOf(region, 0)) addStrictTags(arena, node, tags);
    if (!unwrapNodes(arena, region)) return false;
  }
  return true;
}

static bool checkBlock(Arena *arena, MlirBlock block, Table *defined) {
  EACH_OP(op, block) {
    if (opIs(op, "fuse.strict"))
      return errorAt(arena, locationOf(op), "a strict region is left; run fuse-legalize first");
    for (int i = 0; i < operandCount(op); i++)
      if (definerOf(operandAt(op, i)).ptr && !tableGet(defined, definerOf(operandAt(op, i)).ptr))
        return errorAt(arena, locationOf(op), "an operand is defined later; run fuse-legalize first");
    for (int region = 0; region < regionCount(op); region++)
      if (!checkBlock(arena, blockOf(op, region), defined)) return false;
    tableSet(defined, op.ptr, op.ptr);
  }
  return true;
}

bool checkSorted(Arena *arena, MlirOperation graph) {
  return checkBlock(arena, blockOf(graph, 0), &(Table){.arena = arena});
}

static bool run(Pass *pass) {
  if (!checkOpCount(pass->arena, pass->module)) return false;
  inheritOrigins(pass->arena, pass->module);
  EACH_OP(op, blockOf(pass->module, 0))
    if (opIs(op, "fuse.graph") && !(dissolveStrictRegions(pass->arena, op) && sortGraph(pass->arena, op)))
      return false;
  return true;
}

const PassInfo LEGALIZE_PASS = {
    .name = "fuse-legalize", .summary = "Sort the nodes of graphs, or name a cycle", .run = run};
