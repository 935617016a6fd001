// Unrolls short loops, so that their iterations share work.
#pragma once

#include "pipeline/terms/program.h"

/// Unrolls loops that only choose among values, so that what those values share is computed once.
void unrollChoices(Program *p);
/// Whether a short loop runs through the gaps that `offset` leaves along the vector loop.
bool fillsGaps(Expr offset, Expr loop, Expr vector);
/// The loops that the next function may unroll.
ExprList unrollableLoops(const Program *p);
/// Unrolls loops over the channels of a pixel and the like, so that whole vectors are read and written once.
void unrollInterleaved(Program *p, Expr vector);
/// Has each iteration take `count` steps of the sum's innermost loop, which they must divide.
Term unrollSum(Program *p, Term sum, int count, Rewriter *unrolled);
