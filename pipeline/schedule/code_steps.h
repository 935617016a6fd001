// Arranges a contraction's loops along K so that an operand's codes are read as whole vectors.
#pragma once

#include "pipeline/schedule/contraction.h"

/// Whether the factor is more than one load that is only converted.
bool hasDecoder(Arena *arena, Term factor);
/// The factor's largest load, or null.
Term mainLoad(const Program *p, Term factor);

/// Divides the loops of a product's sum where a concatenation changes its source, so that each condition
/// depends on a short loop of its own.
void splitAtPieces(Program *p);

typedef struct {
  Expr along;       ///< The loop along which the codes are contiguous, or null.
  ExprList choices; ///< Short loops that choose among the fields of a code, or among pieces.
  ExprList others;  ///< By falling stride.
} CodeLoops;
CodeLoops sortCodeLoops(const Program *p, Term factor, ExprList k);
