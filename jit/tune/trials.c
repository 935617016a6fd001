#include "jit/tune/trials.h"

#include "dialect/glue.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/attribute.h"

#include <limits.h>
#include <llvm-c/Core.h>

void closeBench(Bench *bench) {
  if (bench->trialModule.ptr) mlirOperationDestroy(bench->trialModule);
  if (bench->jit) disposeJit(bench->jit);
  bench->trialModule = (MlirOperation){0};
  bench->jit = NULL;
}

/// A function that has the kernel once with each of the schedules.
static MlirOperation buildTrials(Bench *bench, AttributeList schedules) {
  Arena *arena = bench->pool->arena;
  bench->trialModule = mlirModuleGetOperation(mlirModuleCreateEmpty(locationOf(bench->kernel)));
  copyTarget(bench->module, bench->trialModule);
  TypeList types = typesOf(arena, operandsOf(arena, bench->kernel));
  Builder outer = builderAtEnd(arena, blockOf(bench->trialModule, 0), locationOf(bench->kernel));
  Builder b = builderInNewBlock(&outer, types.count, types.items);
  EACH(schedule, schedules) {
    MlirOperation copy = mlirOperationClone(bench->kernel);
    for (int i = 0; i < types.count; i++) mlirOperationSetOperand(copy, i, argumentAt(b.block, i));
    setAttribute(copy, SCHEDULES_ATTRIBUTE, *schedule);
    insertOp(&b, copy);
  }
  buildOp(&b, "func.return", (OpParts){0});
  Fields fields = FIELDS(
      {"sym_name", stringAttribute(&b, RUN_PREFIX "trials")},
      {"function_type", mlirTypeAttrGet(mlirFunctionTypeGet(b.context, types.count, types.items, 0, NULL))},
      {SIGNATURE_ATTRIBUTE, attributeOf(bench->function, SIGNATURE_ATTRIBUTE)},
      {HINTS_ATTRIBUTE, attributeOf(bench->function, HINTS_ATTRIBUTE)},
      {REQUIREMENTS_ATTRIBUTE, attributeOf(bench->function, REQUIREMENTS_ATTRIBUTE)});
  return buildOp(&outer, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(b.block)});
}

typedef struct {
  Bench *bench;
  MlirSymbolTable symbols;
  LIST(const char *) names; ///< Of the functions, by phase of the trials that are kept.
} Reader;

static int64_t sizeField(const Bench *bench, MlirAttribute phase, const char *name) {
  return hintedSize(readSize(bench->pool, fieldOf(phase, name)));
}

static MlirOperation functionOf(const Reader *r, MlirAttribute phase) {
  return mlirSymbolTableLookup(r->symbols, mlirFlatSymbolRefAttrGetValue(fieldOf(phase, "function")));
}

/// Many knobs make no difference to a small kernel.
static bool isNewCode(const Reader *r, MlirAttribute phases) {
  Arena *arena = r->bench->pool->arena;
  Text text = {.arena = arena};
  for (int i = 0; i < elementCount(phases); i++) {
    MlirOperation function = functionOf(r, elementAt(phases, i));
    MlirAttribute name = attributeOf(function, "sym_name");
    MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
    mlirOpPrintingFlagsUseLocalScope(flags);
    mlirOpPrintingFlagsAssumeVerified(flags);
    setAttribute(function, "sym_name", mlirStringAttrGet(mlirAttributeGetContext(name), stringRef("trial")));
    mlirOperationPrintWithFlags(function, flags, textCollect, &text);
    setAttribute(function, "sym_name", name);
    mlirOpPrintingFlagsDestroy(flags);
  }
  uint64_t hash = glueHashBytes(text.bytes, text.length);
  void **slot = internerSlot(&r->bench->codes, &hash, sizeof hash);
  bool isNew = !*slot;
  *slot = r->bench;
  return isNew;
}

/// Returns false if one of its sizes is not known.
static bool readTrial(Reader *r, MlirOperation launch, Trial *trial) {
  const Bench *bench = r->bench;
  Arena *arena = bench->pool->arena;
  MlirAttribute phases = attributeOf(launch, "phases");
  for (int i = 0; i < operandCount(launch); i++) {
    Operand operand;
    if (i < bench->operands.operands.count) operand = bench->operands.operands.items[i];
    else if (!makeOperand(bench->pool, operandAt(launch, i), 1, &operand)) return false;
    PUSH(arena, trial->operands, operand);
  }
  trial->arguments = NEW(arena, void *, 1 + trial->operands.count);
  for (int i = 0; i < elementCount(phases); i++) {
    MlirAttribute phase = elementAt(phases, i);
    RunPhase run = {.tasks = {sizeField(bench, phase, "tasks"), -1},
                    .work = {sizeField(bench, phase, "work"), -1},
                    .scratchBytes = {sizeField(bench, phase, "scratch"), -1},
                    .slices = integerOf(fieldOf(phase, "slices"))};
    if (run.tasks.value < 0 || run.scratchBytes.value < 0) return false;
    if (run.tasks.value) PUSH(arena, trial->phases, run);
  }
  return true;
}

/// Only the functions that will run are left to compile.
static void readTrials(Reader *r, MlirOperation function, AttributeList schedules, Trials *trials) {
  Arena *arena = r->bench->pool->arena;
  int next = 0;
  EACH_OP(launch, blockOf(function, 0)) {
    if (!opIs(launch, "fuse.launch")) continue;
    MlirAttribute phases = attributeOf(launch, "phases");
    Trial trial = {.schedules = schedules.items[next++]};
    bool isKept =
        (isNewCode(r, phases) || next == 1) && trials->count >= (next > 1) && readTrial(r, launch, &trial);
    if (isKept) PUSH(arena, *trials, trial);
    for (int i = 0; i < elementCount(phases); i++) {
      MlirOperation code = functionOf(r, elementAt(phases, i));
      if (isKept && sizeField(r->bench, elementAt(phases, i), "tasks"))
        PUSH(arena, r->names, stringOf(attributeOf(code, "sym_name")));
      else mlirSymbolTableErase(r->symbols, code);
    }
  }
}

FuseStatus *compileTrials(Bench *bench, AttributeList schedules, Trials *trials) {
  Arena *arena = bench->pool->arena;
  Target target;
  Objects objects = {0};
  *trials = (Trials){0};
  closeBench(bench);
  MlirOperation function = buildTrials(bench, schedules), module = bench->trialModule;
  if (!readTarget(arena, module, &target) || !runPipeline(arena, module, "fuse-vectorize"))
    return statusFormat(FUSE_ERROR_GRAPH, "a candidate of the tuner cannot be compiled");
  Reader r = {bench, mlirSymbolTableCreate(module), {0}};
  readTrials(&r, function, schedules, trials);
  mlirSymbolTableDestroy(r.symbols);
  mlirOperationDestroy(function);
  if (trials->count < 2) return NULL;
  if (!runPipeline(arena, module, KERNELS_TO_LLVM))
    return statusFormat(FUSE_ERROR_GRAPH, "a candidate of the tuner cannot be lowered");
  FuseStatus *status = generateObjects(arena, module, &target, (Listings){0}, &objects);
  if (!status) status = linkObjects(objects, FUSE_DEBUG_NONE, &bench->jit);
  else
    EACH(object, objects) LLVMDisposeMemoryBuffer(*object);
  const char **name = r.names.items;
  EACH(trial, *trials)
    EACH(phase, trial->phases)
      if (!status && name) status = lookUp(bench->jit, *name++, (void **)&phase->function);
  return status;
}

static bool runOnce(Bench *bench, Frame *frame, const Trial *trial) {
  bench->runs++;
  trial->arguments[0] = frame;
  for (int i = 0; i < trial->operands.count; i++) {
    const Operand *operand = &trial->operands.items[i];
    trial->arguments[1 + i] = operand->isSize
                                  ? (void *)(intptr_t)operand->size
                                  : operand->data + (size_t)(bench->runs % operand->copies) * operand->bytes;
  }
  frame->arguments = trial->arguments;
  EACH(phase, trial->phases) {
    runPhase(frame, phase, 0);
    if (frame->status || atomic_load(&frame->failedCheck) != INT_MAX) return false;
  }
  return true;
}

double timeTrial(Bench *bench, const Trial *trial, int runs) {
  char *unused;
  Frame *frame = fuseRuntimeEnter(0, &unused);
  if (!frame) return -1;
  frame->options.threads = bench->threads;
  bool succeeded = true;
  int64_t start = nanosecondsNow();
  for (int i = 0; i < runs && succeeded; i++) succeeded = runOnce(bench, frame, trial);
  double seconds = 1e-9 * (double)(nanosecondsNow() - start) / runs;
  fuseRuntimeLeave(frame);
  return succeeded ? seconds : -1;
}
