// What the walk in plan.c places ops with.
#pragma once

#include "pipeline/fuse/plan.h"

static inline Arena *arenaOf(const Plan *plan) { return plan->analysis->pool->arena; }

// In uses.c.

Kernel *addKernel(Plan *plan, FusionNode *root);
void addMember(Plan *plan, Kernel *kernel, FusionNode *node);
/// Notes that step `number` reads the tensors behind `value` from memory.
void needInMemory(Plan *plan, MlirValue value, int number, Table *seen);
void needOperandsInMemory(Plan *plan, MlirOperation op, int number);
/// Makes the node a member of the use's kernel, and passes the use on to its producers.
void inlineAt(Plan *plan, FusionNode *node, Use use);
/// Brings the uses up to date with the kernels' loops, and merges those for the same elements.
void mergeUses(Plan *plan, FusionNode *node);
/// The loops over each result, if the use covers every element once.
bool coverResults(const Plan *plan, const FusionNode *node, const Use *use, LoopOrder *orders);
bool isCheck(const FusionNode *node);
void addOutputs(Plan *plan, FusionNode *node, Kernel *kernel, const LoopOrder *orders);
/// The kernel that runs first among those with a use.
Kernel *firstConsumer(const FusionNode *node);
/// The use for all of a node's elements, in the row-major order of `loops`.
Use useOver(const Plan *plan, const FusionNode *node, Kernel *kernel, LoopOrder loops);
void inlineUses(Plan *plan, FusionNode *node, const Kernel *only);

// In joins.c.

/// Whether the first kernel that needs the node can also store it for the later ones.
bool canJoin(const Plan *plan, const FusionNode *node, LoopOrder *orders);
/// Joins a kernel that reads the same tensor in the same way, and runs before all that need the node.
bool joinSibling(Plan *plan, FusionNode *node, LoopOrder *orders);
/// Makes a copy an output of the kernel that its original would be an output of.
bool joinOriginal(Plan *plan, FusionNode *node, LoopOrder *orders);
/// Makes the node one more result of its region's kernel, though nothing there needs all of it.
Refusal joinHome(Plan *plan, FusionNode *node, LoopOrder *orders);
