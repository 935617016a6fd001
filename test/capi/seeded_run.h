// Runs an executable on seeded inputs that end or begin at pages which cannot be touched. It needs only the
// runtime.
#pragma once

#include <fuse-mlir/executable.h>

enum { MAX_RUN_TENSORS = 24 };

typedef struct {
  int count; ///< Inputs, and then outputs.
  FuseLayout layouts[MAX_RUN_TENSORS];
  DLTensor tensors[MAX_RUN_TENSORS];
  char *regions[MAX_RUN_TENSORS];
  FuseStatusCode code;
} SeededRun;

/// The symbol `n` is `n`, and all others are `m`; no input's size may be a longer expression. The tasks are
/// divided as for `threads`. An export has no frozen inputs, so only runs of the same kind get the same ones.
void runSeeded(const FuseExecutable *executable, int64_t n, int64_t m, bool isAtEnd, int threads,
               SeededRun *run);
/// Whether the status and all tensors agree, to within rounding. It prints the first difference.
bool runsAgree(const SeededRun *run, const SeededRun *reference);
void freeSeededRun(SeededRun *run);
