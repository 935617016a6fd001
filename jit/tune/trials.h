// Compiles one kernel with each of several schedules, and runs it outside its program.
#pragma once

#include "jit/jit.h"
#include "jit/tune/operands.h"

typedef struct {
  MlirAttribute schedules;
  LIST(RunPhase) phases;
  LIST(Operand) operands; ///< The kernel's, and then temporaries and sizes.
  void **arguments;
} Trial;
typedef LIST(Trial) Trials;

/// What a kernel's trials share. Its owner frees what is set with closeBench, even after a failure.
typedef struct {
  ExprPool *pool;
  MlirOperation module, function, kernel; ///< On buffers.
  Operands operands;
  int threads;
  int64_t runs;
  Interner codes; ///< Hashes of the code that has been tried.
  MlirOperation trialModule;
  LLVMOrcLLJITRef jit;
} Bench;

/// Replaces the trials of any earlier call. It leaves out all schedules but the first whose code has been
/// tried.
FuseStatus *compileTrials(Bench *bench, AttributeList schedules, Trials *trials);
/// The seconds of one run, or a negative number if a run fails.
double timeTrial(Bench *bench, const Trial *trial, int runs);
void closeBench(Bench *bench);
