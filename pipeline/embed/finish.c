// fuse-finish: takes what is left of a module to the LLVM dialect, with upstream's passes.
#include "pipeline/embed/embed.h"
#include "pipeline/passes.h"

static const char *const TO_BUFFERS =
    "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries=true "
    "function-boundary-type-conversion=identity-layout-map allow-return-allocs-from-loops=true}";
static const char *const TO_LLVM =
    "bufferization-lower-deallocations,convert-bufferization-to-memref,convert-linalg-to-loops,"
    "convert-vector-to-scf,expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-math-to-llvm,"
    "convert-math-to-libm,convert-vector-to-llvm,arith-expand,convert-to-llvm,reconcile-unrealized-casts";

/// Upstream frees the buffers of tensors, but not in a function that frees any itself.
static bool needsDeallocation(Arena *arena, MlirOperation function) {
  bool hasTensors = false;
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    if (opIs(*op, "memref.dealloc") || opIs(*op, "memref.realloc")) return false;
    for (int i = 0; i < operandCount(*op); i++) hasTensors |= isTensor(operandAt(*op, i));
    for (int i = 0; i < resultCount(*op); i++) hasTensors |= isTensor(resultAt(*op, i));
  }
  return hasTensors;
}

static bool finishModule(Arena *arena, MlirOperation module) {
  Table freeing = {.arena = arena};
  EACH_OP(op, blockOf(module, 0)) {
    if (opIs(op, "builtin.module") && !finishModule(arena, op)) return false;
    if (!opIs(op, "func.func") || !blockOf(op, 0).ptr) continue;
    if (isPublic(op)) setAttribute(op, "llvm.emit_c_interface", mlirUnitAttrGet(mlirOperationGetContext(op)));
    if (needsDeallocation(arena, op)) tableSet(&freeing, op.ptr, op.ptr);
  }
  if (!runPipeline(arena, module, TO_BUFFERS)) return false;
  EACH_OP(op, blockOf(module, 0))
    if (tableGet(&freeing, op.ptr) && !runPipeline(arena, op,
                                                   "canonicalize,ownership-based-buffer-deallocation,"
                                                   "canonicalize,buffer-deallocation-simplification"))
      return false;
  return runPipeline(arena, module, TO_LLVM);
}

static bool run(Pass *pass) { return finishModule(pass->arena, pass->module); }

const PassInfo FINISH_PASS = {
    .name = "fuse-finish",
    .summary = "Lower the rest of a module to the LLVM dialect with upstream's passes",
    .run = run,
    .isForHosts = true,
};
