// How many vectors an iteration of each vector loop takes.
#pragma once

#include "pipeline/schedule/strategy.h"

/// Sets it in each nest. `unroll` comes with one number for each vector loop, or one for all, or none to have
/// them guessed, and leaves with one for each. Returns null, or why it does not fit the phase.
const char *unrollPhase(Phase *phase, Unrollings *unroll);
