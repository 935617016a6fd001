#include "pipeline/graph/order.h"

#include "dialect/glue.h"
#include "dialect/marks.h"
#include "dialect/scalars.h"

#include <stdlib.h>

typedef struct {
  int64_t sequence;
  Vertex *vertex;
} Ranked;

static int compareRanks(const void *a, const void *b) {
  const Ranked *x = a, *y = b;
  return x->sequence != y->sequence ? (x->sequence > y->sequence) - (x->sequence < y->sequence)
                                    : (x->vertex > y->vertex) - (x->vertex < y->vertex);
}

/// A node without a number has that of the node before it.
static Ranked *bySequence(Arena *arena, const Order *order) {
  Ranked *ranked = NEW(arena, Ranked, order->count + 1);
  int64_t sequence = INT64_MIN;
  for (int i = 0; i < order->count; i++) {
    MlirAttribute number = attributeOf(order->vertices[i].op, SEQUENCE_ATTRIBUTE);
    if (number.ptr) sequence = integerOf(number);
    ranked[i] = (Ranked){sequence, &order->vertices[i]};
  }
  if (sequence != INT64_MIN) qsort(ranked, (size_t)order->count, sizeof *ranked, compareRanks);
  return ranked;
}

/// The accesses to one root that a later one may have to follow.
typedef struct {
  Vertex *write;
  VertexList readsSince;
} History;

static void follow(Arena *arena, Vertex *vertex, Vertex *earlier) {
  if (earlier && earlier != vertex) PUSH(arena, vertex->needs, earlier);
}

static void addAccess(Table *histories, Vertex *vertex, MlirValue root, bool writes) {
  Arena *arena = histories->arena;
  History *history = tableGet(histories, root.ptr);
  if (!history) tableSet(histories, root.ptr, history = NEW(arena, History, 1));
  follow(arena, vertex, history->write);
  if (!writes) {
    PUSH(arena, history->readsSince, vertex);
    return;
  }
  EACH(read, history->readsSince) follow(arena, vertex, *read);
  history->readsSince.count = 0;
  history->write = vertex;
}

static void addProducers(Arena *arena, const Order *order, Vertex *vertex, MlirOperation user) {
  for (int i = 0; i < operandCount(user); i++) {
    MlirOperation definer = definerOf(operandAt(user, i));
    Vertex *producer = definer.ptr ? tableGet(&order->byOp, definer.ptr) : NULL;
    if (producer) PUSH(arena, vertex->needs, producer);
  }
  for (int region = 0; region < regionCount(user); region++)
    EACH_OP(inner, blockOf(user, region)) addProducers(arena, order, vertex, inner);
}

Order orderOf(Aliases *aliases, MlirBlock block) {
  Arena *arena = aliases->arena;
  OpList ops = opsOf(arena, block);
  Order order = {NEW(arena, Vertex, ops.count), ops.count - 1, {.arena = arena}};
  for (int i = 0; i < order.count; i++) {
    order.vertices[i].op = ops.items[i];
    tableSet(&order.byOp, ops.items[i].ptr, &order.vertices[i]);
  }
  const Ranked *ranked = bySequence(arena, &order);
  Table histories = {.arena = arena};
  Vertex *lastCallOut = NULL;
  for (int i = 0; i < order.count; i++) {
    Vertex *vertex = ranked[i].vertex;
    Effects effects = effectsOf(aliases, vertex->op);
    if (effects.callsOut) {
      follow(arena, vertex, lastCallOut);
      lastCallOut = vertex;
    }
    EACH(root, effects.reads) addAccess(&histories, vertex, *root, false);
    EACH(root, effects.writes) addAccess(&histories, vertex, *root, true);
    vertex->orderCount = vertex->needs.count;
    addProducers(arena, &order, vertex, vertex->op);
  }
  return order;
}

/// A vertex while the block is sorted.
typedef struct {
  enum { UNSEEN, OPEN, PLACED } state;
  int visited;        ///< How many of its needs the search has seen.
  int waiting;        ///< For an early node, how many of its needs are not placed.
  VertexList waiters; ///< The early nodes that need it.
} Visit;

typedef struct {
  Arena *arena;
  Order order;
  Visit *visits;
  MlirOperation end;
  VertexList path, ready;
} Sorter;

static Visit *visitOf(const Sorter *s, const Vertex *vertex) {
  return &s->visits[vertex - s->order.vertices];
}

static bool reportCycle(const Sorter *s, const Vertex *start) {
  LIST(MlirLocation) places = {0};
  LIST(const char *) notes = {0};
  for (int i = s->path.count - 1; i >= 0; i--) {
    const Vertex *vertex = s->path.items[i];
    bool isOrdered = visitOf(s, vertex)->visited <= vertex->orderCount;
    PUSH(s->arena, places, locationOf(vertex->op));
    PUSH(s->arena, notes,
         arenaFormat(s->arena, "'%s' is on the cycle%s", opName(vertex->op),
                     isOrdered ? ", since it must follow an earlier access or call-out; sequence numbers can "
                                 "set another order"
                               : ""));
    if (vertex == start) break;
  }
  glueEmitErrorWithNotes(locationOf(start->op), "the graph has a cycle", places.count, places.items,
                         notes.items);
  return false;
}

/// Appends the vertex, and then each early node that waited only for it.
static void place(Sorter *s, Vertex *vertex) {
  s->ready.count = 0;
  PUSH(s->arena, s->ready, vertex);
  for (int i = 0; i < s->ready.count; i++) {
    Visit *visit = visitOf(s, s->ready.items[i]);
    if (visit->state == PLACED) continue;
    visit->state = PLACED;
    mlirOperationMoveBefore(s->ready.items[i]->op, s->end);
    EACH(waiter, visit->waiters)
      if (--visitOf(s, *waiter)->waiting == 0) PUSH(s->arena, s->ready, *waiter);
  }
}

/// Scalar nodes go as early as they can, and the constants that they need go first.
static void placeEarlyNodes(Sorter *s) {
  for (int i = 0; i < s->order.count; i++) {
    Vertex *vertex = &s->order.vertices[i];
    if (!isScalarNode(vertex->op)) continue;
    s->visits[i].waiting = vertex->needs.count;
    EACH(needed, vertex->needs) PUSH(s->arena, visitOf(s, *needed)->waiters, vertex);
  }
  for (int i = 0; i < s->order.count; i++) {
    Vertex *vertex = &s->order.vertices[i];
    bool isConstant = opIs(vertex->op, "fuse.constant") || opIs(vertex->op, "fuse.size");
    if (isConstant ? s->visits[i].waiters.count != 0 : isScalarNode(vertex->op) && !vertex->needs.count)
      place(s, vertex);
  }
}

/// Any other node stays where it is, unless an earlier one needs it; then it moves to just before that one.
static bool sortBlock(Aliases *aliases, MlirBlock block) {
  Sorter s = {
      .arena = aliases->arena, .order = orderOf(aliases, block), .end = mlirBlockGetTerminator(block)};
  s.visits = NEW(s.arena, Visit, s.order.count + 1);
  placeEarlyNodes(&s);
  for (int i = 0; i < s.order.count; i++) {
    if (s.visits[i].state == UNSEEN) PUSH(s.arena, s.path, &s.order.vertices[i]);
    while (s.path.count) {
      Vertex *top = s.path.items[s.path.count - 1];
      Visit *visit = visitOf(&s, top);
      if (visit->visited == top->needs.count) {
        place(&s, top);
        s.path.count--;
        continue;
      }
      if (visit->state == UNSEEN) visit->state = OPEN;
      Vertex *needed = top->needs.items[visit->visited++];
      if (visitOf(&s, needed)->state == OPEN) return reportCycle(&s, needed);
      if (visitOf(&s, needed)->state == UNSEEN) PUSH(s.arena, s.path, needed);
    }
  }
  return true;
}

bool sortGraph(Arena *arena, MlirOperation graph) {
  Aliases aliases = aliasesOf(arena, graph);
  OpList ops = opsWithin(arena, graph);
  EACH(op, ops) {
    for (int region = 0; region < regionCount(*op); region++)
      if (!sortBlock(&aliases, blockOf(*op, region))) return false;
    setAttribute(*op, SEQUENCE_ATTRIBUTE, (MlirAttribute){0});
  }
  return true;
}
