// What the walk in plan.c places ops with.
#pragma once

#include "pipeline/fuse/plan.h"

static inline Arena *arenaOf(const Plan *plan) { return plan->analysis->pool->arena; }

// In demands.c.

Kernel *addKernel(Plan *plan, Unit *root);
void addMember(Plan *plan, Kernel *kernel, Unit *unit);
/// Notes that step `number` reads the tensors behind `value` from memory.
void demandInMemory(Plan *plan, MlirValue value, int number, Table *seen);
void demandOperandsInMemory(Plan *plan, MlirOperation op, int number);
/// Makes the unit a member of the demand's kernel, and passes the demand on to its producers.
void inlineAt(Plan *plan, Unit *unit, Demand demand);
/// Brings the demands up to date with the kernels' loops, and merges those for the same elements.
void mergeDemands(Plan *plan, Unit *unit);
/// The loops over each result, if the demand covers every element once.
bool coverResults(const Plan *plan, const Unit *unit, const Demand *demand, LoopOrder *orders);
bool isCheck(const Unit *unit);
void addOutputs(Plan *plan, Unit *unit, Kernel *kernel, const LoopOrder *orders);
/// The kernel that runs first among those with a demand.
Kernel *firstConsumer(const Unit *unit);
/// The demand for all of a unit's elements, in the row-major order of `loops`.
Demand demandOver(const Plan *plan, const Unit *unit, Kernel *kernel, LoopOrder loops);
void inlineDemands(Plan *plan, Unit *unit, const Kernel *only);

// In joins.c.

/// Whether the first kernel that needs the unit can also store it for the later ones.
bool canJoin(const Plan *plan, const Unit *unit, LoopOrder *orders);
/// Joins a kernel that reads the same tensor in the same way, and runs before all that need the unit.
bool joinSibling(Plan *plan, Unit *unit, LoopOrder *orders);
/// Makes a copy an output of the kernel that its original would be an output of.
bool joinOriginal(Plan *plan, Unit *unit, LoopOrder *orders);
/// Makes the unit one more result of its region's kernel, though nothing there needs all of it.
Refusal joinHome(Plan *plan, Unit *unit, LoopOrder *orders);
