// Reductions whose length comes from data, such as a bag of embeddings.
//
// Linalg's loops have fixed extents, so it states one over the greatest length, with an element that is the
// identity from some bound on. Only the iterations before that bound need to run.
#pragma once

#include "pipeline/terms/program.h"

/// As termReduce, but a loop that has such a bound ends there.
Term termRaggedReduce(Program *p, const char *name, Term element, ExprList over);
/// Whether the extent of some loop comes from data.
bool isRagged(const Program *p);
