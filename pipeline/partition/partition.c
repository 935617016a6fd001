// fuse-partition: puts the supported nodes of each sorted graph into `fuse.group` ops.
#include "pipeline/partition/partition.h"

#include "dialect/glue.h"
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "pipeline/legalize/legalize.h"
#include "pipeline/passes.h"

#include <string.h>

/// A literal of more elements is passed to the groups that use it.
enum { MAX_COPIED_ELEMENTS = 256 };

typedef struct {
  Arena *arena;
  Aliases aliases;
  Support support;
  Table refusals; ///< From a node to why it is not supported.
} Partitioner;

bool isConstantNode(MlirOperation op) {
  return opIs(op, "fuse.constant") || opIs(op, "fuse.size") || opIs(op, "fuse.literal");
}

static bool isCopied(Partitioner *p, MlirOperation op) {
  if (!opIs(op, "fuse.literal")) return isConstantNode(op);
  return mlirElementsAttrGetNumElements(attributeOf(op, "value")) <= MAX_COPIED_ELEMENTS &&
         !isWritten(&p->aliases, resultAt(op, 0));
}

/// Returns whether all in the block is supported.
static bool askAbout(Partitioner *p, MlirBlock block) {
  bool all = true;
  MlirOperation end = mlirBlockGetTerminator(block);
  EACH_OP(op, block) {
    if (op.ptr == end.ptr || isConstantNode(op)) continue;
    const char *refusal = p->support.accepts(op, p->support.data) ? NULL : "it is not supported";
    for (int region = 0; region < regionCount(op); region++)
      if (!askAbout(p, blockOf(op, region)) && !refusal) refusal = "not all in its blocks is supported";
    if (refusal) tableSet(&p->refusals, op.ptr, refusal);
    all &= !refusal;
  }
  return all;
}

/// Whether the node uses a scalar or a handle that a node outside its block gives.
static bool capturesNonTensor(Arena *arena, MlirOperation node) {
  ValueList used = valuesUsedBy(arena, node);
  EACH(value, used) {
    MlirOperation producer = definerOf(*value);
    if (producer.ptr && !isConstantNode(producer) && !isGraphTensor(typeOf(*value)) &&
        mlirOperationGetBlock(producer).ptr != mlirOperationGetBlock(node).ptr)
      return true;
  }
  return false;
}

typedef struct {
  Builder body;
  Table inside; ///< From a value outside to its argument or its copy.
  ValueList inputs;
} Group;

static MlirValue valueInside(Partitioner *p, Group *group, MlirValue value) {
  MlirValue inside = {tableGet(&group->inside, value.ptr)};
  if (inside.ptr) return inside;
  if (isCopied(p, definerOf(value))) {
    MlirOperation copy = mlirOperationClone(definerOf(value));
    insertOp(&group->body, copy);
    inside = resultAt(copy, 0);
  } else {
    PUSH(p->arena, group->inputs, value);
    inside = mlirBlockAddArgument(group->body.block, typeOf(value), mlirValueGetLocation(value));
  }
  tableSet(&group->inside, value.ptr, inside.ptr);
  return inside;
}

static bool isInBlock(MlirOperation op, MlirBlock block) {
  while (op.ptr && mlirOperationGetBlock(op).ptr != block.ptr) op = mlirOperationGetParentOperation(op);
  return op.ptr;
}

static void addMember(Partitioner *p, Group *group, MlirOperation member) {
  OpList users = opsWithin(p->arena, member);
  EACH(user, users) {
    for (int i = 0; i < operandCount(*user); i++) {
      MlirValue value = operandAt(*user, i);
      bool isMembers =
          definerOf(value).ptr && mlirOperationGetBlock(definerOf(value)).ptr == group->body.block.ptr;
      if (!isMembers && !isWithin(scopeOf(value), member))
        mlirOperationSetOperand(*user, i, valueInside(p, group, value));
    }
  }
  mlirOperationRemoveFromParent(member);
  insertOp(&group->body, member);
}

typedef struct {
  MlirOperation user;
  int operand, result;
} Escape;

static void buildGroup(Partitioner *p, OpList members, MlirOperation end) {
  Arena *arena = p->arena;
  Builder b = builderBefore(arena, end);
  OriginSet origins = originSetIn(arena);
  EACH(member, members) originSetAdd(&origins, locationOf(*member));
  b.origin = originSetLocation(&origins, b.context);
  Group group = {builderInNewBlock(&b, 0, NULL), {.arena = arena}, {0}};
  EACH(member, members) addMember(p, &group, *member);
  ValueList yielded = {0};
  LIST(Escape) escapes = {0};
  EACH(member, members) {
    for (int i = 0; i < resultCount(*member); i++) {
      int before = escapes.count;
      for (MlirOpOperand use = mlirValueGetFirstUse(resultAt(*member, i)); use.ptr;
           use = mlirOpOperandGetNextUse(use))
        if (!isInBlock(mlirOpOperandGetOwner(use), group.body.block))
          PUSH(arena, escapes,
               (Escape){mlirOpOperandGetOwner(use), (int)mlirOpOperandGetOperandNumber(use), yielded.count});
      if (escapes.count > before) PUSH(arena, yielded, resultAt(*member, i));
    }
  }
  buildOp(&group.body, "fuse.yield", (OpParts){.operands = ALL(yielded)});
  TypeList types = typesOf(arena, yielded);
  MlirOperation op =
      buildOp(&b, "fuse.group", (OpParts){ALL(group.inputs), ALL(types), {0}, BLOCKS(group.body.block)});
  EACH(escape, escapes) mlirOperationSetOperand(escape->user, escape->operand, resultAt(op, escape->result));
}

static void partitionBlock(Partitioner *p, MlirBlock block) {
  Arena *arena = p->arena;
  MlirOperation end = mlirBlockGetTerminator(block);
  bool isNested = opIs(end, "fuse.yield");
  Division d = {arena, orderOf(&p->aliases, block), NULL, NULL};
  d.refusals = NEW(arena, const char *, d.order.count + 1);
  d.leaders = NEW(arena, int, d.order.count + 1);
  for (int i = 0; i < d.order.count; i++) {
    MlirOperation node = d.order.vertices[i].op;
    d.leaders[i] = i;
    d.refusals[i] = tableGet(&p->refusals, node.ptr);
    if (!d.refusals[i] && isNested && capturesNonTensor(arena, node))
      d.refusals[i] = "a value that is not a tensor binds it to a node outside its block";
  }
  MlirOperation giver = operandCount(end) ? definerOf(operandAt(end, 0)) : (MlirOperation){0};
  const Vertex *condition = giver.ptr ? tableGet(&d.order.byOp, giver.ptr) : NULL;
  if (condition && !isConstantNode(giver) && !isGraphTensor(typeOf(operandAt(end, 0))) && isNested)
    d.refusals[numberOf(&d, condition)] = "it gives a scalar to a loop that is not in a group";
  bindNodes(&d);
  growGroups(&d);

  int count;
  const int *sorted = sortSets(&d, &count);
  OpList *members = NEW(arena, OpList, d.order.count + 1);
  for (int i = 0; i < d.order.count; i++) {
    MlirOperation node = d.order.vertices[i].op;
    if (isConstantNode(node)) mlirOperationMoveBefore(node, end);
    else PUSH(arena, members[leaderOf(&d, i)], node);
    for (int region = 0; d.refusals[i] && region < regionCount(node); region++)
      partitionBlock(p, blockOf(node, region));
  }
  for (int i = 0; i < count; i++) {
    MlirOperation node = d.order.vertices[sorted[i]].op;
    if (isConstantNode(node)) continue;
    if (!d.refusals[sorted[i]]) {
      buildGroup(p, members[sorted[i]], end);
      continue;
    }
    setAttribute(node, UNSUPPORTED_ATTRIBUTE,
                 mlirStringAttrGet(mlirOperationGetContext(node), stringRef(d.refusals[sorted[i]])));
    mlirOperationMoveBefore(node, end);
  }
}

bool partitionGraph(Arena *arena, MlirOperation graph, Support support) {
  if (!checkSorted(arena, graph)) return false;
  OpList ops = opsWithin(arena, graph);
  EACH(op, ops)
    if (opIs(*op, "fuse.group") || attributeOf(*op, UNSUPPORTED_ATTRIBUTE).ptr)
      return errorAt(arena, locationOf(*op), "the graph is partitioned already");
  // A size then has no operands, and is copied to its users like a constant.
  foldSizes(arena, graph);
  eraseDeadOps(arena, graph);
  Partitioner p = {arena, aliasesOf(arena, graph), support, {.arena = arena}};
  askAbout(&p, blockOf(graph, 0));
  partitionBlock(&p, blockOf(graph, 0));
  simplifyGraph(arena, graph);
  return true;
}

const char *nodeTarget(Arena *arena, MlirOperation node) {
  if (opIs(node, "fuse.call_out")) return stringOf(attributeOf(node, "target"));
  OriginSet origins = originSetIn(arena);
  originSetAdd(&origins, locationOf(node));
  const char *target =
      origins.members.count ? originRead(arena, origins.members.items[origins.members.count - 1]).target : "";
  return *target ? target : opName(node);
}

static bool isListed(const char *list, const char *name) {
  size_t length = strlen(name);
  for (const char *at = list; length && (at = strstr(at, name)); at++)
    if ((at == list || at[-1] == ',') && (at[length] == ',' || !at[length])) return true;
  return false;
}

static bool isNamed(const Pass *pass, const char *option, MlirOperation node) {
  const char *list = passOption(pass, option);
  return *list && (isListed(list, opName(node)) || isListed(list, nodeTarget(pass->arena, node)));
}

static bool acceptsListed(MlirOperation node, void *pass) {
  bool isOffered =
      *passOption(pass, "supported") ? isNamed(pass, "supported", node) : !opIs(node, "fuse.call_out");
  return isOffered && !isNamed(pass, "unsupported", node);
}

static bool run(Pass *pass) {
  EACH_OP(op, blockOf(pass->module, 0))
    if (opIs(op, "fuse.graph") && !partitionGraph(pass->arena, op, (Support){acceptsListed, pass}))
      return false;
  return true;
}

const PassInfo PARTITION_PASS = {
    .name = "fuse-partition",
    .summary = "Put the supported nodes of graphs into groups",
    .options = {{"supported",
                 "The ops and targets that are supported, with commas between; by default all but call-outs",
                 ""},
                {"unsupported", "Ops and targets that are not", ""}},
    .run = run,
};
