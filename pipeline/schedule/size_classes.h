// Divides the values of a program's symbolic sizes into classes that want different schedules.
//
// Hints say only what the first call had. So there is always a class for large sizes, one for sizes near the
// hints if they want something else, and one for a few rows or queries if a product or attention has a
// strategy for those.
#pragma once

#include "pipeline/terms/program.h"

typedef struct {
  ExprList symbols;
  const Expr *hints; ///< By symbol: what to schedule for. Null stands for no hint.
  Expr applies;      ///< 1 for the sizes of the class, and 0 for others.
} SizeClass;
typedef LIST(SizeClass) SizeClasses;

/// Every size is in exactly one, and the hints are in the first.
SizeClasses classifySizes(Program program);
/// Has the cost models see the class's hints, and returns a class that gives them back those that they had.
SizeClass useHints(const SizeClass *sizes);
