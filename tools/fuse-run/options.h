// The command line.
#pragma once

#include "symbols.h"

#include <fuse-mlir/explain.h>

enum { MODE_COUNT = FUSE_MODE_REFERENCE + 1 };

typedef struct {
  const char **items;
  int count;
} Paths;

typedef struct {
  const char *file, *function, *cpu, *stages, *exportPath, *schedulesPath;
  char *schedules; ///< The text of that file.
  Paths inputs, outputs, weights, states;
  int *stateInputs; ///< The position of each of the states.
  Symbols sizes;
  uint32_t seed;
  int threads, modelledCores;
  FuseTuning tuning;
  double tuningSeconds;
  FuseMode mode;
  bool isTimed[MODE_COUNT];
  double tolerance; ///< Negative for the default of each dtype.
  bool printsOrigins, listsKernels, summarizes, checks, times, explains, profiles;
  FuseFormat format; ///< Of the explanation.
} Options;

/// Ends the program after `--help` or a mistake.
Options parseOptions(int argumentCount, char **arguments);
void freeOptions(Options *options);

const char *modeName(FuseMode mode);
