// What the handle of an explanation holds.
#pragma once

#include "capi/explain/document.h"
#include "capi/handles.h"

#include <fuse-mlir/explain.h>

typedef struct {
  int64_t runs;
  double seconds;
} Tally;

struct FuseExplanation {
  Arena *arena;
  Report *report;
  LIST(GivenSource) sources;
  Tally *tallies; ///< By step of the executable, for the call under way.
  Target target;
  int threads; ///< Of the last call that was measured.
};

/// In limits.c. Gives each explanation that has times the limits of this machine, if they can be measured.
void measureLimits(Arena *arena, FuseExplanation *const *explanations, int count);

/// Null if the graph has no such symbol.
Expr symbolNamed(const Report *report, const char *name);
