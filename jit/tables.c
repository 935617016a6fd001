// Reads a module's interface into the runtime's tables, which outlive MLIR's context.
#include "dialect/origins.h"
#include "dialect/types.h"
#include "jit/jit.h"
#include "pipeline/linalg/buffers.h"

typedef struct {
  Arena *lasting;
  ExprPool *pool;
  Symbols symbols;
  Table slots;   ///< From a size to its slot, plus one.
  Table origins; ///< From a location to its FuseOrigin.
  FuseStatus *status;
} Reader;

static const char *keep(Reader *r, const char *text) {
  return arenaFormat(r->lasting, "%s", text ? text : "");
}

static void *addressOf(Reader *r, const char *name) {
  void *address = NULL;
  if (!r->status) r->status = r->symbols.find(r->symbols.data, name, &address);
  return address;
}

static RunSize sizeFor(Reader *r, Expr size) {
  int slot = size ? (int)(uintptr_t)tableGet(&r->slots, size) - 1 : -1;
  if (size && (slot >= 0 || exprIsConstant(size))) return (RunSize){size->value, slot};
  if (!r->status)
    r->status = statusFormat(FUSE_ERROR_GRAPH, "a size expression is too complex: %s",
                             size ? exprString(size) : "it has too many terms");
  return (RunSize){0, -1};
}

static RunSize sizeField(Reader *r, MlirAttribute dictionary, const char *name) {
  return sizeFor(r, readSize(r->pool, fieldOf(dictionary, name)));
}

static MlirLocation originField(MlirAttribute dictionary) {
  return mlirLocationFromAttribute(fieldOf(dictionary, "origin"));
}

static RunBuffer readBuffer(Reader *r, MlirAttribute described) {
  ValueType type = valueType(r->pool, mlirTypeAttrGetValue(fieldOf(described, "type")));
  RunBuffer buffer = {.kind = BUFFER_GIVEN,
                      .dtype = type.dtype,
                      .element = fuseDTypeToDLPack(type.dtype),
                      .rank = type.shape.rank,
                      .hasStrides = type.hasStrides};
  for (int i = 0; i < buffer.rank; i++) {
    buffer.sizes[i] = sizeFor(r, type.shape.sizes[i]);
    buffer.strides[i] = sizeFor(r, type.strides[i]);
  }
  if (type.value) {
    buffer.kind = BUFFER_SIZE;
    buffer.value = sizeFor(r, type.value);
  } else if (fieldOf(described, "offset").ptr) {
    buffer.kind = BUFFER_ARENA;
    buffer.value = sizeField(r, described, "offset");
  } else if (fieldOf(described, "kept").ptr) {
    buffer.kind = BUFFER_CACHED;
    buffer.value = sizeField(r, described, "kept");
  } else if (fieldOf(described, "global").ptr) {
    buffer.kind = BUFFER_GLOBAL;
    buffer.global = addressOf(r, stringOf(fieldOf(described, "global")));
  }
  return buffer;
}

static RunCheck readCheck(Reader *r, MlirAttribute described) {
  const char *place = originString(r->pool->arena, originField(described));
  return (RunCheck){(FuseStatusCode)integerOf(fieldOf(described, "code")),
                    arenaFormat(r->lasting, "%s: %s", place, stringOf(fieldOf(described, "message")))};
}

static BufferNumbers readNumbers(Reader *r, MlirAttribute step, const char *name) {
  MlirAttribute array = fieldOf(step, name);
  int count = (int)mlirDenseArrayGetNumElements(array), *items = NEW(r->lasting, int, count);
  for (int i = 0; i < count; i++) items[i] = (int)mlirDenseI64ArrayGetElement(array, i);
  return (BufferNumbers){items, count};
}

static void readOrigins(Reader *r, MlirLocation location, FuseStep *step) {
  OriginSet set = originSetIn(r->pool->arena);
  originSetAdd(&set, location);
  FuseOrigin *origins = NEW(r->lasting, FuseOrigin, set.members.count);
  step->origins = origins;
  EACH(member, set.members) {
    const FuseOrigin *known = tableGet(&r->origins, member->ptr);
    origins[step->originCount] = known ? *known : originRead(r->lasting, *member);
    tableSet(&r->origins, member->ptr, &origins[step->originCount++]);
  }
}

static RunStep readStep(Reader *r, MlirAttribute described) {
  MlirAttribute phases = fieldOf(described, "phases"), checks = fieldOf(described, "checks");
  const char *name = stringOf(fieldOf(described, "target")),
             *reference = stringOf(fieldOf(described, "reference"));
  RunPhase *runPhases = NEW(r->lasting, RunPhase, elementCount(phases));
  RunCheck *runChecks = NEW(r->lasting, RunCheck, elementCount(checks));
  RunStep step = {.description = {.kind = name        ? FUSE_STEP_CALL_OUT
                                          : reference ? FUSE_STEP_REFERENCE_KERNEL
                                                      : FUSE_STEP_KERNEL},
                  .phases = runPhases,
                  .phaseCount = elementCount(phases),
                  .checks = runChecks,
                  .checkCount = elementCount(checks),
                  .id = integerOf(fieldOf(described, "id"))};
  for (int i = 0; i < step.phaseCount; i++) {
    MlirAttribute phase = elementAt(phases, i);
    const char *function =
        refString(r->pool->arena, mlirFlatSymbolRefAttrGetValue(fieldOf(phase, "function")));
    if (!name) name = function;
    runPhases[i] = (RunPhase){(KernelFunction)addressOf(r, function), sizeField(r, phase, "tasks"),
                              sizeField(r, phase, "work"), sizeField(r, phase, "scratch"),
                              integerOf(fieldOf(phase, "slices"))};
  }
  for (int i = 0; i < elementCount(checks); i++) runChecks[i] = readCheck(r, elementAt(checks, i));
  step.description.name = keep(r, name);
  step.description.runsOnce = fieldOf(described, ONCE_ATTRIBUTE).ptr != NULL;
  step.description.reason = keep(r, reference ? reference : stringOf(fieldOf(described, "reason")));
  readOrigins(r, originField(described), &step.description);
  step.place = keep(r, originString(r->pool->arena, originField(described)));
  step.operands = readNumbers(r, described, "operands");
  step.results = readNumbers(r, described, "results");
  MlirAttribute link = fieldOf(described, LINK_ATTRIBUTE);
  if (link.ptr) step.link = (const ChainLink *)wordsOf(r->lasting, link);
  return step;
}

static void readSizeTable(Reader *r, MlirAttribute sizes, RunProgram *program) {
  const char **names = NEW(r->lasting, const char *, elementCount(sizes));
  program->sizeNames = names;
  program->sizeCount = elementCount(sizes);
  for (int i = 0; i < program->sizeCount; i++) {
    Expr size = readSize(r->pool, elementAt(sizes, i));
    names[i] = keep(r, stringOf(elementAt(sizes, i)));
    if (!size || tableGet(&r->slots, size)) continue;
    tableSet(&r->slots, size, (const void *)(uintptr_t)(i + 1));
    program->symbolCount += size->kind == EXPR_SYMBOL;
  }
}

static BufferNumbers packedInputs(Arena *arena, const RunProgram *program) {
  bool *isRead = NEW(arena, bool, program->bufferCount);
  for (const RunStep *step = program->steps; step < program->steps + program->stepCount; step++)
    EACH(buffer, step->operands) isRead[*buffer] |= step->description.runsOnce;
  LIST(int) packed = {0};
  EACH(input, program->frozen)
    if (isRead[*input]) PUSH(arena, packed, *input);
  return (BufferNumbers){packed.items, packed.count};
}

FuseStatus *readProgram(Arena *lasting, ExprPool *pool, MlirAttribute interface, Symbols symbols,
                        RunProgram *program) {
  Reader r = {lasting, pool, symbols, {.arena = pool->arena}, {.arena = pool->arena}, NULL};
  MlirAttribute buffers = fieldOf(interface, "buffers"), steps = fieldOf(interface, "steps"),
                needs = fieldOf(interface, "requirements");
  MlirType signature = mlirTypeAttrGetValue(fieldOf(interface, "signature"));
  RunBuffer *runBuffers = NEW(lasting, RunBuffer, elementCount(buffers));
  RunStep *runSteps = NEW(lasting, RunStep, elementCount(steps));
  RunRequirement *requirements = NEW(lasting, RunRequirement, elementCount(needs));
  *program = (RunProgram){.inputCount = (int)mlirFunctionTypeGetNumInputs(signature),
                          .outputCount = (int)mlirFunctionTypeGetNumResults(signature),
                          .bufferCount = elementCount(buffers),
                          .stepCount = elementCount(steps),
                          .requirementCount = elementCount(needs),
                          .buffers = runBuffers,
                          .steps = runSteps,
                          .requirements = requirements};
  program->run = (void (*)(Frame *))addressOf(&r, stringOf(fieldOf(interface, "run")));
  program->evaluate = (void (*)(int64_t *))addressOf(&r, stringOf(fieldOf(interface, "evaluate")));
  readSizeTable(&r, fieldOf(interface, "sizes"), program);
  program->arenaBytes = sizeField(&r, interface, "arena_bytes");
  program->cachedBytes = integerOf(fieldOf(interface, "kept_bytes"));
  program->frozen = readNumbers(&r, interface, "frozen");
  for (int i = 0; i < program->bufferCount; i++) runBuffers[i] = readBuffer(&r, elementAt(buffers, i));
  for (int i = 0; i < program->outputCount; i++) runBuffers[program->inputCount + i].isWritten = true;
  MlirAttribute writes = fieldOf(interface, "writes");
  for (int i = 0; i < elementCount(writes); i++) runBuffers[integerOf(elementAt(writes, i))].isWritten = true;
  for (int i = 0; i < program->stepCount; i++) {
    runSteps[i] = readStep(&r, elementAt(steps, i));
    int width = runSteps[i].operands.count + runSteps[i].results.count;
    if (width > program->widestStep) program->widestStep = width;
  }
  for (int i = 0; i < program->requirementCount; i++) {
    MlirAttribute need = elementAt(needs, i);
    requirements[i] = (RunRequirement){readCheck(&r, need), sizeField(&r, need, "value"),
                                       integerOf(fieldOf(need, "is_equality"))};
  }
  program->packed = packedInputs(lasting, program);
  return r.status;
}
