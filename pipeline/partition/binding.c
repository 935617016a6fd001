// Only tensors cross the boundary of a group. So a node that gives anything else is bound to its users, and
// with them to every node on a path between two of them.
#include "dialect/types.h"
#include "pipeline/partition/partition.h"

int leaderOf(const Division *d, int node) {
  while (d->leaders[node] != node) node = d->leaders[node] = d->leaders[d->leaders[node]];
  return node;
}

static void unite(Division *d, int a, int b) { d->leaders[leaderOf(d, a)] = leaderOf(d, b); }

/// A node in the depth-first search for cycles among the sets.
typedef struct {
  LIST(int) needs;
  int visited, found,
      lowest; ///< `found` counts from 1, and `lowest` is the least such number that it reaches.
  bool isOpen;
} Search;

/// Tarjan's algorithm. A set is on a cycle exactly if it lies on a path between two members of another.
static void uniteCycles(Division *d) {
  Search *sets = NEW(d->arena, Search, d->order.count);
  for (int i = 0; i < d->order.count; i++)
    EACH(needed, d->order.vertices[i].needs)
      PUSH(d->arena, sets[leaderOf(d, i)].needs, leaderOf(d, numberOf(d, *needed)));
  int *path = NEW(d->arena, int, d->order.count), *open = NEW(d->arena, int, d->order.count), found = 0,
      opened = 0;
  for (int start = 0; start < d->order.count; start++) {
    int depth = 0;
    if (!sets[start].found) path[depth++] = start;
    while (depth) {
      int top = path[depth - 1];
      Search *set = &sets[top];
      if (!set->found) {
        set->found = set->lowest = ++found;
        set->isOpen = true;
        open[opened++] = top;
      }
      if (set->visited < set->needs.count) {
        const Search *needed = &sets[set->needs.items[set->visited]];
        if (!needed->found) path[depth++] = set->needs.items[set->visited];
        else set->visited++;
        if (needed->isOpen && needed->lowest < set->lowest) set->lowest = needed->lowest;
        continue;
      }
      for (depth--; set->lowest == set->found && set->isOpen;) {
        sets[open[--opened]].isOpen = false;
        unite(d, open[opened], top);
      }
    }
  }
}

void bindNodes(Division *d) {
  bool bindsAny = false;
  for (int i = 0; i < d->order.count; i++) {
    const Vertex *vertex = &d->order.vertices[i];
    for (int j = vertex->orderCount; j < vertex->needs.count; j++) {
      MlirOperation producer = vertex->needs.items[j]->op;
      if (isConstantNode(producer) || givesOnlyTensors(producer)) continue;
      unite(d, numberOf(d, vertex->needs.items[j]), i);
      bindsAny = true;
    }
  }
  if (!bindsAny) return;
  uniteCycles(d);
  const char **causes = NEW(d->arena, const char *, d->order.count);
  int *leaders = NEW(d->arena, int, d->order.count);
  for (int i = 0; i < d->order.count; i++) {
    leaders[i] = leaderOf(d, i);
    if (d->refusals[i] && !causes[leaders[i]])
      causes[leaders[i]] =
          arenaFormat(d->arena, "a value that is not a tensor binds it to '%s', which is not in a group",
                      opName(d->order.vertices[i].op));
  }
  for (int i = 0; i < d->order.count; i++) {
    if (!d->refusals[i]) d->refusals[i] = causes[leaders[i]];
    d->leaders[i] = d->refusals[i] ? i : leaders[i];
  }
}
