#include "pipeline/graph/aliases.h"

#include "dialect/node.h"

bool isView(MlirOperation op) {
  const OpInfo *info = op.ptr ? findOp(opName(op)) : NULL;
  return info && info->isView;
}

/// The value whose memory this one is made from, or null.
static MlirValue sourceOf(MlirValue value) {
  MlirOperation op = definerOf(value);
  if (isView(op) || opIs(op, "fuse.write")) return operandAt(op, 0);
  if (opIs(op, "fuse.group")) return operandAt(terminatorOf(op, 0), (int)mlirOpResultGetResultNumber(value));
  if (!op.ptr && opIs(scopeOf(value), "fuse.group"))
    return operandAt(scopeOf(value), (int)mlirBlockArgumentGetArgNumber(value));
  return (MlirValue){0};
}

MlirValue rootOf(Aliases *aliases, MlirValue value) {
  MlirValue root = value;
  // Each value on the way is its own root for the moment, which ends the walk round a cycle.
  for (MlirValue source; !tableGet(&aliases->roots, root.ptr); root = source.ptr ? source : root) {
    tableSet(&aliases->roots, root.ptr, root.ptr);
    source = sourceOf(root);
  }
  root.ptr = tableGet(&aliases->roots, root.ptr);
  for (; value.ptr != root.ptr && tableGet(&aliases->roots, value.ptr) == value.ptr; value = sourceOf(value))
    tableSet(&aliases->roots, value.ptr, root.ptr);
  return root;
}

bool isWritten(Aliases *aliases, MlirValue value) {
  return aliases->written.count && tableGet(&aliases->written, rootOf(aliases, value).ptr);
}

Aliases aliasesOf(Arena *arena, MlirOperation graph) {
  Aliases aliases = {arena, {.arena = arena}, {.arena = arena}};
  OpList ops = opsWithin(arena, graph);
  EACH(op, ops)
    if (opIs(*op, "fuse.write")) tableSet(&aliases.written, rootOf(&aliases, operandAt(*op, 0)).ptr, op->ptr);
  return aliases;
}

static bool readsElements(MlirOperation op) {
  MlirOperation wrapper = opIs(op, "fuse.yield") ? mlirOperationGetParentOperation(op) : op;
  return !isView(op) && !opIs(op, "fuse.dim") && !opIs(wrapper, "fuse.group");
}

static void addEffects(Aliases *aliases, MlirOperation op, Effects *effects) {
  effects->callsOut |= opIs(op, "fuse.call_out");
  for (int i = 0; i < operandCount(op); i++) {
    if (!isWritten(aliases, operandAt(op, i)) || !readsElements(op)) continue;
    ValueList *list = i == 0 && opIs(op, "fuse.write") ? &effects->writes : &effects->reads;
    PUSH(aliases->arena, *list, rootOf(aliases, operandAt(op, i)));
  }
  for (int region = 0; region < regionCount(op); region++)
    EACH_OP(inner, blockOf(op, region)) addEffects(aliases, inner, effects);
}

Effects effectsOf(Aliases *aliases, MlirOperation node) {
  Effects effects = {0};
  addEffects(aliases, node, &effects);
  return effects;
}
