// The context of lazy tensors: its lifetime, its failures, its ops and the limits on what it keeps.
#include "capi/lazy/lazy.h"

#include <stdlib.h>
#include <string.h>

/// An entry of the catalogue takes about 2 KB.
enum { DEFAULT_PENDING = 1 << 16, DEFAULT_EXECUTABLES = 128, CATALOGUE_SIZE = 1 << 14 };

static FuseStatus *readLazyOptions(const FuseLazyOptions *given, FuseLazyOptions *options) {
  FuseStatus *status = readOptions(given, options, sizeof *options);
  if (status) return status;
  if (options->maxPending < 0 || options->maxExecutables < 0)
    return statusFormat(FUSE_ERROR_ARGUMENT, "maxPending and maxExecutables must not be negative");
  if (!options->maxPending) options->maxPending = DEFAULT_PENDING;
  if (!options->maxExecutables) options->maxExecutables = DEFAULT_EXECUTABLES;
  return NULL;
}

FuseStatus *fuseLazyCreate(const FuseLazyOptions *options, FuseLazy **result) {
  if (!result) return nullArgument(__func__);
  FuseLazy *lazy = *result = calloc(1, sizeof *lazy);
  if (!lazy) return statusOutOfMemory();
  TAILQ_INIT(&lazy->tensors);
  TAILQ_INIT(&lazy->resting);
  TAILQ_INIT(&lazy->traced);
  TAILQ_INIT(&lazy->compiled);
  lazy->tableOps = calloc((size_t)OP_TABLE_LENGTH, sizeof *lazy->tableOps);
  for (int i = 0; lazy->tableOps && i < OP_TABLE_LENGTH; i++)
    lazy->tableOps[i] = (LazyOp){.info = &OP_TABLE[i], .number = i};
  FuseStatus *status = lazy->tableOps ? readLazyOptions(options, &lazy->options) : statusOutOfMemory();
  if (!status) status = renewCatalogue(lazy);
  lazy->generator.seed = lazy->options.seed;
  if (!status) return NULL;
  fuseLazyDestroy(lazy);
  *result = NULL;
  return status;
}

void fuseLazyDestroy(FuseLazy *lazy) {
  if (!lazy) return;
  while (!TAILQ_EMPTY(&lazy->tensors)) tensorDestroy(TAILQ_FIRST(&lazy->tensors));
  clearTrace(lazy);
  trimCompiled(lazy, 0);
  fuseGraphDestroy(lazy->catalogue.graph);
  for (int i = 0; i < lazy->symbolCount; i++) free(lazy->symbolNames[i]);
  for (int i = 0; i < lazy->customCount; i++) free(lazy->customOps[i]);
  free((void *)lazy->customOps);
  free(lazy->tableOps);
  fuseStatusDestroy(lazy->error);
  free(lazy);
}

FuseStatus *fuseLazyTakeError(FuseLazy *lazy) {
  if (!lazy) return statusFormat(FUSE_ERROR_ARGUMENT, "the FuseLazy is null");
  FuseStatus *error = lazy->error;
  lazy->error = NULL;
  return error;
}

bool adoptStatus(const Task *task, FuseStatus *cause) {
  FuseLazy *lazy = task->lazy;
  if (!cause) return true;
  if (!lazy->error && !task->site.file) {
    lazy->error = cause;
    return false;
  }
  if (!lazy->error)
    lazy->error = statusFormat(fuseStatusGetCode(cause), "%s:%d: %s", task->site.file, task->site.line,
                               fuseStatusGetMessage(cause));
  fuseStatusDestroy(cause);
  return false;
}

bool failTask(const Task *task, FuseStatusCode code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  adoptStatus(task, statusFormatList(code, format, arguments));
  va_end(arguments);
  return false;
}

bool isReady(FuseLazy *lazy) {
  if (lazy && lazy->isBusy)
    failTask(&(Task){.lazy = lazy}, FUSE_ERROR_ARGUMENT,
             "a callback must not use the FuseLazy that called it");
  return lazy && !lazy->error;
}

typedef struct {
  Task task;
  void (*work)(Task *task);
  bool isFinished;
} Job;

static void runJob(void *data) {
  Job *job = data;
  job->work(&job->task);
}

static void guardCatalogue(void *data) {
  Job *job = data;
  job->isFinished = arenaGuard(job->task.lazy->catalogue.graph->arena, runJob, job);
}

bool perform(Task task, void (*work)(Task *task)) {
  if (!isReady(task.lazy)) return false;
  Trace *trace = &task.lazy->trace;
  Job job = {task, work, false};
  if (!trace->arena) {
    Arena *arena = arenaCreate();
    *trace = (Trace){arena, .known = internerIn(arena), .key = {.arena = arena}};
  }
  task.lazy->isBusy = true;
  if (trace->arena) {
    // A failure in the trace's arena jumps over the catalogue's guard, which the next one replaces.
    arenaGuard(trace->arena, guardCatalogue, &job);
  }
  task.lazy->isBusy = false;
  if (!job.isFinished) adoptStatus(&task, statusOutOfMemory());
  return !task.lazy->error;
}

bool performWithRoom(Task task, void (*work)(Task *task)) {
  FuseLazy *lazy = task.lazy;
  if (!isReady(lazy) || (lazy->trace.calls >= lazy->options.maxPending && !syncTrace(lazy))) return false;
  if (lazy->catalogue.size > CATALOGUE_SIZE && !lazy->trace.nodes.count &&
      !adoptStatus(&task, renewCatalogue(lazy)))
    return false;
  bool isDone = perform(task, work);
  lazy->trace.calls++;
  return isDone;
}

LazyOp *findLazyOp(const FuseLazy *lazy, const char *name) {
  const OpInfo *info = findOp(name);
  if (info) return &lazy->tableOps[info - OP_TABLE];
  for (int i = 0; i < lazy->customCount; i++)
    if (strcmp(lazy->customOps[i]->info->name, name) == 0) return lazy->customOps[i];
  return NULL;
}

FuseStatus *fuseLazySetEager(FuseLazy *lazy, const char *name, bool isEager) {
  if (!lazy || !name) return nullArgument(__func__);
  LazyOp *op = findLazyOp(lazy, name);
  if (!op)
    return statusFormat(FUSE_ERROR_ARGUMENT, "there is no op '%s'; names are such as 'fuse.add'", name);
  op->isEager = isEager;
  return NULL;
}

const FuseLazyCounters *fuseLazyGetCounters(const FuseLazy *lazy, const char *name) {
  if (!lazy) return NULL;
  if (!name) return &lazy->counters;
  const LazyOp *op = findLazyOp(lazy, name);
  return op ? &op->counters : NULL;
}
