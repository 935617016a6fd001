// Comparing a program's outputs with the reference mode's.
#pragma once

#include "program.h"

/// Prints a line for each output, and says whether all agree. Both programs must have run.
bool checkOutputs(const Program *program, const Program *reference);
