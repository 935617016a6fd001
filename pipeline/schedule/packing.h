// Nests that copy operands into scratch space before a tile.
#pragma once

#include "pipeline/terms/phase.h"

/// For each load in `term` that is contiguous `across`, adds a nest that transposes it, and has `r` read it
/// from there. Its rows are as long as `along` can be, in whole vectors. No load may vary with `others`.
void transposeLoads(Program *p, Phase *phase, NestList *nests, Term term, Expr along, Expr across,
                    LoopSet others, Rewriter *r);
/// Adds the nests that copy `term` into rows of `width`, one for each of the `steps`, and returns the load
/// of the column `wanted`. `column` is a vector loop; zeros fill the rest of a row.
Term copyPanel(Program *p, Phase *phase, NestList *nests, Term term, ExprList steps, Expr column,
               int64_t width, Expr wanted);
/// The same for a term whose codes run along the steps. It is decoded in that order, and then transposed.
Term decodePanel(Program *p, Phase *phase, NestList *nests, Term term, ExprList steps, Expr column,
                 int64_t width, Expr wanted);
/// The same for rows that run along the steps, which tiles broadcast. A plain load needs no copy.
Term copyRows(Program *p, Phase *phase, NestList *nests, Term term, ExprList loops);
