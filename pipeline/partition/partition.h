// Divides the nodes of a graph into groups that a back end supports, and the rest.
#pragma once

#include "pipeline/graph/order.h"

/// Says whether a node is supported. It is asked once about each, but for constants and sizes.
typedef struct {
  bool (*accepts)(MlirOperation node, void *data);
  void *data;
} Support;

/// In partition.c. The graph must be sorted, and have no groups yet; otherwise an error is emitted.
bool partitionGraph(Arena *arena, MlirOperation graph, Support support);

/// What the node calls: a call-out's target, or that of its innermost origin, or else its op's name.
const char *nodeTarget(Arena *arena, MlirOperation node);

/// Whether the node is copied into each group that uses it, or passed to it, instead of being a member.
bool isConstantNode(MlirOperation op);

/// The nodes of one block while they are divided. Each array has an entry for each vertex of the order.
typedef struct {
  Arena *arena;
  Order order;
  const char **refusals; ///< Why the node stays outside groups, or null.
  int *leaders;          ///< A forest whose trees are sets of nodes.
} Division;

// In binding.c.

int leaderOf(const Division *d, int node);
static inline int numberOf(const Division *d, const Vertex *vertex) {
  return (int)(vertex - d->order.vertices);
}
/// Unites the nodes that must be compiled together, or refuses them all.
void bindNodes(Division *d);

/// In growing.c. Unites sets along their edges, for as long as that makes no cycle.
void growGroups(Division *d);
/// The same file. The leaders in a stable order in which each set follows those that it needs; `*count` gets
/// how many.
int *sortSets(const Division *d, int *count);
