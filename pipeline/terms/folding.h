// Ops whose result is known to be a simpler term.
#pragma once

#include "pipeline/terms/term.h"

/// Null if there is none.
Term foldOp(Terms *t, const char *name, int predicate, int count, const Term *operands);
