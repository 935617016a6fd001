// Running passes, and what they all need.
#include "dialect/origins.h"
#include "pipeline/linalg/function.h"
#include "pipeline/passes.h"

#include <mlir-c/Diagnostics.h>
#include <mlir-c/Pass.h>
#include <string.h>

const char *passOption(const Pass *pass, const char *name) {
  for (int i = 0; i < MAX_PASS_OPTIONS && pass->info->options[i].name; i++)
    if (strcmp(pass->info->options[i].name, name) == 0) return pass->options[i];
  return "";
}

bool passFlag(const Pass *pass, const char *name) {
  const char *value = passOption(pass, name);
  return strcmp(value, "false") != 0 && strcmp(value, "0") != 0;
}

typedef struct {
  Pass pass;
  bool succeeded;
} PassJob;

/// The text of a named linalg op has no body, so the parser makes one without locations.
static MlirWalkResult adoptImplicitBody(MlirOperation op, void *data) {
  (void)data;
  if (!opInDialect(op, "linalg") || regionCount(op) != 1) return MlirWalkResultAdvance;
  if (!opIs(op, "linalg.generic"))
    EACH_OP(inner, blockOf(op, 0))
      if (!hasOrigin(locationOf(inner))) mlirOperationSetLocation(inner, locationOf(op));
  return MlirWalkResultSkip;
}

static void runInArena(Arena *arena, void *data) {
  PassJob *job = data;
  job->pass.arena = arena;
  bool keepsOrigins = !job->pass.info->isForHosts;
  if (keepsOrigins) mlirOperationWalk(job->pass.module, adoptImplicitBody, NULL, MlirWalkPreOrder);
  job->succeeded =
      job->pass.info->run(&job->pass) && (!keepsOrigins || verifyOrigins(arena, job->pass.module));
}

bool runPass(const PassInfo *info, const char *const *options, MlirOperation module) {
  PassJob job = {{info, options, module, NULL}, false};
  if (!withArena(runInArena, &job)) mlirEmitError(locationOf(module), "out of memory");
  return job.succeeded;
}

bool runPipeline(Arena *arena, MlirOperation module, const char *passes) {
  MlirPassManager manager =
      mlirPassManagerCreateOnOperation(mlirOperationGetContext(module), stringRef(opName(module)));
  // The input has been verified, and the lit tests verify what each pass makes.
  mlirPassManagerEnableVerifier(manager, false);
  Text problem = {.arena = arena};
  bool succeeded = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
      mlirPassManagerGetAsOpPassManager(manager), stringRef(passes), textCollect, &problem));
  if (succeeded) succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, module));
  else errorAt(arena, locationOf(module), "%s", textString(&problem));
  mlirPassManagerDestroy(manager);
  return succeeded;
}

static bool holdsNoEffect(MlirOperation op) {
  for (int region = 0; region < regionCount(op); region++)
    if (blockOf(op, region).ptr)
      EACH_OP(inner, blockOf(op, region))
        if (inner.ptr != terminatorOf(op, region).ptr && !hasNoEffect(inner)) return false;
  return true;
}

// A loop that might never end counts as having none, as in C.
bool hasNoEffect(MlirOperation op) {
  if (opIs(op, "fuse.if") || opIs(op, "fuse.while") || opIs(op, "fuse.group") || opIs(op, "scf.while"))
    return holdsNoEffect(op);
  if (!resultCount(op) || attributeOf(op, CHECK_ATTRIBUTE).ptr) return false;
  if (opIs(op, "scf.if") || opIs(op, "fuse.kernel")) return holdsNoEffect(op);
  if (opInDialect(op, "fuse")) return !opIs(op, "fuse.call_out") && !opIs(op, "fuse.write");
  return opInDialect(op, "arith") || opInDialect(op, "math") || opInDialect(op, "tensor") ||
         opInDialect(op, "linalg") || opIs(op, "affine.apply");
}

void eraseDeadOps(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  for (int i = ops.count - 1; i > 0; i--) {
    bool used = false;
    for (int j = 0; j < resultCount(ops.items[i]); j++) used |= isUsed(resultAt(ops.items[i], j));
    if (!used && hasNoEffect(ops.items[i])) mlirOperationDestroy(ops.items[i]);
  }
}
