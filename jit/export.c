// Joins the code for each CPU and the runtime's tables in one object.
#include "jit/export.h"

#include "jit/runtime/abi.h"
#include "jit/runtime/format.h"

#include <llvm-c/Core.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>
#include <string.h>

static LLVMValueRef symbolNamed(LLVMModuleRef module, const char *name) {
  LLVMValueRef function = LLVMGetNamedFunction(module, name);
  return function ? function : LLVMGetNamedGlobal(module, name);
}

static void hideDefinitions(LLVMModuleRef module) {
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    if (!LLVMIsDeclaration(function)) LLVMSetLinkage(function, LLVMInternalLinkage);
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global))
    if (!LLVMIsDeclaration(global)) LLVMSetLinkage(global, LLVMInternalLinkage);
}

FuseStatus *keepSymbols(LLVMModuleRef module, const char *const *names, int count) {
  hideDefinitions(module);
  for (int i = 0; i < count; i++) LLVMSetLinkage(symbolNamed(module, names[i]), LLVMExternalLinkage);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  FuseStatus *status = statusOfError(LLVMRunPasses(module, "globaldce", NULL, options));
  LLVMDisposePassBuilderOptions(options);
  return status;
}

/// Gives the symbols of later versions other names than the first one's.
static FuseStatus *nameSymbol(void *data, const char *name, void **address) {
  const Export *e = data;
  int number = e->versions.count - 1;
  Version *version = &e->versions.items[number];
  char *own = *address =
      number ? arenaFormat(e->arena, "cpu%d.%s", number, name) : arenaFormat(e->arena, "%s", name);
  LLVMValueRef symbol = symbolNamed(version->module, name);
  if (symbol) LLVMSetValueName2(symbol, own, strlen(own));
  PUSH(e->arena, version->symbols, own);
  return NULL;
}

static FuseStatus *refuseCallOuts(const RunProgram *program) {
  for (const RunStep *step = program->steps; step < program->steps + program->stepCount; step++) {
    const FuseStep *call = &step->description;
    if (call->kind == FUSE_STEP_CALL_OUT)
      return statusFormat(FUSE_ERROR_GRAPH,
                          "%s: a graph with call-outs cannot be exported, and this calls out to %s%s%s",
                          step->place, call->name, *call->reason ? ": " : "", call->reason);
  }
  return NULL;
}

FuseStatus *addVersion(Export *e, MlirOperation module, MlirAttribute interface, const Target *target) {
  if (e->versions.count && isArm(target) != isArm(&e->versions.items->target))
    return statusFormat(
        FUSE_ERROR_ARGUMENT,
        "the CPUs '%s' and '%s' have different architectures, so each needs an export of its own",
        e->versions.items->target.cpu, target->cpu);
  PUSH(e->arena, e->versions, (Version){.target = *target});
  Version *version = &e->versions.items[e->versions.count - 1];
  RunProgram *program = &version->program;
  if (!e->context) e->context = LLVMContextCreate();
  FuseStatus *status = translateModule(module, e->context, &version->module);
  if (!status)
    status = readProgram(e->arena, exprPoolCreate(e->arena), interface, (Symbols){nameSymbol, e}, program);
  if (!status) status = keepSymbols(version->module, version->symbols.items, version->symbols.count);
  if (status) return status;
  program->buffers = version->buffers = COPY(e->arena, program->buffers, program->bufferCount);
  program->steps = version->steps = COPY(e->arena, program->steps, program->stepCount);
  version->places = NEW(e->arena, int64_t, program->bufferCount);
  for (int i = 0; i < program->bufferCount; i++) version->places[i] = -1;
  return refuseCallOuts(program);
}

static LLVMValueRef defineConstant(LLVMModuleRef module, const char *name, LLVMValueRef value) {
  LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(value), name);
  LLVMSetInitializer(global, value);
  LLVMSetGlobalConstant(global, true);
  LLVMSetAlignment(global, sizeof(int64_t));
  if (!*name) LLVMSetLinkage(global, LLVMPrivateLinkage);
  return global;
}

static LLVMValueRef defineBytes(LLVMModuleRef module, const void *bytes, size_t length) {
  return defineConstant(module, "",
                        LLVMConstStringInContext2(LLVMGetModuleContext(module), bytes, length, false));
}

void embedWeight(Export *e, Version *version, int number, const Pool *memory) {
  RunBuffer *buffer = &version->buffers[number];
  char *name = buffer->global = arenaFormat(e->arena, "fuse.packed.%d.%d", e->versions.count, number);
  LLVMValueRef bytes = LLVMConstStringInContext2(e->context, memory->bytes, storedBytes(buffer), true);
  LLVMSetAlignment(defineConstant(version->module, name, bytes), WEIGHT_ALIGNMENT);
}

#define NAMES(name, function) {name, #function},

/// The program may link another library that has upstream's names.
static void callStandIns(LLVMModuleRef module) {
  static const char *const STAND_INS[][2] = {RUNTIME_STAND_INS(NAMES)};
  for (int i = 0; i < LENGTH(STAND_INS); i++) {
    LLVMValueRef function = LLVMGetNamedFunction(module, STAND_INS[i][0]);
    if (function) LLVMSetValueName2(function, STAND_INS[i][1], strlen(STAND_INS[i][1]));
  }
}

static void addTables(const Export *e, LLVMModuleRef module) {
  StoredTables tables = writeTables(e);
  LLVMValueRef *addresses = NEW(e->arena, LLVMValueRef, tables.symbols.count);
  for (int i = 0; i < tables.symbols.count; i++) addresses[i] = symbolNamed(module, tables.symbols.items[i]);
  LLVMValueRef fields[6] = {LLVMConstStringInContext2(e->context, EXPORT_MAGIC, strlen(EXPORT_MAGIC), true),
                            LLVMConstInt(LLVMInt64TypeInContext(e->context), EXPORT_FORMAT, false)};
  fields[2] = defineBytes(module, FUSE_VERSION, strlen(FUSE_VERSION));
  fields[3] = defineBytes(module, tables.words.items, (size_t)tables.words.count * sizeof(int64_t));
  fields[4] = defineBytes(module, tables.texts.bytes, tables.texts.length);
  fields[5] = defineConstant(
      module, "",
      LLVMConstArray2(LLVMPointerTypeInContext(e->context, 0), addresses, (uint64_t)tables.symbols.count));
  defineConstant(module, e->name, LLVMConstStructInContext(e->context, fields, LENGTH(fields), false));
}

/// A function's own CPU overrides the one that the module is compiled for.
static void markCpu(const Version *version) {
  for (LLVMValueRef function = LLVMGetFirstFunction(version->module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function)) continue;
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", baseCpu(&version->target));
    LLVMAddTargetDependentFunctionAttr(function, "target-features", version->target.features);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", version->target.cpu);
  }
}

static void seal(Text *object) {
  static const char PADDING[WEIGHT_ALIGNMENT];
  textAppend(object, PADDING, alignedForWeights(object->length) - object->length);
  Seal seal = {.checksum = blockChecksum(object->bytes, object->length)};
  memcpy(seal.magic, SEAL_MAGIC, sizeof seal.magic);
  textAppend(object, (const char *)&seal, sizeof seal);
}

FuseStatus *generateExport(Export *e, Listings listings, Objects *objects, Text *object) {
  const Version *first = e->versions.items;
  EACH(version, e->versions) {
    markCpu(version);
    if (version != first && LLVMLinkModules2(first->module, version->module))
      return statusFormat(FUSE_ERROR_GRAPH, "LLVM cannot join the code for the CPU '%s'",
                          version->target.cpu);
  }
  callStandIns(first->module);
  addTables(e, first->module);
  // Only the FuseExported is visible, so that a program can link several exports.
  FuseStatus *status = keepSymbols(first->module, &e->name, 1);
  LLVMMemoryBufferRef file;
  if (!status) status = compileModule(first->module, &first->target, listings, &file);
  if (status) return status;
  PUSH(e->arena, *objects, file);
  textAppend(object, LLVMGetBufferStart(file), LLVMGetBufferSize(file));
  seal(object);
  return NULL;
}

void disposeExport(Export *e) {
  if (e->jit) disposeJit(e->jit);
  if (e->context) LLVMContextDispose(e->context);
  EACH(memory, e->memory) free(memory->bytes);
  free(e->weights);
}
