// Exports a graph: compiles it for each CPU, and gives the files their names once all are complete.
#include "capi/compile.h"
#include "capi/export_header.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  Compilation c; ///< For one CPU at a time.
  FuseCompileOptions compileOptions;
  FuseExportOptions options;
  bool isLastCpu;
  Export e;
  FuseStatus *status;
} Job;

typedef struct {
  const char *suffix, *bytes;
  size_t length;
  const char *path, *temporary;
} File;

static FuseStatus *fileError(const File *file, int error) {
  return statusFormat(FUSE_ERROR_FILE, "%s: %s", file->path, strerror(error));
}

static FuseStatus *writeTemporary(const File *file) {
  struct stat facts;
  // Renaming would fail, after the other files had been replaced.
  if (!stat(file->path, &facts) && S_ISDIR(facts.st_mode)) return fileError(file, EISDIR);
  FILE *stream = fopen(file->temporary, "wbxe");
  if (!stream) return fileError(file, errno);
  int error = fwrite(file->bytes, 1, file->length, stream) == file->length ? 0 : errno;
  if (fclose(stream) && !error) error = errno;
  return error ? fileError(file, error) : NULL;
}

static FuseStatus *writeFiles(Arena *arena, const char *path, File *files, int count) {
  static atomic_int exports;
  int serial = exports++;
  FuseStatus *status = NULL;
  for (File *file = files; file < files + count; file++) {
    file->path = arenaFormat(arena, "%s%s", path, file->suffix);
    file->temporary = arenaFormat(arena, "%s.%d-%d.tmp", file->path, getpid(), serial);
  }
  for (int i = 0; !status && i < count; i++) status = writeTemporary(&files[i]);
  for (int i = 0; i < count; i++) {
    if (!status && rename(files[i].temporary, files[i].path)) status = fileError(&files[i], errno);
    if (status) unlink(files[i].temporary);
  }
  return status;
}

static FuseStatus *finishExport(Job *job) {
  Compilation *c = &job->c;
  Export *e = &job->e;
  const char *prefix = identifierFor(c->arena, basename(job->options.path));
  Text object = {.arena = c->arena};
  e->name = arenaFormat(c->arena, "%s_exported", prefix);
  FuseStatus *status = finishCode(c, generateExport(e, c->listings, &c->objects, &object));
  if (status) return status;
  Text header = headerOf(e, prefix);
  File files[] = {{".weights", e->weights, .length = e->weightBytes},
                  {".o", object.bytes, .length = object.length},
                  {".h", header.bytes, .length = header.length}};
  return writeFiles(c->arena, job->options.path, files, LENGTH(files));
}

static FuseStatus *exportForCpu(Compilation *c) {
  Job *job = (Job *)c;
  Export *e = &job->e;
  FuseStatus *status = lowerModule(c);
  if (!status) status = withDiagnostics(c->graph, addVersion(e, c->module, c->interface, &c->target));
  if (status) return status;
  Version *version = &e->versions.items[e->versions.count - 1];
  status = nameTensors(c->arena, c->graph, &job->options, &version->program);
  if (!status) status = prepareWeights(e, version, &job->options);
  return status || !job->isLastCpu ? status : finishExport(job);
}

static void exportForEachCpu(Arena *arena, void *data) {
  Job *job = data;
  const char *list = job->compileOptions.cpu;
  char *rest = arenaFormat(arena, "%s", list ? list : "");
  job->e.arena = arena;
  job->status = beginWeights(&job->e);
  while (!job->status && rest) {
    job->compileOptions.cpu = strsep(&rest, ",");
    job->isLastCpu = !rest;
    job->c = (Compilation){job->c.graph, .arena = arena};
    job->status = *job->compileOptions.cpu || !list || !*list
                      ? runCompilation(&job->c, &job->compileOptions, exportForCpu)
                      : statusFormat(FUSE_ERROR_ARGUMENT, "the list of CPUs '%s' has an empty name", list);
  }
  disposeExport(&job->e);
}

static bool isList(const void *items, int count) { return !count || (count > 0 && items); }

FuseStatus *fuseExport(FuseGraph *graph, const FuseCompileOptions *compileOptions,
                       const FuseExportOptions *options) {
  if (!graph || !options) return nullArgument(__func__);
  Job job = {.c = {.graph = graph}};
  const FuseExportOptions *own = &job.options;
  FuseStatus *status = readOptions(options, &job.options, sizeof job.options);
  if (!status) status = readOptions(compileOptions, &job.compileOptions, sizeof job.compileOptions);
  if (status) return status;
  job.compileOptions.structSize = sizeof job.compileOptions;
  if (!own->path || !isList(own->weights, own->weightCount) || !isList(own->states, own->stateCount) ||
      !isList(own->inputNames, own->inputNameCount) || !isList(own->outputNames, own->outputNameCount))
    return nullArgument(__func__);
  if (!*basename(own->path))
    return statusFormat(FUSE_ERROR_ARGUMENT, "the path '%s' must end with a name for the files", own->path);
  return withArena(exportForEachCpu, &job) ? job.status : statusOutOfMemory();
}
