// The passes, in the order in which they run, and the stages that they are grouped in.
#pragma once

#include "dialect/ir.h"
#include "pipeline/pass.h"

#include <fuse-mlir/executable.h>

extern const PassInfo LEGALIZE_PASS, PARTITION_PASS, FUNCTIONALIZE_PASS, SIMPLIFY_PASS, LOWER_PASS,
    PREPARE_PASS, MATCH_ATTENTION_PASS, FOLD_WEIGHTS_PASS, ARRANGE_PASS, FORM_KERNELS_PASS, OUTLINE_PASS,
    BUFFERIZE_PASS, HOIST_FROZEN_PASS, SET_TARGET_PASS, SELECT_SCHEDULES_PASS, VECTORIZE_PASS, CHAIN_PASS,
    LOWER_REFERENCE_PASS, PLAN_MEMORY_PASS, LOWER_CALLS_PASS, EXPLAIN_PASS, VERIFY_ORIGINS_PASS, CODEGEN_PASS,
    FINISH_PASS;

#define MODE_OPTION {"mode", "fused, unfused or reference", "fused"}
#define CPU_OPTION                                                                                           \
  {"cpu", "native, aarch64, or LLVM's name for an x86-64 or Arm CPU; by default FUSE_CPU, or native", ""}
#define CODEGEN_OPTIONS                                                                                      \
  {MODE_OPTION,                                                                                              \
   CPU_OPTION,                                                                                               \
   {"runtime", "library, or none for scf.parallel and memref.alloc", "library"},                             \
   {"strict", "Make an op that is left to the host an error", "false"},                                      \
   {"schedules", "A file of schedules by key, as fuse-run --print schedules writes", ""}}

#define KERNELS_TO_LLVM                                                                                      \
  "convert-scf-to-cf,convert-to-llvm{filter-dialects=arith,cf,func,math,ub,vector},reconcile-unrealized-"    \
  "casts"

typedef enum {
  STAGE_GRAPH,
  STAGE_LINALG,
  STAGE_KERNELS,
  STAGE_BUFFERS,
  STAGE_VECTOR,
  STAGE_LLVM,
  STAGE_COUNT
} Stage;

/// Reads `fused`, `unfused` or `reference`.
bool parseMode(const char *name, FuseMode *mode);

const char *stageName(Stage stage);
/// The passes of `fuse-executable-pipeline` that make one stage, as pipeline text.
const char *stagePasses(Stage stage, FuseMode mode);

/// Runs pipeline text on a module or a function. Errors go to the context's diagnostic handlers.
bool runPipeline(Arena *arena, MlirOperation module, const char *passes);

/// Whether the op does nothing but compute its results.
bool hasNoEffect(MlirOperation op);
/// Erases the ops within `root` that have no effect and whose results are unused.
void eraseDeadOps(Arena *arena, MlirOperation root);
