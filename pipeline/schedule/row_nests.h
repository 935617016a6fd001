// Divides the work of a row into loop nests.
#pragma once

#include "pipeline/terms/phase.h"

/// Orders the reductions and stores of a row into nests, with row buffers between them.
void nestRows(const Program *p, Phase *phase);
/// Adds nests for the stores, one for each list of loops.
void nestStores(Phase *phase, StoreList stores);

/// The reductions that are emitted once a row, in an order in which each follows those that it needs.
TermList rowReductions(const Program *p, LoopSet row, LoopSet innermost);
bool shareLoop(Term a, Term b);
/// Whether a nest has loops, and they are short enough for a row and its buffers to stay in the L2 cache.
bool isBufferable(const Phase *phase, const LoopNest *nest);
/// The cost of a term with all that it is computed from within `loops`.
double costWithin(Arena *arena, Term term, LoopSet loops);
