// Runs each nest over a block of short rows before the next. A row's nest must wait for the reduction
// before it, which takes longer than a short row's arithmetic; the same nest of the next row need not.
#pragma once

#include "pipeline/terms/phase.h"

/// The elements of a row, if its nests wait on one another; otherwise infinity.
double rowLength(const Program *p);
/// The longest row that gains.
static const double SHORT_ROW = 400;

/// Moves the phase's `block` into its nests, which then pass on their reductions through scratch space.
void loopOverBlock(Phase *phase);
