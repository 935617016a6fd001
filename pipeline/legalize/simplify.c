// fuse-simplify: merges equal nodes of a sorted graph, uniting their origins, and erases dead ones.
#include "dialect/origins.h"
#include "pipeline/passes.h"

typedef struct {
  MlirOperation op;
  OriginSet origins;
} Original;

typedef LIST(const void *) Key;

/// Attributes and types are unique in their context, and an attribute holds a constant's type and bits.
static void describe(Arena *arena, MlirOperation op, Key *key) {
  key->count = 0;
  PUSH(arena, *key, opName(op));
  for (int i = 0; i < operandCount(op); i++) PUSH(arena, *key, operandAt(op, i).ptr);
  for (int i = 0; i < resultCount(op); i++) PUSH(arena, *key, typeOf(resultAt(op, i)).ptr);
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    PUSH(arena, *key, attribute.name.ptr);
    PUSH(arena, *key, attribute.attribute.ptr);
  }
}

static void mergeEqualNodes(Arena *arena, MlirOperation graph) {
  Interner known = internerIn(arena);
  LIST(Original *) merged = {0};
  Key key = {0};
  EACH_OP(op, blockOf(graph, 0)) {
    if (!resultCount(op) || opIs(op, "fuse.call_out")) continue;
    describe(arena, op, &key);
    void **slot = internerSlot(&known, key.items, (size_t)key.count * sizeof *key.items);
    Original *original = *slot;
    if (!original) {
      *slot = COPY(arena, (&(Original){op, originSetIn(arena)}), 1);
      continue;
    }
    if (!original->origins.members.count) PUSH(arena, merged, original);
    originSetAdd(&original->origins, locationOf(original->op));
    originSetAdd(&original->origins, locationOf(op));
    for (int i = 0; i < resultCount(op); i++)
      mlirValueReplaceAllUsesOfWith(resultAt(op, i), resultAt(original->op, i));
    mlirOperationDestroy(op);
  }
  EACH(original, merged)
    mlirOperationSetLocation((*original)->op,
                             originSetLocation(&(*original)->origins, mlirOperationGetContext(graph)));
}

static bool run(Pass *pass) {
  EACH_OP(op, blockOf(pass->module, 0)) {
    if (!opIs(op, "fuse.graph")) continue;
    eraseDeadOps(pass->arena, op);
    mergeEqualNodes(pass->arena, op);
  }
  return true;
}

const PassInfo SIMPLIFY_PASS = {
    .name = "fuse-simplify", .summary = "Merge equal nodes and erase dead ones", .run = run};
