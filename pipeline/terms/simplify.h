// Changes to a program's loops that need no knowledge of the machine.
#pragma once

#include "pipeline/terms/program.h"

/// Splits loops to remove divisions, merges those that run through memory as one, and sorts each list
/// so that strides fall.
void simplifyLoops(Program *p);
/// Sorts each list of loops by stride, with those in `innermost` last.
void sortLoops(Program *p, LoopSet innermost);
