// Bounds the bytes that each task of a phase reads and writes, by lines that rise with the task's number.
#pragma once

#include "pipeline/terms/phase.h"

typedef LIST(Reach) Reaches;

/// For the operands that may be too large for a cache, where there are such bounds.
Reaches reachesOf(const Phase *phase);
