// Which loops are vectorized, for the strategies that do not make their own.
#pragma once

#include "pipeline/terms/program.h"

/// By the cost of the accesses along each.
LoopSet chooseVectorLoops(const Program *p);
/// In the units of scalar_ops.h.
double vectorCost(const Program *p, LoopSet loops);
const char *whyNotVectorLoops(const Program *p, LoopSet loops);
/// The program with those loops innermost.
Program withVectorLoops(Program p, LoopSet loops);
