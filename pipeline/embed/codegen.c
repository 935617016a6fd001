// fuse-codegen: replaces groups of ops in the host's functions by calls of generated code, and graphs by
// functions on memrefs.
#include "dialect/glue.h"
#include "generated/helpers.h"
#include "pipeline/embed/embed.h"
#include "pipeline/explain/glue.h"
#include "pipeline/linalg/function.h"
#include "pipeline/machine/target.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/table.h"

#include <errno.h>
#include <string.h>

static const char *newGroupName(Host *host) {
  const char *name;
  do name = arenaFormat(host->arena, "fuse.group.%d", host->groupCount++);
  while (mlirSymbolTableLookup(host->symbols, stringRef(name)).ptr);
  return name;
}

/// Null after an error.
static MlirOperation adoptEntry(Host *host, MlirOperation module, TypeList inputs, TypeList outputs,
                                const char *prefix) {
  MlirOperation entry = buildEntry(host, module, inputs, outputs);
  if (!entry.ptr || adoptKernels(host, module, entry, prefix)) return entry;
  mlirOperationDestroy(entry);
  return (MlirOperation){0};
}

static bool replaceGroup(Host *host, const Group *group, const Extract *extract) {
  Arena *arena = host->arena;
  const char *name = newGroupName(host);
  Pairs pairs =
      pairsThatMayOverlap(arena, extract->inputs, compiledFunctions(arena, extract->module).items[0]);
  MlirOperation entry = adoptEntry(host, extract->module, typesOf(arena, extract->inputs),
                                   typesOf(arena, extract->outputs), name);
  if (!entry.ptr) return false;
  adoptFunctionAs(host, entry, pairs.count ? arenaFormat(arena, "%s.apart", name) : name);
  if (pairs.count) {
    MlirOperation original = extractGroup(host, group->members).module;
    entry = guardEntry(host, entry, mlirBlockGetFirstOperation(blockOf(original, 0)), pairs);
    mlirOperationDestroy(original);
    adoptFunctionAs(host, entry, name);
    if (!runPipeline(arena, entry, "convert-linalg-to-loops")) return false;
  }
  callInstead(host, group, extract, entry);
  return true;
}

static bool replaceGroups(Host *host, MlirBlock block, Findings *findings) {
  for (MlirOperation next = mlirBlockGetFirstOperation(block);;) {
    Group group = nextGroup(host->arena, &next, findings);
    if (!group.members.count) return true;
    // Replacing may erase what follows, if it only frees the group's own memory.
    MlirOperation marker = {0};
    Extract extract = extractGroup(host, group.members);
    Failure failure = tryModule(host, extract.module);
    if (!failure.reason && next.ptr) {
      Builder b = builderBefore(host->arena, next);
      marker = definerOf(buildInteger(&b, indexType(&b), 0));
    }
    bool succeeded = failure.reason || replaceGroup(host, &group, &extract);
    mlirOperationDestroy(extract.module);
    if (marker.ptr) {
      next = mlirOperationGetNextInBlock(marker);
      mlirOperationDestroy(marker);
    }
    if (!succeeded) return false;
    if (!failure.reason) continue;
    if (failure.isOfSchedule)
      return errorAt(host->arena, originSetLocation(&failure.origins, mlirOperationGetContext(host->module)),
                     "%s", failure.reason);
    blame(host, group.members, &failure, findings);
    next = group.members.items[0];
  }
}

typedef struct {
  Host *host;
  bool isStrict, seesMemory;
} Walk;

static bool leaveToHost(const Walk *walk, MlirOperation op, const char *reason) {
  Arena *arena = walk->host->arena;
  if (!reason) roleOf(arena, op, &reason);
  if (walk->isStrict)
    return errorAt(arena, locationOf(op), "'%s' cannot be compiled: %s", opName(op), reason);
  glueEmitRemark(locationOf(op), arenaFormat(arena, "'%s' is left to the host: %s", opName(op), reason), 0,
                 NULL, NULL);
  return true;
}

static bool runsElsewhere(MlirOperation op) {
  MlirSymbolTable symbols = mlirSymbolTableCreate(op);
  if (symbols.ptr) mlirSymbolTableDestroy(symbols);
  return symbols.ptr || opInDialect(op, "gpu") || opIs(op, "omp.target");
}

static bool walkRegions(const Walk *walk, MlirOperation parent) {
  Arena *arena = walk->host->arena;
  bool succeeded = true;
  for (int region = 0; region < regionCount(parent) && !runsElsewhere(parent); region++) {
    for (MlirBlock block = blockOf(parent, region); block.ptr; block = mlirBlockGetNextInRegion(block)) {
      Findings findings = {{.arena = arena}, {.arena = arena}, walk->seesMemory};
      if (!replaceGroups(walk->host, block, &findings)) return false;
      EACH_OP(op, block)
        succeeded &= isWork(op) ? leaveToHost(walk, op, tableGet(&findings.refusals, op.ptr))
                                : !regionCount(op) || walkRegions(walk, op);
    }
  }
  return succeeded;
}

static bool hasScalarKernel(Arena *arena, MlirOperation module) {
  OpList steps = stepsOf(arena, compiledFunctions(arena, module).items[0]);
  EACH(step, steps)
    if (attributeOf(*step, "reference").ptr)
      return !errorAt(arena, locationOf(*step), "this needs the runtime, since it is a scalar kernel: %s",
                      stringOf(attributeOf(*step, "reference")));
  return false;
}

/// The types that the signature's values have outside kernels.
static TypeList builtinTypes(ExprPool *pool, MlirType signature, bool areInputs) {
  TypeList types = partOfFunctionType(pool->arena, signature, areInputs);
  MlirContext context = mlirTypeGetContext(signature);
  EACH(item, types) {
    ValueType type = valueType(pool, *item);
    MlirType element = type.value ? mlirIndexTypeGet(context) : dtypeStorage(context, type.dtype);
    *item = type.isScalar || type.value ? element : builtinTensorType(element, &type.shape);
  }
  return types;
}

static bool replaceGraph(Host *host, MlirOperation graph) {
  Arena *arena = host->arena;
  MlirOperation module = mlirModuleGetOperation(mlirModuleCreateEmpty(locationOf(graph))), entry = {0};
  MlirOperation copy = mlirOperationClone(graph);
  setAttribute(copy, "sym_visibility", (MlirAttribute){0});
  mlirBlockAppendOwnedOperation(blockOf(module, 0), copy);
  if (planModule(host, module) && (host->hasRuntime || !hasScalarKernel(arena, module))) {
    MlirOperation planned = compiledFunctions(arena, module).items[0];
    ExprPool *pool = poolFor(arena, planned);
    entry = adoptEntry(host, module, builtinTypes(pool, signatureOf(planned), true),
                       builtinTypes(pool, signatureOf(planned), false), newGroupName(host));
  }
  mlirOperationDestroy(module);
  if (!entry.ptr) return false;
  setAttribute(entry, "sym_name", attributeOf(graph, "sym_name"));
  mlirBlockInsertOwnedOperationAfter(blockOf(host->module, 0), graph, entry);
  mlirSymbolTableErase(host->symbols, graph);
  mlirSymbolTableInsert(host->symbols, entry);
  return true;
}

static bool seesMemory(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops)
    if (opInDialect(*op, "bufferization") && !opIs(*op, "bufferization.alloc_tensor")) return true;
  return false;
}

static bool walkModule(const Host *settings, MlirOperation module, bool isStrict) {
  Arena *arena = settings->arena;
  Host host = *settings;
  host.module = module;
  host.symbols = mlirSymbolTableCreate(module);
  host.literals = (Table){.arena = arena};
  host.helpers = glueParseModule(mlirOperationGetContext(module), stringRef(HELPERS), "fuse-mlir", false);
  bool succeeded = host.helpers.ptr;
  OpList ops = opsOf(arena, blockOf(module, 0));
  for (MlirOperation *op = ops.items; host.helpers.ptr && op < ops.items + ops.count; op++) {
    if (opIs(*op, "builtin.module")) succeeded &= walkModule(settings, *op, isStrict);
    else if (opIs(*op, "fuse.graph") || signatureOf(*op).ptr) succeeded &= replaceGraph(&host, *op);
    else if (attributeOf(*op, "function_type").ptr)
      succeeded &= walkRegions(&(Walk){&host, isStrict, seesMemory(arena, *op)}, *op);
  }
  if (host.helpers.ptr) mlirOperationDestroy(host.helpers);
  mlirSymbolTableDestroy(host.symbols);
  return succeeded;
}

static bool readSchedules(Host *host, MlirOperation module, const char *path) {
  Text text = {.arena = host->arena};
  if (!textReadFile(&text, path))
    return errorAt(host->arena, locationOf(module), "%s: %s", path, strerror(errno));
  host->schedules = parseScheduleTable(host->arena, mlirOperationGetContext(module), textString(&text), path);
  return host->schedules.ptr &&
         (hasOnlyKeys(host->arena, host->schedules) ||
          errorAt(host->arena, locationOf(module),
                  "%s: each group numbers its own kernels, so name them by key", path));
}

static bool run(Pass *pass) {
  Arena *arena = pass->arena;
  const char *runtime = passOption(pass, "runtime");
  Host host = {arena, .cpu = passOption(pass, "cpu"), .hasRuntime = strcmp(runtime, "none") != 0};
  if (host.hasRuntime && strcmp(runtime, "library") != 0)
    return errorAt(arena, locationOf(pass->module), "'runtime' must be library or none");
  if (!parseMode(passOption(pass, "mode"), &host.mode))
    return errorAt(arena, locationOf(pass->module), "'mode' must be fused, unfused or reference");
  if (host.mode == FUSE_MODE_REFERENCE && !host.hasRuntime)
    return errorAt(arena, locationOf(pass->module), "the reference mode needs the runtime");
  if (*passOption(pass, "schedules") && !readSchedules(&host, pass->module, passOption(pass, "schedules")))
    return false;
  return takeTargetName(arena, pass->module, &host.cpu) &&
         walkModule(&host, pass->module, passFlag(pass, "strict"));
}

const PassInfo CODEGEN_PASS = {
    .name = "fuse-codegen",
    .summary = "Replace groups of linalg ops by calls of generated code",
    .options = CODEGEN_OPTIONS,
    .run = run,
    .isForHosts = true,
};
