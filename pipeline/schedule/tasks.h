// How much work a program is, and how threads share it.
#pragma once

#include "pipeline/terms/phase.h"

/// So many tasks keep 64 cores evenly busy. Schedules make them wherever that costs two cores nothing.
enum { MANY_TASKS = 256 };
/// Where more tasks do have a cost, schedules make this many.
enum { FEW_TASKS = 8 };
/// The columns of a task of a column reduction.
enum { REDUCED_COLUMNS = 1024 };

/// The cost of all iterations, which the runtime weighs against that of waking threads.
Expr workOf(const Program *p);
/// Takes tasks from the front of `loops`, and leaves the others as rows.
void divideIntoTasks(Phase *phase, ExprList loops);
/// Cuts the first of the rows' loops into more tasks, unless there are many already.
void sliceRows(Phase *phase);
