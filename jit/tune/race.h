// Finds the quickest of a kernel's trials, on a machine whose speed drifts.
#pragma once

#include "jit/tune/trials.h"

typedef struct {
  const Trial *winner; ///< The first trial, unless another is surely quicker. Null if the time ran out.
  double speedup;
} Race;

/// `deadline` is a time of nanosecondsNow.
Race race(Bench *bench, Trials trials, int64_t deadline);
