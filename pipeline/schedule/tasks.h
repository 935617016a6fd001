// How much work a program is, and how threads share it.
#pragma once

#include "pipeline/terms/phase.h"

/// Threads share this many rows well enough, and a task of a column reduction takes that many columns.
enum { FEW_ROWS = 8, REDUCED_COLUMNS = 1024 };

/// The cost of all iterations, which the runtime weighs against that of waking threads.
Expr workOf(const Program *p);
/// Takes tasks from the front of `loops`, and leaves the others as rows.
void divideIntoTasks(Phase *phase, ExprList loops);
