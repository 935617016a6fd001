// fuse-simplify: folds the size arithmetic of a sorted graph, merges equal nodes, uniting their origins, and
// erases dead ones.
#include "dialect/glue.h"
#include "dialect/marks.h"
#include "dialect/node.h"
#include "dialect/origins.h"
#include "pipeline/graph/aliases.h"
#include "pipeline/legalize/legalize.h"
#include "pipeline/passes.h"

typedef struct {
  MlirOperation op;
  OriginSet origins;
} Original;

typedef struct {
  Aliases aliases;
  Table lastWrites; ///< From a root to the last node that wrote it.
  Interner known;
  LIST(Original *) merged;
  LIST(const void *) key;
} Merger;

void foldSizes(Arena *arena, MlirOperation graph) {
  OpList ops = opsWithin(arena, graph);
  EACH(op, ops) {
    if (!(opIs(*op, "fuse.dim") || opIs(*op, "fuse.arith")) ||
        !glueSizeTypeValue(typeOf(resultAt(*op, 0))).ptr)
      continue;
    Builder b = builderBefore(arena, *op);
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0),
                                  buildValue(&b, "fuse.size", typeOf(resultAt(*op, 0)), (Values){0}));
    mlirOperationDestroy(*op);
  }
}

/// Attributes and types are unique in their context, and an attribute holds a constant's type and bits.
static void describe(Merger *m, MlirOperation op) {
  Arena *arena = m->aliases.arena;
  m->key.count = 0;
  PUSH(arena, m->key, opName(op));
  PUSH(arena, m->key, mlirOperationGetBlock(op).ptr);
  for (int i = 0; i < operandCount(op); i++) {
    MlirValue operand = operandAt(op, i);
    PUSH(arena, m->key, operand.ptr);
    if (isWritten(&m->aliases, operand) && !isView(op))
      PUSH(arena, m->key, tableGet(&m->lastWrites, rootOf(&m->aliases, operand).ptr));
  }
  for (int i = 0; i < resultCount(op); i++) PUSH(arena, m->key, typeOf(resultAt(op, i)).ptr);
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    if (refIs(mlirIdentifierStr(attribute.name), STRICT_ATTRIBUTE)) continue;
    PUSH(arena, m->key, attribute.name.ptr);
    PUSH(arena, m->key, attribute.attribute.ptr);
  }
}

/// Two tensors that are written must stay two.
static bool canMerge(Merger *m, MlirOperation op) {
  const OpInfo *info = findOp(opName(op));
  if (!resultCount(op) || regionCount(op) || !hasNoEffect(op) || (info && info->isRandom)) return false;
  for (int i = 0; i < resultCount(op); i++)
    if (!isView(op) && isWritten(&m->aliases, resultAt(op, i))) return false;
  return true;
}

/// A strict region keeps its own copy of earlier work, which may have to run before the region's kernel.
static bool isInLaterRegion(MlirOperation op, MlirOperation earlier) {
  return outermostRegion(op).ptr && outermostRegion(op).ptr != outermostRegion(earlier).ptr;
}

static void mergeNode(Merger *m, MlirOperation op) {
  Arena *arena = m->aliases.arena;
  describe(m, op);
  void **slot = internerSlot(&m->known, m->key.items, (size_t)m->key.count * sizeof *m->key.items);
  Original *original = *slot;
  if (!original || isInLaterRegion(op, original->op)) {
    *slot = COPY(arena, (&(Original){op, originSetIn(arena)}), 1);
    return;
  }
  if (!original->origins.members.count) PUSH(arena, m->merged, original);
  originSetAdd(&original->origins, locationOf(original->op));
  originSetAdd(&original->origins, locationOf(op));
  addStrictTags(arena, original->op, attributeOf(op, STRICT_ATTRIBUTE));
  for (int i = 0; i < resultCount(op); i++)
    mlirValueReplaceAllUsesOfWith(resultAt(op, i), resultAt(original->op, i));
  mlirOperationDestroy(op);
}

static void mergeEqualNodes(Merger *m, MlirBlock block) {
  EACH_OP(op, block) {
    if (opIs(op, "fuse.write")) tableSet(&m->lastWrites, rootOf(&m->aliases, operandAt(op, 0)).ptr, op.ptr);
    for (int region = 0; region < regionCount(op); region++) mergeEqualNodes(m, blockOf(op, region));
    if (canMerge(m, op)) mergeNode(m, op);
  }
}

void simplifyGraph(Arena *arena, MlirOperation graph) {
  foldSizes(arena, graph);
  eraseDeadOps(arena, graph);
  Merger m = {.aliases = aliasesOf(arena, graph), .lastWrites = {.arena = arena}, .known = internerIn(arena)};
  mergeEqualNodes(&m, blockOf(graph, 0));
  EACH(original, m.merged)
    mlirOperationSetLocation((*original)->op,
                             originSetLocation(&(*original)->origins, mlirOperationGetContext(graph)));
}

static bool run(Pass *pass) {
  EACH_OP(op, blockOf(pass->module, 0)) {
    if (!opIs(op, "fuse.graph")) continue;
    if (!checkSorted(pass->arena, op)) return false;
    simplifyGraph(pass->arena, op);
  }
  return true;
}

const PassInfo SIMPLIFY_PASS = {
    .name = "fuse-simplify", .summary = "Fold sizes, merge equal nodes and erase dead ones", .run = run};
