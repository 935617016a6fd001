// Makes an executable of an exported object. Its tables are part of the program, so they are trusted as its
// code is; format.h lists their words.
#include "dialect/support/features.h"
#include "jit/runtime/executable.h"
#include "jit/runtime/format.h"
#include "jit/runtime/state.h"
#include "jit/runtime/weights.h"

#include <inttypes.h>
#include <string.h>

/// A buffer whose contents are in the file of weights.
typedef struct {
  RunBuffer *buffer;
  int64_t place;
} Stored;

typedef struct {
  const FuseExported *exported;
  const int64_t *next;
  const char *weightsPath;
  FuseExecutable *executable;
  LIST(Stored) stored;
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
  if (l->exported->format >= 3) {
    const char *name = text(l);
    buffer->name = *name ? name : NULL;
    buffer->isState = word(l);
    int64_t place = word(l);
    if (place >= 0) PUSH(l->executable->arena, l->stored, (Stored){buffer, place});
  }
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

/// It stays among the object's words.
static const ChainLink *readLink(Loader *l) {
  const ChainLink *link = (const ChainLink *)l->next;
  l->next += LINK_WORDS;
  return link;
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
  if (l->exported->format >= 3 && word(l)) step->link = readLink(l);
  if (step->operands.count > program->widestStep) program->widestStep = step->operands.count;
}

static void readProgram(Loader *l) {
  RunProgram *program = &l->executable->program;
  program->run = (void (*)(Frame *))address(l);
  program->evaluate = (void (*)(int64_t *))address(l);
  program->inputCount = (int)word(l);
  program->outputCount = (int)word(l);
  program->symbolCount = (int)word(l);
  program->arenaBytes = size(l);
  program->cachedBytes = word(l);
  READ_LIST(l, program->sizeNames, program->sizeCount, readText);
  RunBuffer *buffers;
  program->buffers = READ_LIST(l, buffers, program->bufferCount, readBuffer);
  READ_LIST(l, program->requirements, program->requirementCount, readRequirement);
  READ_LIST(l, program->steps, program->stepCount, readStep);
  for (int64_t left = l->exported->format < 3 ? word(l) : 0; left; left--) {
    RunBuffer *weight = &buffers[word(l)];
    weight->kind = BUFFER_GLOBAL;
    PUSH(l->executable->arena, l->stored, (Stored){weight, word(l)});
  }
}

/// What an export has for one CPU.
typedef struct {
  const char *cpu, *features;
  const int64_t *program;
} Version;

static void readVersion(Loader *l, void *item) {
  Version *version = item;
  version->cpu = text(l);
  version->features = text(l);
  if (l->exported->format >= 3) version->program = l->exported->words + word(l);
}

static FuseStatus *checkFeatures(const Version *version) {
  size_t length;
  for (const char *name = version->features; *name; name += length + (name[length] == ',')) {
    length = strcspn(name, ",");
    if (!isKnownFeature(name, length))
      return statusFormat(FUSE_ERROR_ARGUMENT,
                          "the code needs the CPU feature %.*s, which only a later runtime can check",
                          (int)length, name);
  }
  const char *missing = missingFeature(version->features);
  if (!missing) return NULL;
  return statusFormat(
      FUSE_ERROR_ARGUMENT,
      "the code was exported for the CPU '%s', and this one lacks %s; export it for an older CPU",
      version->cpu, missing);
}

static int featureCount(const Version *version) {
  int count = 1;
  for (const char *at = version->features; *at; at++) count += *at == ',';
  return count;
}

/// The first of those with most features that can run here. Failing that, one with fewest, for the message.
static const Version *bestVersion(const Version *versions, int count) {
  const Version *best = NULL, *oldest = versions;
  for (const Version *version = versions; version < versions + count; version++) {
    FuseStatus *refusal = checkFeatures(version);
    if (!refusal && (!best || featureCount(version) > featureCount(best))) best = version;
    if (featureCount(version) < featureCount(oldest)) oldest = version;
    fuseStatusDestroy(refusal);
  }
  return best ? best : oldest;
}

/// All that comes before the programs.
static Version readHead(Loader *l, WeightFile *file) {
  Version only, *versions;
  int count;
  file->isWhole = l->exported->format < 3;
  if (file->isWhole) readVersion(l, &only);
  file->length = (size_t)word(l);
  int64_t blocks = file->isWhole ? 1 : word(l);
  file->checksums = l->next;
  l->next += blocks;
  if (file->isWhole) return (Version){only.cpu, only.features, l->next};
  READ_LIST(l, versions, count, readVersion);
  return *bestVersion(versions, count);
}

static FuseStatus *loadWeights(Loader *l, WeightFile *file) {
  if (file->length == WEIGHT_ALIGNMENT) return NULL;
  if (!l->weightsPath)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the code has weights, so their file must be named");
  file->path = arenaFormat(l->executable->arena, "%s", l->weightsPath);
  file->isUsed = NEW(l->executable->arena, bool, blockCount(file->length));
  file->isUsed[0] = true;
  EACH(stored, l->stored) {
    Extent extent = byteExtentOf(stored->buffer, NULL);
    int64_t first = (stored->place + extent.low) / WEIGHT_BLOCK;
    for (int64_t block = first; block * WEIGHT_BLOCK < stored->place + extent.high; block++)
      file->isUsed[block] = true;
  }
  FuseStatus *status = openWeights(file);
  if (status) return status;
  EACH(stored, l->stored) stored->buffer->global = file->bytes + stored->place;
  return NULL;
}

static void load(void *data) {
  Loader *l = data;
  FuseExecutable *executable = l->executable;
  WeightFile *file = executable->program.weights = NEW(executable->arena, WeightFile, 1);
  Version version = readHead(l, file);
  if ((l->status = checkFeatures(&version))) return;
  executable->cpu = version.cpu;
  l->next = version.program;
  readProgram(l);
  describeTensors(executable);
  l->status = loadWeights(l, file);
  if (!l->status) l->status = createState(&executable->program, &executable->state);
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
  Loader l = {exported, exported->words, weightsPath, .executable = createExecutable()};
  if (!l.executable || !arenaGuard(l.executable->arena, load, &l)) l.status = statusOutOfMemory();
  if (l.status) fuseExecutableDestroy(l.executable);
  else *executable = l.executable;
  return l.status;
}

const char *fuseExecutableGetCpu(const FuseExecutable *executable) {
  return executable ? executable->shared->cpu : NULL;
}
