// fuse-form-kernels: groups the linalg ops of each prepared function into fuse.kernel ops.
#include "pipeline/fuse/regions.h"
#include "pipeline/passes.h"

static bool hasKernels(OpList steps) {
  EACH(step, steps)
    if (opIs(*step, "fuse.kernel")) return true;
  return false;
}

/// Each block has an analysis of its own, because materializing erases ops.
static bool formKernels(ExprPool *pool, MlirOperation function, MlirBlock block, FuseMode mode) {
  Analysis a = analysisOf(pool, function);
  Table regions = {.arena = pool->arena};
  Plan plan = planKernels(&a, block, mode, &regions);
  if (anchorFailedRegions(&plan)) plan = planKernels(&a, block, mode, &regions);
  return checkRegions(&plan) && materializeKernels(&plan);
}

static bool run(Pass *pass) {
  FuseMode mode;
  if (!parseMode(passOption(pass, "mode"), &mode))
    return errorAt(pass->arena, locationOf(pass->module), "'mode' must be fused, unfused or reference");
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions) {
    ExprPool *pool = poolFor(pass->arena, *function);
    OpList steps = stepsOf(pass->arena, *function), holders = {0};
    if (hasKernels(steps)) continue;
    EACH(step, steps)
      if (layoutsOf(*step).ptr) PUSH(pass->arena, holders, *step);
    for (int i = holders.count - 1; i >= 0; i--)
      for (int region = 0; region < 2; region++)
        if (!formKernels(pool, *function, blockOf(holders.items[i], region), mode)) return false;
    if (!formKernels(pool, *function, blockOf(*function, 0), mode)) return false;
  }
  return true;
}

const PassInfo FORM_KERNELS_PASS = {
    .name = "fuse-form-kernels",
    .summary = "Group linalg ops into kernels, and check strict regions",
    .options = {{"mode", "fused; unfused, for a kernel an origin; or reference, for a scalar kernel an op",
                 "fused"}},
    .run = run,
};
