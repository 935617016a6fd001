// Structured ops that write part of their destination, or some of its elements several times.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Replaces those that it can by scatters. Their operands must have been checked.
bool scatterPartialWrites(Arena *arena, MlirOperation function);
