// Merges sets of supported nodes, from consumers to producers.
//
// Two sets that an edge joins may merge unless another path joins them too. Each set has a level that no edge
// lowers, so only the levels between theirs are searched, from whichever end finishes sooner.
#include "pipeline/partition/partition.h"

/// A search gives up after this many edges from each end, and the sets stay apart. That keeps the time
/// linear.
enum { FIRST_BUDGET = 8, LAST_BUDGET = 2048 };

typedef struct Edge {
  int node;
  struct Edge *next;
} Edge;

/// Indexes a set's two lists of edges.
enum { TO_USERS, TO_NEEDS };

typedef struct {
  Edge *first[2], *last[2];
  int level, search; ///< `search` is the last one that reached it.
} Set;

typedef struct {
  Division *d;
  Set *sets;
  int *reached, reachedCount, searches;
} Grower;

static void append(Set *set, int side, Edge *first, Edge *last) {
  if (!first) return;
  *(set->first[side] ? &set->last[side]->next : &set->first[side]) = first;
  set->last[side] = last;
}

static void addEdge(Arena *arena, Set *set, int side, int node) {
  Edge *edge = COPY(arena, (&(Edge){node, NULL}), 1);
  append(set, side, edge, edge);
}

static Set *setsOf(const Division *d) {
  Set *sets = NEW(d->arena, Set, d->order.count + 1);
  for (int i = 0; i < d->order.count; i++) {
    EACH(needed, d->order.vertices[i].needs) {
      if (isConstantNode((*needed)->op)) continue;
      addEdge(d->arena, &sets[leaderOf(d, i)], TO_NEEDS, numberOf(d, *needed));
      addEdge(d->arena, &sets[leaderOf(d, numberOf(d, *needed))], TO_USERS, i);
    }
  }
  return sets;
}

int *sortSets(const Division *d, int *count) {
  Set *sets = setsOf(d);
  int *sorted = NEW(d->arena, int, d->order.count + 1), *path = NEW(d->arena, int, d->order.count + 1);
  *count = 0;
  for (int i = 0; i < d->order.count; i++) {
    int depth = 0;
    for (int next = leaderOf(d, i);;) {
      if (!sets[next].search) sets[path[depth++] = next].search = 1;
      while (depth && !sets[path[depth - 1]].first[TO_NEEDS]) sorted[(*count)++] = path[--depth];
      if (!depth) break;
      Edge **edge = &sets[path[depth - 1]].first[TO_NEEDS];
      next = leaderOf(d, (*edge)->node);
      *edge = (*edge)->next;
    }
  }
  return sorted;
}

typedef enum { NO_OTHER_PATH, OTHER_PATH, UNDECIDED } Verdict;

/// Follows the edges of one set. Those within it, and repeats of the one before, are dropped on the way.
static Verdict visit(Grower *g, int from, int goal, int side, int *budget) {
  Set *set = &g->sets[from];
  int previous = from;
  set->search = g->searches;
  for (Edge **link = &set->first[side], *kept = NULL; *link;) {
    int next = leaderOf(g->d, (*link)->node), level = g->sets[next].level, limit = g->sets[goal].level;
    if (next == from || next == previous) {
      if (!(*link = (*link)->next)) set->last[side] = kept;
      continue;
    }
    if (next == goal && from != g->reached[0]) return OTHER_PATH;
    if (--*budget < 0) return UNDECIDED;
    if (next != goal && g->sets[next].search != g->searches &&
        (side == TO_USERS ? level <= limit : level >= limit)) {
      g->sets[next].search = g->searches;
      g->reached[g->reachedCount++] = next;
    }
    previous = next;
    kept = *link;
    link = &kept->next;
  }
  return NO_OTHER_PATH;
}

/// If there is no other path, all that was reached moves to the goal's level, so that the two can merge.
static Verdict search(Grower *g, int start, int goal, int side, int budget) {
  g->searches++;
  g->reached[0] = start;
  g->reachedCount = 1;
  for (int i = 0; i < g->reachedCount; i++) {
    Verdict verdict = visit(g, g->reached[i], goal, side, &budget);
    if (verdict != NO_OTHER_PATH) return verdict;
  }
  for (int i = 0; i < g->reachedCount; i++) g->sets[g->reached[i]].level = g->sets[goal].level;
  return NO_OTHER_PATH;
}

static bool tryMerge(Grower *g, int producer, int consumer) {
  Verdict verdict = UNDECIDED;
  for (int budget = FIRST_BUDGET; verdict == UNDECIDED && budget <= LAST_BUDGET; budget *= 4) {
    verdict = search(g, producer, consumer, TO_USERS, budget);
    if (verdict == UNDECIDED) verdict = search(g, consumer, producer, TO_NEEDS, budget);
  }
  if (verdict != NO_OTHER_PATH) return false;
  g->d->leaders[producer] = consumer;
  const Set *merged = &g->sets[producer];
  for (int side = 0; side < 2; side++)
    append(&g->sets[consumer], side, merged->first[side], merged->last[side]);
  return true;
}

void growGroups(Division *d) {
  int count;
  const int *sorted = sortSets(d, &count);
  Grower g = {d, setsOf(d), NEW(d->arena, int, d->order.count + 1), 0, 0};
  for (int i = 0; i < count; i++) g.sets[sorted[i]].level = i;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = d->order.count - 1; i >= 0; i--) {
      EACH(needed, d->order.vertices[i].needs) {
        int node = numberOf(d, *needed), producer = leaderOf(d, node), consumer = leaderOf(d, i);
        if (!d->refusals[i] && !d->refusals[node] && !isConstantNode((*needed)->op) && producer != consumer)
          changed |= tryMerge(&g, producer, consumer);
      }
    }
  }
}
