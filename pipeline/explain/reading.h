// What the parts that read a function on buffers into a report share.
#pragma once

#include "pipeline/explain/report.h"
#include "pipeline/linalg/analysis.h"
#include "pipeline/machine/machine.h"

/// What the input had at an origin.
typedef struct {
  const char *name;
  MlirType result;
  bool isScope; ///< The origin was not the op's innermost.
} InputOp;

typedef struct {
  Arena *arena;
  Report *report;
  Analysis analysis;
  const Table *inputOps; ///< From an origin to its InputOp.
  Table sources;         ///< From an origin to its Source.
  Table buffers;         ///< From a value to its ReportBuffer.
  Table writers;         ///< From a ReportBuffer to the step that wrote it last.
  Table keys;            ///< From a kernel to its key.
  Interner names;        ///< Those that have been given out.
  const Machine *machine;
} Reading;

// In build.c.

Sources sourcesOf(Reading *r, MlirLocation location);
/// The node that an op mainly is: the first, into which others were merged or folded. Null if it has no
/// origin.
const Source *mainSource(Reading *r, MlirLocation location);
ReportBuffer *bufferFor(Reading *r, MlirValue value);
/// `prefix` and the next number that makes a new name.
const char *freshName(Reading *r, const char *prefix);

/// In formula.c. Gives the buffers that a kernel writes their formulas and origins.
void describeOutputs(Reading *r, MlirOperation kernel, ReportStep *step);

/// In traffic.c. Fills in the ops of a kernel's step, with their work, and the bytes that it reads and
/// writes.
void measureKernel(Reading *r, MlirOperation kernel, ReportStep *step);
/// The same for any other step, which reads all of its operands and writes all of its results.
void measureWhole(Reading *r, MlirOperation op, ReportStep *step);
