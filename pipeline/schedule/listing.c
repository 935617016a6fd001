#include "pipeline/schedule/listing.h"

#include "dialect/origins.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/candidates.h"
#include "pipeline/schedule/table.h"

#include <string.h>

/// The first of each set of equal kernels with equal schedules. A key names the first such set, and numbers
/// name each kernel of the others.
static bool listKernels(Arena *arena, MlirOperation module, MlirOperation *function, NamedKernels *distinct) {
  OpList functions = compiledFunctions(arena, module);
  NamedKernels all = {0};
  Interner firsts = internerIn(arena);
  if (!functions.count) return true;
  *function = functions.items[0];
  if (!runPipeline(arena, module, "fuse-select-schedules") || !nameKernels(arena, module, *function, &all))
    return false;
  EACH(kernel, all) {
    MlirAttribute own = attributeOf(kernel->op, SCHEDULES_ATTRIBUTE);
    const void **first = (const void **)internerSlot(&firsts, kernel->key, strlen(kernel->key));
    if (!own.ptr || *first == own.ptr) continue;
    if (*first) kernel->key = arenaFormat(arena, NUMBER_PREFIX "%d", kernel->number);
    else *first = own.ptr;
    PUSH(arena, *distinct, *kernel);
  }
  return true;
}

/// A name must not end the comment that it is in.
static const char *onOneLine(Arena *arena, const char *text) {
  char *line = arenaFormat(arena, "%s", text);
  for (char *at = line; *at; at++)
    if ((unsigned char)*at < ' ') *at = ' ';
  return line;
}

bool writeScheduleTable(Arena *arena, MlirOperation module, Text *out) {
  MlirOperation function;
  NamedKernels kernels = {0};
  if (!listKernels(arena, module, &function, &kernels)) return false;
  textFormat(out, "{\n");
  EACH(kernel, kernels) {
    textFormat(out, "  // kernel %d: %s\n  %s = ", kernel->number,
               onOneLine(arena, originString(arena, locationOf(kernel->op))), kernel->key);
    mlirAttributePrint(attributeOf(kernel->op, SCHEDULES_ATTRIBUTE), textCollect, out);
    textFormat(out, "%s\n", kernel + 1 < kernels.items + kernels.count ? "," : "");
  }
  textFormat(out, "}\n");
  return true;
}

bool writeCandidates(Arena *arena, MlirOperation module, Text *out) {
  MlirOperation function;
  NamedKernels kernels = {0};
  Machine machine;
  if (!readMachine(arena, module, &machine) || !listKernels(arena, module, &function, &kernels)) return false;
  EACH(kernel, kernels) {
    Analysis a = analysisOf(poolFor(arena, function), function);
    Builder b = builderBefore(arena, kernel->op);
    ScheduledKernel scheduled;
    if (!scheduleKernel(&a, &machine, kernel->op, &scheduled)) return false;
    AttributeList candidates = listCandidates(&b, &scheduled, true);
    EACH(candidate, candidates) {
      textFormat(out, "{" NUMBER_PREFIX "%d = ", kernel->number);
      mlirAttributePrint(*candidate, textCollect, out);
      textFormat(out, "}\n");
    }
  }
  return true;
}
