// fuse-form-kernels: groups the linalg ops of each prepared function into fuse.kernel ops.
#include "pipeline/fuse/plan.h"
#include "pipeline/passes.h"

static bool hasKernels(MlirOperation function) {
  EACH_OP(op, blockOf(function, 0))
    if (opIs(op, "fuse.kernel")) return true;
  return false;
}

static bool run(Pass *pass) {
  FuseMode mode;
  if (!parseMode(passOption(pass, "mode"), &mode))
    return errorAt(pass->arena, locationOf(pass->module), "'mode' must be fused, unfused or reference");
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions) {
    if (hasKernels(*function)) continue;
    Analysis a = analysisOf(poolFor(pass->arena, *function), *function);
    Plan plan = planKernels(&a, mode);
    if (!materializeKernels(&plan)) return false;
  }
  return true;
}

const PassInfo FORM_KERNELS_PASS = {
    .name = "fuse-form-kernels",
    .summary = "Group linalg ops into kernels",
    .options = {{"mode", "fused; unfused, for a kernel an origin; or reference, for a scalar kernel an op",
                 "fused"}},
    .run = run,
};
