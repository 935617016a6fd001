// What gdb and perf need: functions named after their nodes, and line tables that point at the user's source.
#include "dialect/origins.h"
#include "jit/jit.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/passes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

FuseStatus *resolveDebugInfo(FuseDebugInfo *debugInfo) {
  static const char *const NAMES[] = {
      [FUSE_DEBUG_NONE] = "none", [FUSE_DEBUG_GDB] = "gdb", [FUSE_DEBUG_PERF] = "perf"};
  if ((unsigned)*debugInfo > FUSE_DEBUG_PERF)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%u is not a kind of debug information", *debugInfo);
  if (*debugInfo != FUSE_DEBUG_DEFAULT) return NULL;
  const char *name = secure_getenv("FUSE_DEBUG_INFO");
  for (*debugInfo = FUSE_DEBUG_NONE; *debugInfo <= FUSE_DEBUG_PERF; ++*debugInfo)
    if (!name || !*name || strcmp(name, NAMES[*debugInfo]) == 0) return NULL;
  return statusFormat(FUSE_ERROR_ARGUMENT, "FUSE_DEBUG_INFO must be none, gdb or perf, not '%s'", name);
}

void prepareForDebugging(Arena *arena, MlirOperation module) {
  MlirContext context = mlirOperationGetContext(module);
  OpList ops = opsWithin(arena, module);
  setAttribute(module, DEBUG_ATTRIBUTE, mlirUnitAttrGet(context));
  EACH(op, ops) {
    const char *dot = strrchr(opName(*op), '.');
    if (dot && mlirLocationIsAFileLineColRange(locationOf(*op)))
      mlirOperationSetLocation(*op, mlirLocationNameGet(context, stringRef(dot + 1), locationOf(*op)));
  }
}

typedef struct {
  Arena *arena;
  Table lines; ///< From a location to the one line that stands for it, or to the unknown location.
} Chooser;

/// The innermost frame of the last origin that has one. Line 0 would be the result of keeping several.
static MlirLocation lineOf(Chooser *c, MlirLocation location) {
  MlirLocation line = {tableGet(&c->lines, location.ptr)};
  if (line.ptr) return line;
  MlirContext context = mlirLocationGetContext(location);
  OriginSet set = originSetIn(c->arena);
  originSetAdd(&set, location);
  line = mlirLocationUnknownGet(context);
  for (int i = set.members.count - 1; i >= 0 && !hasOrigin(line); i--) {
    FuseOrigin origin = originRead(c->arena, set.members.items[i]);
    if (!origin.frameCount) continue;
    // A debugger's working folder need not be this process's.
    char absolute[PATH_MAX];
    const char *file = realpath(origin.frames->file, absolute) ? absolute : origin.frames->file;
    line = mlirLocationFileLineColGet(context, stringRef(file), (unsigned)origin.frames->line,
                                      (unsigned)origin.frames->column);
  }
  tableSet(&c->lines, location.ptr, line.ptr);
  return line;
}

bool addLineTables(Arena *arena, MlirOperation module) {
  Chooser c = {arena, {.arena = arena}};
  EACH_OP(function, blockOf(module, 0)) {
    // The functions that start kernels and compute sizes get no lines, so that a breakpoint stops only in
    // kernels.
    const char *name = stringOf(attributeOf(function, "sym_name"));
    bool isKernel = !name || strncmp(name, "fuse.", strlen("fuse.")) != 0;
    MlirLocation own = lineOf(&c, locationOf(function));
    if (!isKernel || !hasOrigin(own))
      own = mlirLocationFileLineColGet(mlirOperationGetContext(module), stringRef("graph"), 0, 0);
    OpList ops = opsWithin(arena, function);
    EACH(op, ops) {
      MlirLocation line = lineOf(&c, locationOf(*op));
      mlirOperationSetLocation(*op, isKernel && hasOrigin(line) ? line : own);
    }
  }
  return runPipeline(arena, module, "ensure-debug-info-scope-on-llvm-func{emission-kind=Full}");
}
