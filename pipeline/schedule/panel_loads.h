// Whether an operand of a contraction can be read as vectors along its columns.
#pragma once

#include "pipeline/terms/program.h"

/// Whether each of the factor's loads that varies with the columns `n` runs along them, and stays inside its
/// buffer, over whole panels of `nr`. A look-up in a table counts as its index does.
bool readsWholePanels(const Program *p, Term factor, ExprList n, int64_t nr);
