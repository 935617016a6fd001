// Cuts loops where a concatenation changes its source, so that each piece reads one.
#pragma once

#include "pipeline/terms/program.h"

/// The pieces have been simplified.
ProgramList cutConcatenations(Program p);
/// Cuts a loop that rows are reduced over. The program stays one, with nests for each piece.
void cutReducedConcatenations(Program *p);
/// The ends of the pieces along a loop, given the program's terms.
ExprList findBoundaries(const Program *p, TermList terms, Expr loop);
