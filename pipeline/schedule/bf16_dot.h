// Sums of products of bf16, two steps along K at a time.
#pragma once

#include "pipeline/schedule/contraction.h"

/// Whether the machine and the contraction allow it, along the last of the loops `k`.
bool canUseBf16Dot(const Program *p, const Contraction *c, ExprList k);
/// Rewrites the contraction and its loops.
void useBf16Dot(Program *p, Contraction *c, ExprList *k);
