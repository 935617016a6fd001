// Makes an executable of an exported object. Its tables are part of the program, so they are trusted as its
// code is; format.h lists their words.
#include "dialect/support/features.h"
#include "jit/runtime/executable.h"
#include "jit/runtime/format.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  const FuseExported *exported;
  const int64_t *next;
  const char *weightsPath;
  FuseExecutable *executable;
  FuseStatus *status;
} Loader;

// C leaves the order of an initializer's parts open, so each word is read in a statement of its own.

static int64_t word(Loader *l) { return *l->next++; }
static const char *text(Loader *l) { return l->exported->texts + word(l); }

static void *address(Loader *l) {
  int64_t position = word(l);
  return position < 0 ? NULL : l->exported->addresses[position];
}

static RunSize size(Loader *l) {
  int64_t value = word(l);
  return (RunSize){value, (int)word(l)};
}

static void *readList(Loader *l, int *count, size_t itemSize, void (*readItem)(Loader *l, void *item)) {
  *count = (int)word(l);
  char *items = arenaAllocate(l->executable->arena, (size_t)*count, itemSize);
  for (int i = 0; i < *count; i++) readItem(l, items + (size_t)i * itemSize);
  return items;
}

#define READ_LIST(l, items, count, readItem) ((items) = readList(l, &(count), sizeof *(items), readItem))

static void readNumber(Loader *l, void *item) { *(int *)item = (int)word(l); }
static void readText(Loader *l, void *item) { *(const char **)item = text(l); }

static void readCheck(Loader *l, void *item) {
  RunCheck *check = item;
  check->code = (FuseStatusCode)word(l);
  check->message = text(l);
}

static void readBuffer(Loader *l, void *item) {
  RunBuffer *buffer = item;
  buffer->kind = (BufferKind)word(l);
  buffer->dtype = (FuseDType)word(l);
  buffer->element = fuseDTypeToDLPack(buffer->dtype);
  buffer->isWritten = word(l);
  buffer->hasStrides = word(l);
  buffer->value = size(l);
  buffer->global = address(l);
  buffer->rank = (int)word(l);
  for (int i = 0; i < buffer->rank; i++) {
    buffer->sizes[i] = size(l);
    buffer->strides[i] = size(l);
  }
}

static void readRequirement(Loader *l, void *item) {
  RunRequirement *requirement = item;
  readCheck(l, &requirement->check);
  requirement->value = size(l);
  requirement->isEquality = word(l);
}

static void readPhase(Loader *l, void *item) {
  RunPhase *phase = item;
  phase->function = (KernelFunction)address(l);
  phase->tasks = size(l);
  phase->work = size(l);
  phase->scratchBytes = size(l);
  if (l->exported->format >= 2) phase->slices = word(l);
}

static void readFrame(Loader *l, void *item) {
  FuseFrame *frame = item;
  frame->file = text(l);
  frame->line = (int)word(l);
  frame->column = (int)word(l);
  frame->function = text(l);
}

static void readOrigin(Loader *l, void *item) {
  FuseOrigin *origin = item;
  origin->name = text(l);
  origin->target = text(l);
  origin->module = text(l);
  READ_LIST(l, origin->frames, origin->frameCount, readFrame);
}

static void readStep(Loader *l, void *item) {
  RunStep *step = item;
  RunProgram *program = &l->executable->program;
  step->description.kind = (FuseStepKind)word(l);
  step->description.runsOnce = word(l);
  step->description.name = text(l);
  step->description.reason = text(l);
  step->place = text(l);
  READ_LIST(l, step->operands.items, step->operands.count, readNumber);
  READ_LIST(l, step->phases, step->phaseCount, readPhase);
  READ_LIST(l, step->checks, step->checkCount, readCheck);
  READ_LIST(l, step->description.origins, step->description.originCount, readOrigin);
  if (step->operands.count > program->widestStep) program->widestStep = step->operands.count;
}

static void readWeight(Loader *l, void *item) {
  RunProgram *program = &l->executable->program;
  int input = *(int *)item = (int)word(l);
  FuseLayout layout = layoutOf(&program->buffers[input], NULL),
             *kept = COPY(l->executable->arena, &layout, 1);
  program->weights[input] = (DLTensor){l->executable->weights.bytes + word(l),
                                       {kDLCPU, 0},
                                       kept->rank,
                                       fuseDTypeToDLPack(kept->dtype),
                                       kept->sizes,
                                       kept->strides,
                                       0};
}

static FuseStatus *checkFeatures(const char *cpu, const char *features) {
  size_t length;
  for (const char *name = features; *name; name += length + (name[length] == ',')) {
    length = strcspn(name, ",");
    if (!isKnownFeature(name, length))
      return statusFormat(FUSE_ERROR_ARGUMENT,
                          "the code needs the CPU feature %.*s, which only a later runtime can check",
                          (int)length, name);
  }
  const char *missing = missingFeature(features);
  if (!missing) return NULL;
  return statusFormat(
      FUSE_ERROR_ARGUMENT,
      "the code was exported for the CPU '%s', and this one lacks %s; export it for an older CPU", cpu,
      missing);
}

static FuseStatus *readHead(Loader *l) {
  const char *cpu = text(l);
  FuseStatus *status = checkFeatures(cpu, text(l));
  size_t length = (size_t)word(l);
  uint64_t checksum = (uint64_t)word(l);
  if (status || (!l->weightsPath && length == WEIGHT_ALIGNMENT)) return status;
  if (!l->weightsPath)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the code has weights, so their file must be named");
  return readWeights(l->weightsPath, length, checksum, &l->executable->weights);
}

static void load(void *data) {
  Loader *l = data;
  RunProgram *program = &l->executable->program;
  if ((l->status = readHead(l))) return;
  program->run = (void (*)(Frame *))address(l);
  program->evaluate = (void (*)(int64_t *))address(l);
  program->inputCount = (int)word(l);
  program->outputCount = (int)word(l);
  program->symbolCount = (int)word(l);
  program->arenaBytes = size(l);
  program->cachedBytes = word(l);
  READ_LIST(l, program->sizeNames, program->sizeCount, readText);
  READ_LIST(l, program->buffers, program->bufferCount, readBuffer);
  READ_LIST(l, program->requirements, program->requirementCount, readRequirement);
  READ_LIST(l, program->steps, program->stepCount, readStep);
  program->weights = NEW(l->executable->arena, DLTensor, program->inputCount);
  READ_LIST(l, program->frozen.items, program->frozen.count, readWeight);
  describeTensors(l->executable);
}

FuseStatus *fuseExecutableLoad(const FuseExported *exported, const char *weightsPath,
                               FuseExecutable **executable) {
  if (executable) *executable = NULL;
  if (!exported || !executable) return nullArgument(__func__);
  if (memcmp(exported->magic, EXPORT_MAGIC, sizeof exported->magic) != 0 || exported->format < 1)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s: this is not an exported object", __func__);
  if (exported->format > EXPORT_FORMAT)
    return statusFormat(FUSE_ERROR_ARGUMENT,
                        "the code was exported by fuse-mlir %s in format %" PRId64 ", and this runtime, of "
                        "version " FUSE_VERSION ", reads formats up to %d; link a later runtime",
                        exported->release, exported->format, EXPORT_FORMAT);
  Loader l = {exported, exported->words, weightsPath, createExecutable(), NULL};
  if (!l.executable || !arenaGuard(l.executable->arena, load, &l)) l.status = statusOutOfMemory();
  if (l.status) fuseExecutableDestroy(l.executable);
  else *executable = l.executable;
  return l.status;
}
