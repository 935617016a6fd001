// Compiles a group, and finds out which of its ops are to blame if that fails.
#include "dialect/origins.h"
#include "pipeline/embed/embed.h"
#include "pipeline/linalg/function.h"
#include "pipeline/machine/target.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/signature.h"
#include "pipeline/schedule/table.h"

#include <mlir-c/Diagnostics.h>
#include <pthread.h>

/// Returns how many of its three parts succeeded: the stages up to buffers, the schedules, and the rest.
static int planParts(const Host *host, MlirOperation module) {
  Arena *arena = host->arena;
  if (!setTarget(arena, module, host->cpu)) return 0;
  if (!host->hasRuntime) forgoRuntime(module);
  for (Stage stage = 0; stage <= STAGE_BUFFERS; stage++)
    if (!runPipeline(arena, module, stagePasses(stage, host->mode))) return 0;
  if (host->schedules.ptr && host->mode != FUSE_MODE_REFERENCE) {
    extendScheduleTable(arena, module, host->schedules);
    if (!runPipeline(arena, module, "fuse-select-schedules")) return 1;
  }
  return 2 + runPipeline(arena, module, stagePasses(STAGE_VECTOR, host->mode));
}

bool planModule(const Host *host, MlirOperation module) { return planParts(host, module) == 3; }

typedef struct {
  Failure *failure;
  pthread_t thread;
} Listener;

/// The context may have other threads at work on other modules.
static MlirLogicalResult noteError(MlirDiagnostic diagnostic, void *data) {
  Listener *listener = data;
  if (!pthread_equal(listener->thread, pthread_self())) return mlirLogicalResultFailure();
  Failure *failure = listener->failure;
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError && !failure->reason) {
    Text text = {.arena = failure->origins.seen.arena};
    mlirDiagnosticPrint(diagnostic, textCollect, &text);
    failure->reason = textString(&text);
    originSetAdd(&failure->origins, mlirDiagnosticGetLocation(diagnostic));
  }
  return mlirLogicalResultSuccess();
}

Failure tryModule(const Host *host, MlirOperation module) {
  Arena *arena = host->arena;
  MlirContext context = mlirOperationGetContext(module);
  Failure failure = {.origins = originSetIn(arena)};
  Listener listener = {&failure, pthread_self()};
  MlirDiagnosticHandlerID handler = mlirContextAttachDiagnosticHandler(context, noteError, &listener, NULL);
  int parts = planParts(host, module);
  mlirContextDetachDiagnosticHandler(context, handler);
  if (parts < 3)
    return (Failure){failure.reason ? failure.reason : "a pass failed on it", failure.origins, parts == 1};
  failure = (Failure){.origins = originSetIn(arena)};
  OpList steps = stepsOf(arena, compiledFunctions(arena, module).items[0]);
  EACH(step, steps) {
    if (!attributeOf(*step, "reference").ptr || host->mode == FUSE_MODE_REFERENCE) continue;
    failure.reason = stringOf(attributeOf(*step, "reference"));
    originSetAdd(&failure.origins, locationOf(*step));
  }
  return failure;
}

static bool isSuspect(Arena *arena, MlirOperation op, const Failure *failure) {
  OriginSet own = originSetIn(arena);
  OpList ops = opsWithin(arena, op);
  EACH(inner, ops) originSetAdd(&own, locationOf(*inner));
  EACH(origin, own.members)
    if (tableGet(&failure->origins.seen, origin->ptr)) return true;
  return !hasOrigin(locationOf(op));
}

/// A size that is computed from data must reach the next group as an argument.
static bool givesSize(Arena *arena, MlirOperation op) {
  return opIs(op, "tensor.extract") && definerOf(operandAt(op, 0)).ptr &&
         holdsWork(arena, definerOf(operandAt(op, 0))) && leadsToSize(arena, resultAt(op, 0));
}

void blame(const Host *host, OpList members, const Failure *failure, Findings *findings) {
  Arena *arena = host->arena;
  bool isFound = members.count == 1;
  if (isFound) tableSet(&findings->refusals, members.items[0].ptr, failure->reason);
  for (int i = 0; members.count > 1 && i < members.count; i++) {
    MlirOperation op = members.items[i];
    if (!isSuspect(arena, op, failure)) continue;
    Extract alone = extractGroup(host, (OpList){&op, 1, 1});
    const char *reason = tryModule(host, alone.module).reason;
    mlirOperationDestroy(alone.module);
    tableSet(&findings->refusals, op.ptr, reason);
    isFound |= reason != NULL;
  }
  if (isFound) return;
  int cut = 1;
  while (cut < members.count && !givesSize(arena, members.items[cut - 1])) cut++;
  MlirOperation start = members.items[cut < members.count ? cut : members.count / 2];
  tableSet(&findings->starts, start.ptr, start.ptr);
}
