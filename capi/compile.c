// Takes a graph through every stage to an executable.
#include "capi/compile.h"

#include "dialect/origins.h"
#include "dialect/support/features.h"
#include "jit/cache.h"
#include "pipeline/generate/interface.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/listing.h"

#include <llvm-c/Core.h>
#include <mlir-c/RegisterEverything.h>
#include <stdlib.h>
#include <string.h>

#define HEADING "// ----- %s\n"

static const char *const LISTINGS[] = {"llvm-ir", "assembly", "schedules", "candidates", "all"};

static bool isItem(const char *item, const char *name) {
  return strcspn(item, ",") == strlen(name) && strncmp(item, name, strlen(name)) == 0;
}

static const char *nextItem(const char *item) {
  const char *comma = strchr(item, ',');
  return comma ? comma + 1 : NULL;
}

static FuseStatus *checkStages(const char *stages) {
  for (const char *item = stages; item && *item; item = nextItem(item)) {
    bool known = false;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) known |= isItem(item, stageName(stage));
    for (int i = 0; i < LENGTH(LISTINGS); i++) known |= isItem(item, LISTINGS[i]);
    if (!known)
      return statusFormat(FUSE_ERROR_ARGUMENT,
                          "'%.*s' is not a stage; they are graph, linalg, kernels, buffers, vector, llvm, "
                          "llvm-ir, assembly, schedules and candidates",
                          (int)strcspn(item, ","), item);
  }
  return NULL;
}

static FuseStatus *readCompileOptions(const FuseGraph *graph, const FuseCompileOptions *given,
                                      FuseCompileOptions *options) {
  FuseStatus *status = whyUnfinished(graph);
  if (!status) status = readOptions(given, options, sizeof *options);
  if (status) return status;
  if ((unsigned)options->mode > FUSE_MODE_REFERENCE)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%u is not a mode", options->mode);
  if ((unsigned)options->tuning > FUSE_TUNE_ROUNDING)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%u is not a kind of tuning", options->tuning);
  if (!(options->tuningSeconds >= 0))
    return statusFormat(FUSE_ERROR_ARGUMENT, "the time for tuning cannot be %g seconds",
                        options->tuningSeconds);
  status = resolveDebugInfo(&options->debugInfo);
  return status ? status : checkStages(options->stages);
}

static bool isNamed(const Compilation *c, const char *stage) {
  for (const char *item = c->options.write ? c->options.stages : NULL; item; item = nextItem(item))
    if (isItem(item, stage)) return true;
  return false;
}

static bool isWanted(const Compilation *c, const char *stage) {
  return isNamed(c, stage) || isNamed(c, "all");
}

static void writeText(const Compilation *c, const char *text) {
  if (c->options.write) c->options.write(c->options.user, text, strlen(text));
}

static void writeHeading(const Compilation *c, const char *stage) {
  writeText(c, arenaFormat(c->arena, HEADING, stage));
}

/// Other functions stay only for as long as the chosen one calls them.
static void isolateFunction(const FuseGraph *graph, MlirOperation module) {
  EACH_OP(op, blockOf(module, 0)) {
    const char *name = stringOf(attributeOf(op, "sym_name"));
    bool isChosen = name && strcmp(name, graph->function) == 0;
    MlirAttribute hidden = mlirStringAttrGet(graph->context, stringRef("private"));
    if (opIs(op, "fuse.graph") && !isChosen) mlirOperationDestroy(op);
    else if (opIs(op, "func.func"))
      setAttribute(op, "sym_visibility", isChosen ? (MlirAttribute){0} : hidden);
  }
}

typedef struct {
  Compilation *c;
  FuseStatus *(*work)(Compilation *c);
  FuseStatus *status;
} Start;

static void prepareAndWork(void *data) {
  Start *start = data;
  Compilation *c = start->c;
  c->module = snapshotGraph(c->graph, c->arena);
  isolateFunction(c->graph, c->module);
  if (c->options.debugInfo != FUSE_DEBUG_NONE) prepareForDebugging(c->arena, c->module);
  bool hasTarget =
      setTarget(c->arena, c->module, c->options.cpu) && readTarget(c->arena, c->module, &c->target);
  start->status = hasTarget ? addSchedules(c) : takeDiagnostics(c->graph, FUSE_ERROR_ARGUMENT);
  if (!start->status) start->status = start->work(c);
}

FuseStatus *runCompilation(Compilation *c, const FuseCompileOptions *options,
                           FuseStatus *(*work)(Compilation *c)) {
  Start start = {c, work, readCompileOptions(c->graph, options, &c->options)};
  if (start.status) return start.status;
  Arena *own = c->arena ? NULL : arenaCreate();
  if (own) c->arena = own;
  if (!c->arena || !arenaGuard(c->arena, prepareAndWork, &start)) start.status = statusOutOfMemory();
  EACH(object, c->objects) LLVMDisposeMemoryBuffer(*object);
  if (c->module.ptr) mlirOperationDestroy(c->module);
  if (c->tunedCopy.ptr) mlirOperationDestroy(c->tunedCopy);
  arenaDestroy(own);
  return start.status;
}

FuseStatus *notAFunction(const FuseGraph *graph) {
  return statusFormat(FUSE_ERROR_GRAPH, "'%s' is not a graph or a function on tensors", graph->function);
}

static Text *listingFor(const Compilation *c, const char *name) {
  return isWanted(c, name) ? COPY(c->arena, &(Text){.arena = c->arena}, 1) : NULL;
}

/// On the interface, so that code from the cache is refused too.
static FuseStatus *checkKernels(const Compilation *c) {
  MlirAttribute steps = fieldOf(c->interface, "steps");
  bool refuses = c->options.refusesScalarKernels && c->options.mode != FUSE_MODE_REFERENCE;
  for (int i = 0; refuses && i < elementCount(steps); i++) {
    const char *reason = stringOf(fieldOf(elementAt(steps, i), "reference"));
    if (reason)
      return statusFormat(
          FUSE_ERROR_GRAPH, "%s: this would run as scalar loops: %s",
          originString(c->arena, mlirLocationFromAttribute(fieldOf(elementAt(steps, i), "origin"))), reason);
  }
  return NULL;
}

static bool listSchedules(const Compilation *c) {
  Text text = {.arena = c->arena};
  if (isNamed(c, "schedules")) {
    writeHeading(c, "schedules");
    if (!writeScheduleTable(c->arena, c->module, &text)) return false;
  }
  if (isNamed(c, "candidates")) {
    textFormat(&text, HEADING, "candidates");
    if (!writeCandidates(c->arena, c->module, &text)) return false;
  }
  if (text.length) writeText(c, textString(&text));
  return true;
}

FuseStatus *lowerModule(Compilation *c) {
  for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
    if ((stage == STAGE_VECTOR && !listSchedules(c)) ||
        !runPipeline(c->arena, c->module, stagePasses(stage, c->options.mode)))
      return takeDiagnostics(c->graph, FUSE_ERROR_GRAPH);
    if (!isWanted(c, stageName(stage))) continue;
    writeHeading(c, stageName(stage));
    writeModule((Writer){c->options.write, c->options.user}, c->module, c->options.writeOrigins);
  }
  c->interface = fieldOf(attributeOf(c->module, INTERFACE_ATTRIBUTE), c->graph->function);
  if (!c->interface.ptr) return notAFunction(c->graph);
  if (c->options.debugInfo != FUSE_DEBUG_NONE && !addLineTables(c->arena, c->module))
    return takeDiagnostics(c->graph, FUSE_ERROR_GRAPH);
  c->listings = (Listings){listingFor(c, LISTINGS[0]), listingFor(c, LISTINGS[1])};
  mlirRegisterAllLLVMTranslations(c->graph->context);
  return checkKernels(c);
}

FuseStatus *finishCode(Compilation *c, FuseStatus *status) {
  status = withDiagnostics(c->graph, status); // MLIR knows what it could not translate.
  Text *texts[] = {c->listings.ir, c->listings.assembly};
  for (int i = 0; !status && i < LENGTH(texts); i++) {
    if (!texts[i]) continue;
    writeHeading(c, LISTINGS[i]);
    writeText(c, textString(texts[i]));
  }
  return status;
}

// Compiling for this process.

typedef struct {
  Compilation c;
  FuseExecutable *executable;
  FuseStatus *status;
} Job;

static void fillExecutable(void *data) {
  Job *job = data;
  FuseExecutable *executable = job->executable;
  job->status = readProgram(executable->arena, exprPoolCreate(job->c.arena), job->c.interface,
                            (Symbols){lookUp, executable->code}, &executable->program);
  if (!job->status)
    job->status = nameTensors(executable->arena, job->c.graph, &(FuseExportOptions){0}, &executable->program);
  if (!job->status) describeTensors(executable);
}

static FuseStatus *loadCode(Job *job) {
  Compilation *c = &job->c;
  const char *missing = missingFeature(c->target.features);
  if (missing)
    return statusFormat(FUSE_ERROR_ARGUMENT, "code for the CPU '%s' cannot run here: this one lacks %s",
                        c->target.cpu, missing);
  LLVMOrcLLJITRef jit = NULL;
  FuseStatus *status = linkObjects(c->objects, c->options.debugInfo, &jit);
  c->objects.count = 0;
  job->executable->code = jit;
  job->executable->freeCode = disposeJit;
  if (status) return status;
  return arenaGuard(job->executable->arena, fillExecutable, job) ? job->status : statusOutOfMemory();
}

static FuseStatus *compileOrRecall(Compilation *c) {
  Job *job = (Job *)c;
  DiskStore store;
  CacheEntry entry;
  MlirStringRef bytes;
  FuseStatus *status = findStore(c->arena, &store);
  if (status) return status;
  // A hit has no stages to show, and its code would have another graph's source lines.
  bool caches =
      store.folder && !(c->options.write && c->options.stages) && c->options.debugInfo == FUSE_DEBUG_NONE;
  if (caches) {
    entry =
        entryFor(c->arena, c->module, arenaFormat(c->arena, "%d %s", c->options.mode, c->graph->function));
    job->executable->isFromCache = storeRead(c->arena, &store, &entry.key, &bytes) &&
                                   unpackEntry(&entry, bytes, &c->interface, &c->objects);
    if (job->executable->isFromCache) return (status = checkKernels(c)) ? status : loadCode(job);
    fuseStatusDestroy(takeDiagnostics(c->graph, FUSE_ERROR_GRAPH)); // About an entry that did not parse.
  }
  status = lowerModule(c);
  if (!status)
    status = finishCode(c, generateObjects(c->arena, c->module, &c->target, c->listings, &c->objects));
  if (status) return status;
  bytes = caches ? packEntry(&entry, c->interface, c->objects) : (MlirStringRef){0};
  status = loadCode(job);
  if (!status && bytes.length) storeWrite(c->arena, &store, &entry.key, bytes);
  return status;
}

FuseStatus *fuseCompile(FuseGraph *graph, const FuseCompileOptions *options, FuseExecutable **executable) {
  if (executable) *executable = NULL;
  if (!graph || !executable) return nullArgument(__func__);
  Job job = {{.graph = graph}, createExecutable(), NULL};
  FuseStatus *status =
      job.executable ? runCompilation(&job.c, options, compileOrRecall) : statusOutOfMemory();
  if (!status) job.executable->program.acceptsUnaligned = job.c.options.acceptsUnaligned;
  if (status) fuseExecutableDestroy(job.executable);
  else *executable = job.executable;
  return status;
}
