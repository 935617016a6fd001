// Which values of a graph share memory, and which nodes read and write it.
//
// A view shares the memory of its first operand, and a write gives its target. Every other result is new
// memory, and so is each input and each argument of a loop's block.
#pragma once

#include "dialect/ir.h"
#include "dialect/support/table.h"

typedef struct {
  Arena *arena;
  Table roots;
  Table written; ///< The roots that some node writes.
} Aliases;

/// The graph need not be sorted.
Aliases aliasesOf(Arena *arena, MlirOperation graph);

bool isView(MlirOperation op);
/// The value that owns the memory of this one.
MlirValue rootOf(Aliases *aliases, MlirValue value);
bool isWritten(Aliases *aliases, MlirValue value);

/// What a node does, with all that its blocks hold. The lists have only roots that some node writes.
typedef struct {
  ValueList reads, writes;
  bool callsOut;
} Effects;

Effects effectsOf(Aliases *aliases, MlirOperation node);
