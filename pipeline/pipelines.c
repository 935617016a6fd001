// The whole compiler on one page: which passes run, in which order.
#include "dialect/glue.h"
#include "pipeline/passes.h"

#include <mlir-c/Dialect/Affine.h>
#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/Bufferization.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>
#include <mlir-c/Dialect/Vector.h>
#include <pthread.h>
#include <string.h>

#define TO_VALUES "fuse-legalize,fuse-functionalize"
#define TO_LINALG "fuse-lower,inline{default-pipeline=''},symbol-dce"

static const struct {
  const char *name;
  const char *passes[3]; ///< By FuseMode; null stands for the first.
} STAGES[] = {
    [STAGE_GRAPH] = {"graph", {TO_VALUES ",fuse-simplify", NULL, TO_VALUES}},
    [STAGE_LINALG] = {"linalg", {TO_LINALG ",fuse-prepare-linalg{box-scalars=true}"}},
    [STAGE_KERNELS] = {"kernels",
                       {"fuse-match-attention,fuse-fold-weights,fuse-arrange,fuse-form-kernels",
                        "fuse-arrange,fuse-form-kernels{mode=unfused}", "fuse-form-kernels{mode=reference}"}},
    [STAGE_BUFFERS] = {"buffers",
                       {"fuse-bufferize,fuse-hoist-frozen", NULL, "fuse-bufferize{in-place=false}"}},
    [STAGE_VECTOR] =
        {"vector",
         {"fuse-select-schedules,fuse-vectorize,fuse-lower-reference,fuse-chain-kernels,fuse-plan-memory",
          "fuse-select-schedules,fuse-vectorize,fuse-lower-reference,fuse-plan-memory",
          "fuse-lower-reference,fuse-plan-memory{reuse=false}"}},
    [STAGE_LLVM] = {"llvm", {"fuse-lower-calls," KERNELS_TO_LLVM ",fuse-verify-origins"}},
};

const char *stageName(Stage stage) { return STAGES[stage].name; }

const char *stagePasses(Stage stage, FuseMode mode) {
  return STAGES[stage].passes[mode] ? STAGES[stage].passes[mode] : STAGES[stage].passes[FUSE_MODE_FUSED];
}

static const char *describeFusion(const char *const *options, MlirStringCallback write, void *data) {
  (void)options;
  write(stringRef(TO_VALUES
                  ",fuse-simplify," TO_LINALG
                  ",fuse-prepare-linalg,fuse-match-attention,fuse-form-kernels,fuse-outline-kernels"),
        data);
  return NULL;
}

static const char *describeExecutable(const char *const *options, MlirStringCallback write, void *data) {
  FuseMode mode;
  if (!parseMode(options[0], &mode)) return "'mode' must be fused, unfused or reference";
  if (*options[1]) {
    write(stringRef("fuse-set-target{cpu="), data);
    write(stringRef(options[1]), data);
    write(stringRef("},"), data);
  }
  for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
    write(stringRef(stage ? "," : ""), data);
    write(stringRef(stagePasses(stage, mode)), data);
  }
  return NULL;
}

static const char *describeCodegen(const char *const *options, MlirStringCallback write, void *data) {
  FuseMode mode;
  if (!parseMode(options[0], &mode)) return "'mode' must be fused, unfused or reference";
  write(stringRef("fuse-codegen{"), data);
  for (int i = 0; i < MAX_PASS_OPTIONS; i++) {
    const char *const pieces[] = {CODEGEN_PASS.options[i].name, "=\"", options[i], "\" "};
    for (int j = 0; *options[i] && j < LENGTH(pieces); j++) write(stringRef(pieces[j]), data);
  }
  write(stringRef("}"), data);
  return NULL;
}

static const char *describeHost(const char *const *options, MlirStringCallback write, void *data) {
  const char *problem = describeCodegen(options, write, data);
  write(stringRef(",fuse-finish"), data);
  return problem;
}

static const PipelineInfo PIPELINES[] = {
    {.name = "fuse-codegen-pipeline",
     .summary = "Replace linalg in any module by calls of vector code, and leave the rest",
     .options = CODEGEN_OPTIONS,
     .describe = describeCodegen},
    {.name = "fuse-host-pipeline",
     .summary = "The same, and then upstream's passes down to the LLVM dialect",
     .options = CODEGEN_OPTIONS,
     .describe = describeHost},
    {.name = "fuse-fusion-pipeline",
     .summary = "From graphs or linalg to one function for each fused kernel",
     .describe = describeFusion},
    {.name = "fuse-executable-pipeline",
     .summary = "From graphs or linalg to what the JIT and exports compile",
     .options = {MODE_OPTION, CPU_OPTION},
     .describe = describeExecutable},
};

bool parseMode(const char *name, FuseMode *mode) {
  static const char *const NAMES[] = {"fused", "unfused", "reference"};
  for (*mode = FUSE_MODE_FUSED; *mode <= FUSE_MODE_REFERENCE; ++*mode)
    if (strcmp(name, NAMES[*mode]) == 0) return true;
  return false;
}

// runPass does the checking.
static bool doNothing(Pass *pass) { return pass != NULL; }

const PassInfo VERIFY_ORIGINS_PASS = {
    .name = "fuse-verify-origins", .summary = "Check that every op has an origin", .run = doNothing};

static void registerOnce(void) {
  static const PassInfo *const PASSES[] = {
      &LEGALIZE_PASS,     &PARTITION_PASS,   &FUNCTIONALIZE_PASS,    &SIMPLIFY_PASS,
      &LOWER_PASS,        &PREPARE_PASS,     &FORM_KERNELS_PASS,     &OUTLINE_PASS,
      &BUFFERIZE_PASS,    &SET_TARGET_PASS,  &VECTORIZE_PASS,        &LOWER_REFERENCE_PASS,
      &PLAN_MEMORY_PASS,  &LOWER_CALLS_PASS, &EXPLAIN_PASS,          &VERIFY_ORIGINS_PASS,
      &FOLD_WEIGHTS_PASS, &ARRANGE_PASS,     &HOIST_FROZEN_PASS,     &MATCH_ATTENTION_PASS,
      &CODEGEN_PASS,      &FINISH_PASS,      &SELECT_SCHEDULES_PASS, &CHAIN_PASS};
  for (int i = 0; i < LENGTH(PASSES); i++) glueRegisterPass(PASSES[i]);
  for (int i = 0; i < LENGTH(PIPELINES); i++) glueRegisterPipeline(&PIPELINES[i]);
}

void registerFusePasses(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, registerOnce);
}

void addPassDialects(MlirDialectRegistry registry) {
  MlirDialectHandle handles[] = {mlirGetDialectHandle__arith__(),  mlirGetDialectHandle__cf__(),
                                 mlirGetDialectHandle__func__(),   mlirGetDialectHandle__linalg__(),
                                 mlirGetDialectHandle__llvm__(),   mlirGetDialectHandle__math__(),
                                 mlirGetDialectHandle__scf__(),    mlirGetDialectHandle__tensor__(),
                                 mlirGetDialectHandle__vector__(), mlirGetDialectHandle__bufferization__(),
                                 mlirGetDialectHandle__memref__(), mlirGetDialectHandle__affine__()};
  for (int i = 0; i < LENGTH(handles); i++) mlirDialectHandleInsertDialect(handles[i], registry);
  glueRegisterDialect(registry);
}
