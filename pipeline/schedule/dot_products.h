// Has a sum of products take several steps at a time, with one of the machine's dot instructions.
#pragma once

#include "pipeline/schedule/contraction.h"

/// The instruction's term. `total` may be null.
Term termDot(const Program *p, const DotInstruction *dot, Term left, Term right, Term total);

/// Rewrites every sum of integer products that can be. They are exact either way.
void useIntegerDots(Program *p);

/// Whether the machine has one for the product's bf16 factors, and the last of the loops `k` can be halved.
bool canUseBf16Dot(const Program *p, const Contraction *c, ExprList k);
void useBf16Dot(Program *p, Contraction *c, ExprList *k);
