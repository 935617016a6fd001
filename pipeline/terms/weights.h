// Exponentials whose denormal values no result shows, or that can be kept from being denormal. Some CPUs take
// a hundred cycles for each float instruction that makes a denormal.
#pragma once

#include "pipeline/terms/program.h"

/// Gives each such exponential its ExpKind. No result changes, but for the last bit of a denormal one.
void avoidDenormals(Program *p);
