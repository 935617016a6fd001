// What must run before what in one block of a graph, and a stable order that keeps to it.
#pragma once

#include "pipeline/graph/aliases.h"

typedef struct Vertex Vertex;
typedef LIST(Vertex *) VertexList;

struct Vertex {
  MlirOperation op;
  /// The earlier call-out and the earlier accesses that conflict with its own, then the producers of its
  /// values.
  VertexList needs;
  int orderCount; ///< How many of `needs` are not producers.
};

typedef struct {
  Vertex *vertices; ///< In the block's order, without its terminator.
  int count;
  Table byOp;
} Order;

/// Accesses take effect in the order of their sequence numbers, and otherwise in that of the block.
Order orderOf(Aliases *aliases, MlirBlock block);

/// Sorts each block of the graph, and drops the sequence numbers. Emits an error for a cycle.
bool sortGraph(Arena *arena, MlirOperation graph);
