// Timing runs.
#pragma once

#include "program.h"

/// Since some fixed moment.
double secondsNow(void);

/// Prints a line for each mode that `isTimed`. Those programs must be bound.
void printTimes(const Program programs[MODE_COUNT], const bool isTimed[MODE_COUNT]);
