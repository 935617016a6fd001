// Makes reports. Kernels are read while they still have their linalg bodies, and the passes after that
// add each one's function, or its reason for being left to scalar loops.
#include "dialect/origins.h"
#include "pipeline/explain/glue.h"
#include "pipeline/explain/reading.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/table.h"

#include <string.h>

const char *validText(Arena *arena, const char *text) {
  Text valid = {.arena = arena};
  glueWriteUTF8(stringRef(text ? text : ""), textCollect, &valid);
  return textString(&valid);
}

static const Source *sourceFor(Reading *r, MlirLocation location) {
  Source *source = tableGet(&r->sources, location.ptr);
  if (source) return source;
  FuseOrigin read = originRead(r->arena, location);
  FuseFrame *frames = COPY(r->arena, read.frames, read.frameCount);
  for (FuseFrame *frame = frames; frame < frames + read.frameCount; frame++) {
    frame->file = validText(r->arena, frame->file);
    frame->function = validText(r->arena, frame->function);
  }
  // An op that was inlined has its own origin as the callee of the call's.
  MlirLocation own = location;
  while (!tableGet(r->inputOps, own.ptr) && mlirLocationIsACallSite(own))
    own = mlirLocationCallSiteGetCallee(own);
  const InputOp *op = tableGet(r->inputOps, own.ptr);
  const char *target = *read.target || !op ? read.target : op->name;
  ValueType result;
  bool hasResult = op && op->result.ptr && readType(r->report->pool, op->result, &result) &&
                   !result.isScalar && !op->isScope;
  source = NEW(r->arena, Source, 1);
  *source = (Source){{validText(r->arena, read.name), validText(r->arena, target),
                      validText(r->arena, read.module), frames, read.frameCount},
                     location,
                     op && op->isScope,
                     hasResult ? COPY(r->arena, &result, 1) : NULL};
  tableSet(&r->sources, location.ptr, source);
  return source;
}

Sources sourcesOf(Reading *r, MlirLocation location) {
  OriginSet set = originSetIn(r->arena);
  Sources sources = {0};
  originSetAdd(&set, location);
  EACH(member, set.members) PUSH(r->arena, sources, sourceFor(r, *member));
  return sources;
}

const Source *mainSource(Reading *r, MlirLocation location) {
  Sources sources = sourcesOf(r, location);
  EACH(source, sources)
    if (!(*source)->isScope) return *source;
  return sources.count ? sources.items[0] : NULL;
}

static bool takeName(Reading *r, const char *name) {
  void **slot = internerSlot(&r->names, name, strlen(name));
  bool isNew = !*slot;
  *slot = r;
  return isNew;
}

const char *freshName(Reading *r, const char *prefix) {
  // With its NUL, the prefix is a key that no name has.
  uintptr_t *next = (uintptr_t *)internerSlot(&r->names, prefix, strlen(prefix) + 1);
  for (;;) {
    const char *name = arenaFormat(r->arena, "%s%zu", prefix, (size_t)(*next)++);
    if (takeName(r, name)) return name;
  }
}

static ReportBuffer *addBuffer(Reading *r, MlirValue value, const char *role, const char *name) {
  ReportBuffer *buffer = NEW(r->arena, ReportBuffer, 1);
  *buffer = (ReportBuffer){.name = name, .role = role, .type = valueType(r->report->pool, typeOf(value))};
  tableSet(&r->buffers, value.ptr, buffer);
  PUSH(r->arena, r->report->buffers, buffer);
  return buffer;
}

ReportBuffer *bufferFor(Reading *r, MlirValue value) {
  ReportBuffer *buffer = tableGet(&r->buffers, value.ptr);
  if (buffer) return buffer;
  if (!opIs(definerOf(value), "fuse.literal")) return addBuffer(r, value, "temporary", freshName(r, "buf"));
  buffer = addBuffer(r, value, "constant", freshName(r, "const"));
  buffer->origins = sourcesOf(r, mlirValueGetLocation(value));
  return buffer;
}

/// An input is called what the front end calls it, unless that is taken.
static void readArguments(Reading *r, MlirOperation function) {
  MlirBlock body = blockOf(function, 0);
  int inputs = (int)mlirFunctionTypeGetNumInputs(signatureOf(function));
  for (int i = inputs; i < argumentCount(body); i++) takeName(r, arenaFormat(r->arena, "out%d", i - inputs));
  for (int i = 0; i < inputs; i++) {
    Sources origins = sourcesOf(r, mlirValueGetLocation(argumentAt(body, i)));
    const char *name = origins.count ? origins.items[origins.count - 1]->origin.name : "";
    if (!*name || !takeName(r, name)) name = arenaFormat(r->arena, "in%d", i);
    ReportBuffer *buffer = addBuffer(r, argumentAt(body, i), "input", name);
    buffer->origins = origins;
    addSymbolsOfType(&buffer->type, &r->report->symbols);
  }
  for (int i = inputs; i < argumentCount(body); i++)
    addBuffer(r, argumentAt(body, i), "output", arenaFormat(r->arena, "out%d", i - inputs));
}

static ReportStep *addStep(Reading *r, ReportStepKind kind, MlirOperation op, const ReportStep *region) {
  ReportStep *step = NEW(r->arena, ReportStep, 1);
  *step = (ReportStep){.kind = kind,
                       .position = r->report->steps.count,
                       .number = -1,
                       .name = "",
                       .region = region,
                       .depth = region ? region->depth + 1 : 0,
                       .location = locationOf(op)};
  step->reads.bytes = step->writes.bytes = exprConstant(r->report->pool, 0);
  PUSH(r->arena, r->report->steps, step);
  return step;
}

static const char *optionalText(Arena *arena, MlirOperation op, const char *attribute) {
  const char *text = stringOf(attributeOf(op, attribute));
  return text && *text ? validText(arena, text) : NULL;
}

/// Shows a new temporary with the sizes that its node has in the graph, if they differ only by dimensions of
/// size 1.
static void hideAddedDimensions(Reading *r, MlirValue value, MlirValue contents) {
  if (tableGet(&r->buffers, value.ptr)) return;
  ReportBuffer *buffer = bufferFor(r, value);
  const Source *source = mainSource(r, mlirValueGetLocation(contents));
  const ValueType *wanted = source ? source->result : NULL;
  ValueType shown = buffer->type;
  unsigned hidden = 0;
  shown.shape.rank = 0;
  for (int dim = 0; wanted && dim < buffer->type.shape.rank; dim++) {
    Expr size = buffer->type.shape.sizes[dim];
    if (shown.shape.rank < wanted->shape.rank && size == wanted->shape.sizes[shown.shape.rank]) {
      shown.strides[shown.shape.rank] = buffer->type.strides[dim];
      shown.shape.sizes[shown.shape.rank++] = size;
    } else if (exprIs(size, 1)) hidden |= 1U << dim;
    else return;
  }
  if (!wanted || shown.shape.rank != wanted->shape.rank) return;
  buffer->type = shown;
  buffer->hidden = hidden;
}

static void readKernel(Reading *r, MlirOperation kernel, const ReportStep *region) {
  ReportStep *step = addStep(r, REPORT_KERNEL, kernel, region);
  MlirAttribute consumer = attributeOf(kernel, CONSUMER_ATTRIBUTE);
  for (int i = 0, inputs = segmentSize(kernel, 0); inputs + i < operandCount(kernel); i++)
    hideAddedDimensions(r, operandAt(kernel, inputs + i), operandAt(terminatorOf(kernel, 0), i));
  measureKernel(r, kernel, step);
  describeOutputs(r, kernel, step);
  MlirAttribute schedules = attributeOf(kernel, SCHEDULES_ATTRIBUTE);
  step->key = tableGet(&r->keys, kernel.ptr);
  for (int i = 0; i < elementCount(schedules); i++)
    PUSH(r->arena, step->schedules, scheduleString(r->arena, elementAt(schedules, i)));
  step->boundary = optionalText(r->arena, kernel, "boundary");
  if (!consumer.ptr || !mlirAttributeIsALocation(consumer)) return;
  step->consumer = mainSource(r, mlirLocationFromAttribute(consumer));
  step->isInternal =
      step->boundary && step->consumer && operandCount(terminatorOf(kernel, 0)) &&
      step->consumer == mainSource(r, mlirValueGetLocation(operandAt(terminatorOf(kernel, 0), 0)));
  // A remedy follows the semicolon, and there is none within an op.
  if (step->isInternal) step->boundary = arenaString(r->arena, step->boundary, strcspn(step->boundary, ";"));
}

static void readCallOut(Reading *r, MlirOperation call, const ReportStep *region) {
  ReportStep *step = addStep(r, REPORT_FALLBACK, call, region);
  step->name = validText(r->arena, stringOf(attributeOf(call, "target")));
  step->reason = optionalText(r->arena, call, "reason");
  measureWhole(r, call, step);
  Text operands = {.arena = r->arena};
  EACH(read, step->reads) textFormat(&operands, "%s%s", operands.length ? ", " : "", read->buffer->name);
  for (int i = 0; i < resultCount(call); i++) {
    ReportBuffer *buffer = bufferFor(r, resultAt(call, i));
    const char *part = resultCount(call) > 1 ? arenaFormat(r->arena, "[%d]", i) : "";
    buffer->origins = sourcesOf(r, locationOf(call));
    PUSH(r->arena, step->writes.items[i].formula,
         arenaFormat(r->arena, "%s = %s(%s)%s", buffer->name, step->name, textString(&operands), part));
  }
}

static const char *regionName(Reading *r, MlirOperation op, int region) {
  if (opIs(op, "fuse.if"))
    return region ? "else" : arenaFormat(r->arena, "if %s", bufferFor(r, operandAt(op, 0))->name);
  if (opIs(op, "fuse.while")) return region ? "loop body" : "loop condition";
  return arenaFormat(r->arena, "region %d of %s", region, opName(op));
}

static void readBlock(Reading *r, MlirBlock block, const ReportStep *region) {
  EACH_OP(op, block) {
    if (opIs(op, "fuse.kernel")) readKernel(r, op, region);
    else if (opIs(op, "fuse.call_out")) readCallOut(r, op, region);
    else
      for (int i = 0; i < regionCount(op) && blockOf(op, i).ptr; i++) {
        ReportStep *step = addStep(r, REPORT_REGION, op, region);
        Sources sources = sourcesOf(r, locationOf(op));
        step->name = regionName(r, op, i);
        EACH(source, sources) PUSH(r->arena, step->ops, (ReportOp){.source = *source});
        readBlock(r, blockOf(op, i), step);
      }
  }
}

static Report *readFunction(Arena *arena, MlirOperation function, const Table *inputOps) {
  Report *report = NEW(arena, Report, 1);
  report->pool = poolFor(arena, function);
  report->name = validText(arena, stringOf(attributeOf(function, "sym_name")) + strlen(RUN_PREFIX));
  report->note = "";
  Machine *machine = NEW(arena, Machine, 1);
  readMachine(arena, mlirOperationGetParentOperation(function), machine);
  Table empty = {.arena = arena};
  Reading r = {arena,    report, analysisOf(report->pool, function),
               inputOps, empty,  empty,
               empty,    empty,  internerIn(arena),
               machine};
  NamedKernels kernels = {0};
  nameKernels(arena, mlirOperationGetParentOperation(function), function, &kernels);
  EACH(kernel, kernels) tableSet(&r.keys, kernel->op.ptr, kernel->key);
  readArguments(&r, function);
  readBlock(&r, blockOf(function, 0), NULL);
  EACH(step, report->steps)
    EACH(write, (*step)->writes)
      EACH(line, write->formula) PUSH(arena, write->buffer->formula, *line);
  return report;
}

/// Launches stand where their kernels stood.
static void readLaunches(Arena *arena, MlirOperation function, Report *report) {
  OpList ops = opsWithin(arena, function);
  int next = 0;
  EACH(op, ops) {
    if (!opIs(*op, "fuse.launch") && !opIs(*op, "fuse.call_out")) continue;
    while (next < report->steps.count && report->steps.items[next]->kind == REPORT_REGION) next++;
    if (next == report->steps.count) return;
    ReportStep *step = report->steps.items[next++];
    MlirAttribute phases = attributeOf(*op, "phases");
    step->number = report->stepCount++;
    step->runsOnce = attributeOf(*op, ONCE_ATTRIBUTE).ptr;
    MlirAttribute link = attributeOf(*op, LINK_ATTRIBUTE);
    int distance = link.ptr ? (int)((const ChainLink *)wordsOf(arena, link))->next : 0;
    step->chainedTo = distance ? step->number + distance : 0;
    if (!elementCount(phases)) continue;
    step->name = refString(arena, mlirFlatSymbolRefAttrGetValue(fieldOf(elementAt(phases, 0), "function")));
    step->reason = optionalText(arena, *op, "reference");
    if (step->reason) step->kind = REPORT_REFERENCE_KERNEL;
  }
}

/// Notes the last op that has each origin and does its work, and returns the first stage that the module has
/// not passed.
static Stage surveyInput(Arena *arena, MlirOperation module, Table *inputOps) {
  OpList ops = opsWithin(arena, module);
  Stage first = STAGE_GRAPH;
  EACH(op, ops) {
    if (opIs(*op, "fuse.kernel")) first = STAGE_BUFFERS;
    if (opIs(*op, "fuse.launch") || opIs(*op, "llvm.func")) return STAGE_COUNT;
    OriginSet set = originSetIn(arena);
    originSetAdd(&set, locationOf(*op));
    bool isAuxiliary = strstr(opName(*op), ".constant") || opIs(*op, "tensor.empty") ||
                       opIs(*op, "fuse.kernel") || !resultCount(*op) ||
                       opInDialect(mlirOperationGetParentOperation(*op), "linalg");
    EACH(member, set.members) {
      if (isAuxiliary && (tableGet(inputOps, member->ptr) || opIs(*op, "fuse.kernel"))) continue;
      InputOp input = {opName(*op), resultCount(*op) ? typeOf(resultAt(*op, 0)) : (MlirType){0},
                       member + 1 < set.members.items + set.members.count};
      tableSet(inputOps, member->ptr, COPY(arena, &input, 1));
    }
  }
  return first;
}

bool explainModule(Arena *arena, MlirOperation module, FuseMode mode, Reports *reports) {
  Table inputOps = {.arena = arena};
  Stage stage = surveyInput(arena, module, &inputOps);
  if (stage == STAGE_COUNT)
    return errorAt(arena, locationOf(module), "kernels can only be explained before fuse-vectorize");
  for (; stage <= STAGE_BUFFERS; stage++)
    if (!runPipeline(arena, module, stagePasses(stage, mode))) return false;
  if (!runPipeline(arena, module, "fuse-select-schedules")) return false;
  OpList functions = compiledFunctions(arena, module);
  int first = reports->count;
  EACH(function, functions) PUSH(arena, *reports, readFunction(arena, *function, &inputOps));
  if (!runPipeline(arena, module, stagePasses(STAGE_VECTOR, mode))) return false;
  for (int i = 0; i < functions.count; i++)
    readLaunches(arena, functions.items[i], reports->items[first + i]);
  return true;
}
