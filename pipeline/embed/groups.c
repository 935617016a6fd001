// Grows groups along a block. A group runs where its last member stood, so it ends before any op of the
// host's that uses its values, or that could tell that its members have moved.
#include "pipeline/embed/embed.h"
#include "pipeline/pass.h"
#include "pipeline/prepare/normalize.h"

typedef struct {
  Arena *arena;
  Group group;
  Table members;
  Role role;
  bool isOrdered; ///< Whether it must keep its place among the host's effects.
} Grower;

static bool usesGroup(const Grower *g, MlirOperation op) {
  ValueList values = valuesUsedBy(g->arena, op);
  EACH(value, values)
    if (definerOf(*value).ptr && tableGet(&g->members, definerOf(*value).ptr)) return true;
  return false;
}

bool isInGroup(const Table *members, MlirOperation op) {
  while (op.ptr && !tableGet(members, op.ptr)) op = mlirOperationGetParentOperation(op);
  return op.ptr;
}

bool isUsedOutside(const Table *members, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    if (!isInGroup(members, mlirOpOperandGetOwner(use))) return true;
  return false;
}

static bool isUsedInside(const Table *members, MlirOperation op) {
  for (int i = 0; i < resultCount(op); i++)
    for (MlirOpOperand use = mlirValueGetFirstUse(resultAt(op, i)); use.ptr;
         use = mlirOpOperandGetNextUse(use))
      if (isInGroup(members, mlirOpOperandGetOwner(use))) return true;
  return false;
}

/// False if the group must end before the op.
static bool pass(Grower *g, MlirOperation op, const Findings *findings) {
  const char *reason;
  bool isOpen = g->group.members.count,
       uses = isOpen && (usesGroup(g, op) || (g->role == ROLE_BUFFERS && opIs(op, "memref.load")));
  Role role = tableGet(&findings->refusals, op.ptr) ? ROLE_HOST : roleOf(g->arena, op, &reason);
  if (isOpen && tableGet(&findings->starts, op.ptr)) return false;
  if (g->role == ROLE_TENSORS && opIs(op, "memref.load")) role = ROLE_HOST;
  if (role == ROLE_HOST || (role == ROLE_SCALAR && !uses)) {
    if (g->role == ROLE_BUFFERS && opIs(op, "memref.dealloc")) {
      PUSH(g->arena, g->group.followers, op);
      return true;
    }
    bool allocates = opIs(op, "memref.alloc") || opIs(op, "memref.alloca");
    return !uses && (!g->isOrdered || allocates || glueIsPure(op));
  }
  if (role != ROLE_SCALAR && isOpen && role != g->role) return false;
  // Only a call can tell whether its views overlap, so they must be the group's inputs.
  if (isOpen && (clashOf(g->arena, op) || clashOf(g->arena, g->group.members.items[0]))) return false;
  if (role != ROLE_SCALAR) g->role = role;
  g->isOrdered |= role == ROLE_BUFFERS || findings->seesMemory || assertionsOf(g->arena, op).count;
  PUSH(g->arena, g->group.members, op);
  tableSet(&g->members, op.ptr, op.ptr);
  return true;
}

/// Scalars and sizes that only the host needs are its own to compute.
static void releaseScalars(Grower *g) {
  OpList all = g->group.members, kept = {0};
  const char *reason;
  bool isLast = true;
  for (int i = all.count - 1; i >= 0; i--) {
    MlirOperation op = all.items[i];
    bool canWait = isLast || !opIs(op, "memref.load");
    if (canWait && resultCount(op) && roleOf(g->arena, op, &reason) == ROLE_SCALAR &&
        !isUsedInside(&g->members, op))
      tableSet(&g->members, op.ptr, NULL);
    else isLast = false;
  }
  EACH(op, all) {
    if (tableGet(&g->members, op->ptr)) PUSH(g->arena, kept, *op);
    else PUSH(g->arena, g->group.followers, *op);
  }
  g->group.members = kept;
}

Group nextGroup(Arena *arena, MlirOperation *next, const Findings *findings) {
  while (next->ptr) {
    Grower g = {.arena = arena, .members = {.arena = arena}};
    while (next->ptr && pass(&g, *next, findings)) *next = mlirOperationGetNextInBlock(*next);
    releaseScalars(&g);
    EACH(op, g.group.members)
      if (holdsWork(arena, *op)) return g.group;
  }
  return (Group){0};
}
