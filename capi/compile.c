// Takes a graph through every stage to an executable.
#include "capi/compile.h"

#include "jit/cache.h"
#include "pipeline/llvm/interface.h"
#include "pipeline/passes.h"

#include <llvm-c/Core.h>
#include <mlir-c/RegisterEverything.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  FuseGraph *graph;
  FuseCompileOptions options;
  FuseExecutable *executable;
  Arena *arena;
  MlirOperation module;
  Target target;
  MlirAttribute interface;
  Objects objects; ///< Until they are linked.
  FuseDebugInfo debugInfo;
  FuseStatus *status;
} Compilation;

static const char *const LISTINGS[] = {"llvm-ir", "assembly", "all"};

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
                          "llvm-ir and assembly",
                          (int)strcspn(item, ","), item);
  }
  return NULL;
}

FuseStatus *readCompileOptions(const FuseGraph *graph, const FuseCompileOptions *given,
                               FuseCompileOptions *options) {
  FuseStatus *status = whyUnfinished(graph);
  if (!status) status = readOptions(given, options, sizeof *options);
  if (status) return status;
  if ((unsigned)options->mode > FUSE_MODE_REFERENCE)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%u is not a mode", options->mode);
  return checkStages(options->stages);
}

static bool isWanted(const Compilation *c, const char *stage) {
  for (const char *item = c->options.write ? c->options.stages : NULL; item; item = nextItem(item))
    if (isItem(item, stage) || isItem(item, "all")) return true;
  return false;
}

static void writeText(const Compilation *c, const char *text) {
  c->options.write(c->options.user, text, strlen(text));
}

static void writeHeading(const Compilation *c, const char *stage) {
  writeText(c, arenaFormat(c->arena, "// ----- %s\n", stage));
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

FuseStatus *prepareModule(FuseGraph *graph, Arena *arena, const FuseCompileOptions *options,
                          MlirOperation module, Target *target) {
  isolateFunction(graph, module);
  if (!setTarget(arena, module, options->cpu) || !readTarget(arena, module, target))
    return takeDiagnostics(graph, FUSE_ERROR_ARGUMENT);
  return NULL;
}

FuseStatus *notAFunction(const FuseGraph *graph) {
  return statusFormat(FUSE_ERROR_GRAPH, "'%s' is not a graph or a function on tensors", graph->function);
}

static FuseStatus *runStages(Compilation *c) {
  for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
    if (!runPipeline(c->arena, c->module, stagePasses(stage, c->options.mode)))
      return takeDiagnostics(c->graph, FUSE_ERROR_GRAPH);
    if (!isWanted(c, stageName(stage))) continue;
    writeHeading(c, stageName(stage));
    writeModule((Writer){c->options.write, c->options.user}, c->module, c->options.writeOrigins);
  }
  return NULL;
}

static FuseStatus *generateCode(Compilation *c) {
  c->interface = fieldOf(attributeOf(c->module, INTERFACE_ATTRIBUTE), c->graph->function);
  if (!c->interface.ptr) return notAFunction(c->graph);
  if (c->debugInfo != FUSE_DEBUG_NONE && !addLineTables(c->arena, c->module))
    return takeDiagnostics(c->graph, FUSE_ERROR_GRAPH);
  Text texts[2] = {{.arena = c->arena}, {.arena = c->arena}};
  Listings listings = {isWanted(c, LISTINGS[0]) ? &texts[0] : NULL,
                       isWanted(c, LISTINGS[1]) ? &texts[1] : NULL};
  mlirRegisterAllLLVMTranslations(c->graph->context);
  FuseStatus *status = generateObjects(c->arena, c->module, &c->target, listings, &c->objects);
  if (status && ftell(c->graph->diagnostics) > 0) { // MLIR knows what it could not translate.
    fuseStatusDestroy(status);
    status = takeDiagnostics(c->graph, FUSE_ERROR_GRAPH);
  }
  for (int i = 0; !status && i < LENGTH(texts); i++) {
    if (!isWanted(c, LISTINGS[i])) continue;
    writeHeading(c, LISTINGS[i]);
    writeText(c, textString(&texts[i]));
  }
  return status;
}

static FuseSizes publicSizes(const FuseExecutable *executable, const RunSize *sizes, int count) {
  FuseSize *items = NEW(executable->arena, FuseSize, count);
  for (int i = 0; i < count; i++)
    items[i] = sizes[i].slot < 0 ? FUSE_SIZE(sizes[i].value)
                                 : FUSE_SYMBOL(executable->program.sizeNames[sizes[i].slot]);
  return (FuseSizes){items, count};
}

static void fillExecutable(void *data) {
  Compilation *c = data;
  FuseExecutable *executable = c->executable;
  RunProgram *program = &executable->program;
  ExprPool *pool = exprPoolCreate(c->arena);
  c->status = readProgram(executable->arena, pool, c->interface, executable->jit, program);
  if (c->status) return;
  MlirType signature = mlirTypeAttrGetValue(fieldOf(c->interface, "signature"));
  executable->types = NEW(executable->arena, FuseType, program->inputCount + program->outputCount);
  executable->symbols = NEW(executable->arena, const char *, program->inputCount);
  for (int i = 0; i < program->inputCount + program->outputCount; i++) {
    const RunBuffer *buffer = &program->buffers[i];
    MlirType type = i < program->inputCount ? mlirFunctionTypeGetInput(signature, i)
                                            : mlirFunctionTypeGetResult(signature, i - program->inputCount);
    executable->types[i] = (FuseType){
        buffer->dtype, publicSizes(executable, buffer->sizes, buffer->rank),
        publicSizes(executable, buffer->strides, valueType(pool, type).hasStrides ? buffer->rank : 0)};
    if (buffer->kind == BUFFER_SIZE)
      executable->symbols[i] = publicSizes(executable, &buffer->value, 1).items->expression;
  }
}

static FuseStatus *loadCode(Compilation *c) {
  const char *missing = missingOnHost(c->arena, &c->target);
  if (missing)
    return statusFormat(FUSE_ERROR_ARGUMENT, "code for the CPU '%s' cannot run here: this one lacks %s",
                        c->target.cpu, missing);
  FuseStatus *status = linkObjects(c->objects, c->debugInfo, &c->executable->jit);
  c->objects.count = 0;
  if (status) return status;
  return arenaGuard(c->executable->arena, fillExecutable, c) ? c->status : statusOutOfMemory();
}

static FuseStatus *compileOrRecall(Compilation *c) {
  Store store;
  CacheEntry entry;
  MlirStringRef bytes = {0};
  FuseStatus *status = findStore(c->arena, &store);
  if (status) return status;
  // A hit has no stages to show, and its code would have another graph's source lines.
  bool caches = store.folder && !(c->options.write && c->options.stages) && c->debugInfo == FUSE_DEBUG_NONE;
  if (caches) {
    entry =
        entryFor(c->arena, c->module, arenaFormat(c->arena, "%d %s", c->options.mode, c->graph->function));
    if (storeRead(c->arena, &store, &entry.key, &bytes) &&
        unpackEntry(&entry, bytes, &c->interface, &c->objects)) {
      c->executable->isFromCache = true;
      return loadCode(c);
    }
    fuseStatusDestroy(takeDiagnostics(c->graph, FUSE_ERROR_GRAPH)); // About an entry that did not parse.
  }
  if ((status = runStages(c)) || (status = generateCode(c))) return status;
  if (caches) bytes = packEntry(&entry, c->interface, c->objects);
  status = loadCode(c);
  if (!status && bytes.length) storeWrite(c->arena, &store, &entry.key, bytes);
  return status;
}

static void compile(Arena *arena, void *data) {
  Compilation *c = data;
  c->arena = arena;
  c->module = snapshotGraph(c->graph, arena);
  c->status = prepareModule(c->graph, arena, &c->options, c->module, &c->target);
  if (!c->status) c->status = resolveDebugInfo(&c->debugInfo);
  if (c->debugInfo != FUSE_DEBUG_NONE) prepareForDebugging(arena, c->module);
  if (!c->status) c->status = compileOrRecall(c);
  EACH(object, c->objects) LLVMDisposeMemoryBuffer(*object);
}

FuseStatus *fuseCompile(FuseGraph *graph, const FuseCompileOptions *options, FuseExecutable **executable) {
  if (executable) *executable = NULL;
  if (!graph || !executable) return nullArgument(__func__);
  Compilation c = {.graph = graph};
  c.status = readCompileOptions(graph, options, &c.options);
  if (c.status) return c.status;
  c.executable = calloc(1, sizeof *c.executable);
  if (!c.executable || !(c.executable->arena = arenaCreate()) || !withArena(compile, &c))
    c.status = statusOutOfMemory();
  if (c.module.ptr) mlirOperationDestroy(c.module);
  if (c.status) fuseExecutableDestroy(c.executable);
  else *executable = c.executable;
  return c.status;
}

bool fuseExecutableIsFromCache(const FuseExecutable *executable) {
  return executable && executable->isFromCache;
}
