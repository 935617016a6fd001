// Has a tile of integer sums use an instruction on matrices, such as Arm's `smmla`.
//
// Two rows by one vector of columns take two accumulators, each with both rows for two of the columns.
// Operands are zipped into that order as they are loaded, and the sums out of it at the end.
#pragma once

#include "pipeline/terms/program.h"

/// The instruction for a sum of DOT_PRODUCTs whose rows' factor is `factor`, or null.
const DotInstruction *matrixDotFor(const Program *p, Term sum, Term factor);

/// From the sums of two rows, gives the two reductions that compute them, and then the sums again as terms of
/// those. `pairs` is a copy of the buffer that the rows' factor is loaded from, with a `run` of 2.
void pairSums(Program *p, const DotInstruction *dot, const Buffer *pairs, Expr lane, Term *sums,
              Term *reductions);
