// Takes an export's steps that run once, such as packing, so that its file has what the other steps read.
//
// If this machine cannot run the target's code, the same LLVM IR is compiled for this one, which gives the
// same layouts. A step with the target's own instructions then stays in the program, as do those that need
// its results, and the first run takes them.
#include "dialect/support/features.h"
#include "jit/export.h"
#include "jit/runtime/format.h"

#include <llvm-c/Core.h>
#include <stdlib.h>
#include <string.h>

/// With masked loads, LLVM would miscompile those that are wider than a register.
#ifdef __x86_64__
static const Target PLAIN_HOST = {.triple = "x86_64-pc-linux-gnu", .cpu = "x86-64", .features = ""};
#else
static const Target PLAIN_HOST = {
    .triple = "aarch64-unknown-linux-gnu", .cpu = "generic", .features = "+neon"};
#endif

typedef struct {
  bool isMade; ///< By an early step.
  bool isLate; ///< By any other.
  bool isRead; ///< By the program that is stored.
  int uses;    ///< By early steps that have yet to run.
} Role;

typedef struct {
  Export *e;
  Version *version;
  bool isForeign;
  bool *isEarly; ///< By step: it runs now.
  // By buffer.
  const DLTensor **given;
  Role *roles;
  RunBuffer *buffers; ///< As early steps have them: global, once they have an address.
} Preparation;

/// Assembly with no text only steers the target's use of registers. It gives nothing, or its one operand.
static bool isHint(LLVMValueRef instruction) {
  size_t length = 1;
  if (LLVMIsACallInst(instruction) && LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
    LLVMGetInlineAsmAsmString(LLVMGetCalledValue(instruction), &length);
  return !length && LLVMGetNumArgOperands(instruction) <= 1;
}

static void dropHints(LLVMValueRef function) {
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
       block = LLVMGetNextBasicBlock(block)) {
    for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at; at = next) {
      next = LLVMGetNextInstruction(at);
      if (!isHint(at)) continue;
      if (LLVMGetFirstUse(at)) LLVMReplaceAllUsesWith(at, LLVMGetOperand(at, 0));
      LLVMInstructionEraseFromParent(at);
    }
  }
}

static bool isPortable(LLVMValueRef function) {
  static const char *const FOREIGN[] = {"llvm.x86.", "llvm.aarch64.", "Sleef_"};
  if (!LLVMIsAFunction(function)) return false;
  for (int i = 0; i < LENGTH(FOREIGN); i++)
    if (strncmp(LLVMGetValueName2(function, &(size_t){0}), FOREIGN[i], strlen(FOREIGN[i])) == 0) return false;
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
       block = LLVMGetNextBasicBlock(block))
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
      if (LLVMIsACallInst(at) && !isHint(at) && !isPortable(LLVMGetCalledValue(at))) return false;
  return true;
}

static bool canRunNow(const Preparation *p, const RunStep *step) {
  if (!step->description.runsOnce) return false;
  EACH(number, step->operands)
    if (p->roles[*number].isLate) return false;
  for (const RunPhase *phase = step->phases; phase < step->phases + step->phaseCount; phase++) {
    if (phase->tasks.slot >= 0 || phase->work.slot >= 0 || phase->scratchBytes.slot >= 0) return false;
    if (p->isForeign && !isPortable(LLVMGetNamedFunction(p->version->module, (const char *)phase->function)))
      return false;
  }
  return true;
}

static void assignRoles(Preparation *p) {
  const RunProgram *program = &p->version->program;
  for (int i = 0; i < program->stepCount; i++) {
    bool isEarly = p->isEarly[i] = canRunNow(p, &program->steps[i]);
    EACH(number, program->steps[i].operands) {
      Role *role = &p->roles[*number];
      BufferKind kind = program->buffers[*number].kind;
      if ((kind == BUFFER_ARENA || kind == BUFFER_CACHED) && !role->isMade)
        *(isEarly ? &role->isMade : &role->isLate) = true;
      role->isRead |= !isEarly;
      role->uses += isEarly;
    }
  }
  // The conditions of branches and loops are in no table, so any single bool may be one.
  for (int i = 0; i < program->bufferCount; i++) {
    const RunBuffer *buffer = &program->buffers[i];
    bool isConstant = p->given[i] || p->roles[i].isMade || buffer->kind == BUFFER_GLOBAL;
    p->roles[i].isRead |= isConstant && buffer->dtype == FUSE_BOOL && byteExtentOf(buffer, NULL).high == 1;
  }
}

static FuseStatus *compileEarlySteps(Preparation *p) {
  Export *e = p->e;
  const RunProgram *program = &p->version->program;
  LIST(const char *) names = {0};
  for (int i = 0; i < program->stepCount; i++)
    for (int j = 0; p->isEarly[i] && j < program->steps[i].phaseCount; j++)
      PUSH(e->arena, names, (const char *)program->steps[i].phases[j].function);
  for (int i = 0; i < program->bufferCount; i++)
    if (p->roles[i].uses && program->buffers[i].global) PUSH(e->arena, names, program->buffers[i].global);
  if (!names.count) return NULL;
  LLVMModuleRef module = LLVMCloneModule(p->version->module);
  LLVMMemoryBufferRef object;
  FuseStatus *status = keepSymbols(module, names.items, names.count);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); p->isForeign && function;
       function = LLVMGetNextFunction(function))
    dropHints(function);
  if (!status)
    status = compileModule(module, p->isForeign ? &PLAIN_HOST : &p->version->target, (Listings){0}, &object);
  LLVMDisposeModule(module);
  return status ? status : linkObjects((Objects){&object, 1, 1}, FUSE_DEBUG_NONE, &e->jit);
}

static FuseStatus *placeBuffer(Preparation *p, int number) {
  RunBuffer *buffer = &p->buffers[number];
  const char *literal = p->version->buffers[number].global;
  if (literal) return lookUp(p->e->jit, literal, &buffer->global);
  if (buffer->global) return NULL;
  buffer->kind = BUFFER_GLOBAL;
  buffer->global = fillMemory(&p->e->memory.items[number], buffer, p->given[number]);
  return buffer->global ? NULL : statusOutOfMemory();
}

static bool isZero(const Pool *memory, size_t length) {
  return !length || (!*memory->bytes && memcmp(memory->bytes, memory->bytes + 1, length - 1) == 0);
}

/// Once no early step needs it.
static FuseStatus *finishBuffer(Preparation *p, int number) {
  const RunBuffer *buffer = &p->buffers[number];
  Pool *memory = &p->e->memory.items[number];
  bool isStored =
      memory->bytes && (buffer->isState ? !isZero(memory, storedBytes(buffer)) : p->roles[number].isRead);
  FuseStatus *status = NULL;
  // What follows from literals alone stays with them, so that a graph with no weights needs no second file.
  if (isStored && !buffer->isState && !p->version->program.frozen.count)
    embedWeight(p->e, p->version, number, memory);
  else if (isStored) status = storeWeight(p->e, buffer, memory, &p->version->places[number]);
  free(memory->bytes);
  *memory = (Pool){0};
  return status;
}

static void takeOnlyStep(Frame *frame) { fuseRuntimeSteps(frame, 0, 1); }

static FuseStatus *takeStep(Preparation *p, RunStep step) {
  FuseStatus *status = NULL;
  RunPhase *phases = COPY(p->e->arena, step.phases, step.phaseCount);
  step.phases = phases;
  for (RunPhase *phase = phases; !status && phase < phases + step.phaseCount; phase++)
    status = lookUp(p->e->jit, (const char *)phase->function, (void **)&phase->function);
  EACH(number, step.operands)
    if (!status) status = placeBuffer(p, *number);
  RunProgram alone = {.run = takeOnlyStep,
                      .bufferCount = p->version->program.bufferCount,
                      .stepCount = 1,
                      .widestStep = step.operands.count,
                      .buffers = p->buffers,
                      .steps = &step,
                      .arenaBytes = {0, -1}};
  if (!status) status = runProgram(&alone, NULL, NULL, NULL, (FuseRunOptions){0});
  dropSpares(&alone);
  EACH(number, step.operands)
    if (!--p->roles[*number].uses && !status) status = finishBuffer(p, *number);
  return status;
}

/// Code has the numbers of steps and buffers, so none can go.
static void rewriteProgram(const Preparation *p) {
  RunProgram *program = &p->version->program;
  for (int i = 0; i < program->stepCount; i++) {
    RunStep *step = &p->version->steps[i];
    if (p->isEarly[i]) step->operands.count = step->phaseCount = step->checkCount = 0;
  }
  program->cachedBytes = 0;
  for (int i = 0; i < program->bufferCount; i++) {
    RunBuffer *buffer = &p->version->buffers[i];
    if (!p->roles[i].isRead) buffer->global = NULL;
    if (p->roles[i].isMade || (p->given[i] && !buffer->isState)) {
      buffer->kind = BUFFER_GLOBAL;
    } else if (buffer->kind == BUFFER_CACHED) {
      buffer->value = (RunSize){program->cachedBytes, -1};
      program->cachedBytes +=
          (int64_t)storedBytes(buffer) + WEIGHT_ALIGNMENT; // Even an empty one has a place.
    }
  }
}

FuseStatus *prepareWeights(Export *e, Version *version, const FuseExportOptions *options) {
  const RunProgram *program = &version->program;
  int count = program->bufferCount;
  Preparation p = {e, version, missingFeature(version->target.features) != NULL,
                   .isEarly = NEW(e->arena, bool, program->stepCount)};
  p.given = NEW(e->arena, const DLTensor *, count);
  p.roles = NEW(e->arena, Role, count);
  FuseStatus *status = matchWeights(version, options, p.given);
  if (status) return status;
  p.buffers = COPY(e->arena, version->buffers, count);
  while (e->memory.count < count) PUSH(e->arena, e->memory, (Pool){0});
  assignRoles(&p);
  for (int i = 0; !status && i < count; i++)
    if (p.given[i] && !p.roles[i].uses && !(status = placeBuffer(&p, i))) status = finishBuffer(&p, i);
  if (!status) status = compileEarlySteps(&p);
  for (int i = 0; !status && i < program->stepCount; i++)
    if (p.isEarly[i]) status = takeStep(&p, program->steps[i]);
  if (e->jit) disposeJit(e->jit);
  e->jit = NULL;
  rewriteProgram(&p);
  return status;
}
