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
};

/// Null if the graph has no such symbol.
Expr symbolNamed(const Report *report, const char *name);
