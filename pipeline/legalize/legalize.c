// fuse-legalize: sorts the nodes of each graph so that operands come first, or names a cycle. It also
// gives an op without an origin that of its first user, or else of the op that holds it.
#include "dialect/glue.h"
#include "dialect/origins.h"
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

typedef struct Vertex {
  MlirOperation op;
  struct Vertex *earlierEffect; ///< Call-outs keep their order.
  int visited;                  ///< How many of its predecessors the search has seen.
  enum { UNSEEN, OPEN, PLACED } state;
} Vertex;

typedef LIST(Vertex *) Path;

static bool reportCycle(Arena *arena, Path path, const Vertex *start) {
  LIST(MlirLocation) places = {0};
  LIST(const char *) notes = {0};
  for (int i = path.count - 1; i >= 0; i--) {
    PUSH(arena, places, locationOf(path.items[i]->op));
    PUSH(arena, notes, arenaFormat(arena, "'%s' is on the cycle", opName(path.items[i]->op)));
    if (path.items[i] == start) break;
  }
  glueEmitErrorWithNotes(locationOf(start->op), "the graph has a cycle", places.count, places.items,
                         notes.items);
  return false;
}

/// Each node stays where it is, unless an earlier one needs it; then it moves to just before that one.
static bool sortGraph(Arena *arena, MlirOperation graph) {
  MlirOperation end = terminatorOf(graph, 0);
  OpList ops = opsOf(arena, blockOf(graph, 0));
  Vertex *vertices = NEW(arena, Vertex, ops.count), *lastEffect = NULL;
  Table byOp = {.arena = arena};
  for (int i = 0; i < ops.count; i++) {
    vertices[i].op = ops.items[i];
    tableSet(&byOp, ops.items[i].ptr, &vertices[i]);
    if (!opIs(ops.items[i], "fuse.call_out")) continue;
    vertices[i].earlierEffect = lastEffect;
    lastEffect = &vertices[i];
  }
  Path path = {0};
  for (int i = 0; i + 1 < ops.count; i++) {
    if (vertices[i].state == UNSEEN) PUSH(arena, path, &vertices[i]);
    while (path.count) {
      Vertex *top = path.items[path.count - 1];
      top->state = OPEN;
      int next = top->visited++;
      if (next > operandCount(top->op)) {
        top->state = PLACED;
        mlirOperationMoveBefore(top->op, end);
        path.count--;
        continue;
      }
      MlirOperation producer = next ? definerOf(operandAt(top->op, next - 1)) : (MlirOperation){0};
      Vertex *needed = producer.ptr ? tableGet(&byOp, producer.ptr) : next ? NULL : top->earlierEffect;
      if (needed && needed->state == OPEN) return reportCycle(arena, path, needed);
      if (needed && needed->state == UNSEEN) PUSH(arena, path, needed);
    }
  }
  return true;
}

static bool run(Pass *pass) {
  inheritOrigins(pass->arena, pass->module);
  EACH_OP(op, blockOf(pass->module, 0))
    if (opIs(op, "fuse.graph") && !sortGraph(pass->arena, op)) return false;
  return true;
}

const PassInfo LEGALIZE_PASS = {
    .name = "fuse-legalize", .summary = "Sort the nodes of graphs, or name a cycle", .run = run};
