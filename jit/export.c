// Writes the runtime's tables into the LLVM module, beside the code that they describe.
#include "jit/export.h"

#include "jit/runtime/abi.h"
#include "jit/runtime/format.h"

#include <llvm-c/Core.h>
#include <string.h>

static FuseStatus *noteSymbol(void *data, const char *name, void **address) {
  Export *e = data;
  PUSH(e->arena, e->symbols, name);
  *address = (void *)(uintptr_t)e->symbols.count;
  return NULL;
}

FuseStatus *readExport(Export *e, MlirAttribute interface) {
  FuseStatus *status =
      readProgram(e->arena, exprPoolCreate(e->arena), interface, (Symbols){noteSymbol, e}, &e->program);
  for (const RunStep *step = e->program.steps; !status && step < e->program.steps + e->program.stepCount;
       step++) {
    const FuseStep *call = &step->description;
    if (call->kind != FUSE_STEP_CALL_OUT) continue;
    status = statusFormat(FUSE_ERROR_GRAPH,
                          "%s: a graph with call-outs cannot be exported, and this calls out to %s%s%s",
                          step->place, call->name, *call->reason ? ": " : "", call->reason);
  }
  return status;
}

typedef struct {
  const Export *e;
  const char *features; ///< Those that the runtime must check.
  LIST(int64_t) words;
  Text texts;
  Interner offsets; ///< From a text to its offset, plus one.
} Tables;

static void word(Tables *t, int64_t value) { PUSH(t->e->arena, t->words, value); }
static void address(Tables *t, const void *symbol) { word(t, (intptr_t)symbol - 1); }

static void text(Tables *t, const char *string) {
  void **slot = internerSlot(&t->offsets, string, strlen(string) + 1);
  if (!*slot) {
    *slot = (void *)(t->texts.length + 1);
    textAppend(&t->texts, string, strlen(string) + 1);
  }
  word(t, (intptr_t)*slot - 1);
}

static void size(Tables *t, RunSize value) {
  word(t, value.value);
  word(t, value.slot);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared.
/// Writes a list's length, and then runs the statement that follows for each item.
#define LISTING(t, item, items, count)                                                                       \
  word(t, count);                                                                                            \
  for (__typeof__(*(items)) *item = (items); item && item < (items) + (count); item++)
// NOLINTEND(bugprone-macro-parentheses)

static void writeCheck(Tables *t, const RunCheck *check) {
  word(t, check->code);
  text(t, check->message);
}

static void writeBuffer(Tables *t, const RunBuffer *buffer) {
  word(t, buffer->kind);
  word(t, buffer->dtype);
  word(t, buffer->isWritten);
  word(t, buffer->hasStrides);
  size(t, buffer->value);
  address(t, buffer->global);
  word(t, buffer->rank);
  for (int i = 0; i < buffer->rank; i++) {
    size(t, buffer->sizes[i]);
    size(t, buffer->strides[i]);
  }
}

static void writeOrigin(Tables *t, const FuseOrigin *origin) {
  text(t, origin->name);
  text(t, origin->target);
  text(t, origin->module);
  LISTING(t, frame, origin->frames, origin->frameCount) {
    text(t, frame->file);
    word(t, frame->line);
    word(t, frame->column);
    text(t, frame->function);
  }
}

static void writeStep(Tables *t, const RunStep *step) {
  word(t, step->description.kind);
  word(t, step->description.runsOnce);
  text(t, step->description.name);
  text(t, step->description.reason);
  text(t, step->place);
  LISTING(t, operand, step->operands.items, step->operands.count) word(t, *operand);
  LISTING(t, phase, step->phases, step->phaseCount) {
    address(t, (const void *)phase->function);
    size(t, phase->tasks);
    size(t, phase->work);
    size(t, phase->scratchBytes);
    word(t, phase->slices);
  }
  LISTING(t, check, step->checks, step->checkCount) writeCheck(t, check);
  LISTING(t, origin, step->description.origins, step->description.originCount) writeOrigin(t, origin);
}

static void writeTables(Tables *t) {
  const Export *e = t->e;
  const RunProgram *program = &e->program;
  text(t, e->target.cpu);
  text(t, t->features);
  word(t, (int64_t)e->weights.length);
  word(t, (int64_t)weightsChecksum(e->weights.bytes, e->weights.length));
  address(t, (const void *)program->run);
  address(t, (const void *)program->evaluate);
  word(t, program->inputCount);
  word(t, program->outputCount);
  word(t, program->symbolCount);
  size(t, program->arenaBytes);
  word(t, program->cachedBytes);
  LISTING(t, name, program->sizeNames, program->sizeCount) text(t, *name);
  LISTING(t, buffer, program->buffers, program->bufferCount) writeBuffer(t, buffer);
  LISTING(t, requirement, program->requirements, program->requirementCount) {
    writeCheck(t, &requirement->check);
    size(t, requirement->value);
    word(t, requirement->isEquality);
  }
  LISTING(t, step, program->steps, program->stepCount) writeStep(t, step);
  LISTING(t, input, program->frozen.items, program->frozen.count) {
    word(t, *input);
    word(t, e->offsets[input - program->frozen.items]);
  }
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

#define NAMES(name, function) {name, #function},

/// The program may link another library that has upstream's names.
static void callStandIns(LLVMModuleRef module) {
  static const char *const STAND_INS[][2] = {RUNTIME_STAND_INS(NAMES)};
  for (int i = 0; i < LENGTH(STAND_INS); i++) {
    LLVMValueRef function = LLVMGetNamedFunction(module, STAND_INS[i][0]);
    if (function) LLVMSetValueName2(function, STAND_INS[i][1], strlen(STAND_INS[i][1]));
  }
}

/// Only the FuseExported is visible, so that a program can link several exports.
static void addTables(LLVMModuleRef module, void *data) {
  const Tables *t = data;
  const Export *e = t->e;
  LLVMContextRef context = LLVMGetModuleContext(module);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    if (!LLVMIsDeclaration(function)) LLVMSetLinkage(function, LLVMInternalLinkage);
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global))
    if (!LLVMIsDeclaration(global)) LLVMSetLinkage(global, LLVMInternalLinkage);
  callStandIns(module);
  LLVMValueRef *addresses = NEW(e->arena, LLVMValueRef, e->symbols.count);
  for (int i = 0; i < e->symbols.count; i++) {
    addresses[i] = LLVMGetNamedFunction(module, e->symbols.items[i]);
    if (!addresses[i]) addresses[i] = LLVMGetNamedGlobal(module, e->symbols.items[i]);
  }
  LLVMValueRef fields[6] = {LLVMConstStringInContext2(context, EXPORT_MAGIC, strlen(EXPORT_MAGIC), true),
                            LLVMConstInt(LLVMInt64TypeInContext(context), EXPORT_FORMAT, false)};
  fields[2] = defineBytes(module, FUSE_VERSION, strlen(FUSE_VERSION));
  fields[3] = defineBytes(module, t->words.items, (size_t)t->words.count * sizeof(int64_t));
  fields[4] = defineBytes(module, t->texts.bytes, t->texts.length);
  fields[5] = defineConstant(
      module, "",
      LLVMConstArray2(LLVMPointerTypeInContext(context, 0), addresses, (uint64_t)e->symbols.count));
  defineConstant(module, e->name, LLVMConstStructInContext(context, fields, LENGTH(fields), false));
}

/// Their names, with commas between them.
static const char *neededFeatures(Arena *arena, const Target *target) {
  Text needed = {.arena = arena};
  for (const char *sign = strchr(target->features, '+'); sign; sign = strchr(sign + 1, '+'))
    textFormat(&needed, "%s%.*s", needed.length ? "," : "", (int)strcspn(sign + 1, ","), sign + 1);
  return textString(&needed);
}

FuseStatus *generateExport(Export *e, MlirOperation module, Listings listings, Objects *objects) {
  Tables t = {e, neededFeatures(e->arena, &e->target), {0}, {.arena = e->arena}, internerIn(e->arena)};
  writeTables(&t);
  return generateObjects(e->arena, module, &e->target, listings, (Finisher){addTables, &t}, objects);
}
