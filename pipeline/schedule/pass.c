// fuse-select-schedules: writes a complete schedule for each part of each kernel.
#include "pipeline/linalg/buffers.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/candidates.h"
#include "pipeline/schedule/identity.h"
#include "pipeline/schedule/table.h"

static bool selectInFunction(Arena *arena, const Machine *machine, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList steps = stepsOf(arena, function);
  Interner selected = internerIn(arena);
  EACH(op, steps) {
    if (!opIs(*op, "fuse.kernel")) continue;
    Builder b = builderBefore(arena, *op);
    ScheduledKernel scheduled;
    void **slot = slotForKernel(&selected, *op, NULL);
    if (!*slot && !scheduleKernel(&a, machine, *op, &scheduled)) return false;
    if (!*slot) *slot = (void *)writeSchedules(&b, &scheduled.selection).ptr;
    if (elementCount((MlirAttribute){*slot})) setAttribute(*op, SCHEDULES_ATTRIBUTE, (MlirAttribute){*slot});
  }
  return true;
}

static bool run(Pass *pass) {
  Machine machine;
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (!checkOnBuffers(pass->arena, *function)) return false;
  if (!readMachine(pass->arena, pass->module, &machine) || !applyScheduleTable(pass->arena, pass->module))
    return false;
  EACH(function, functions)
    if (!selectInFunction(pass->arena, &machine, *function)) return false;
  return true;
}

const PassInfo SELECT_SCHEDULES_PASS = {
    .name = "fuse-select-schedules", .summary = "Complete the schedules of each kernel", .run = run};
