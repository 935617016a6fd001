// Exports a graph: names its files, writes its header, and gives the files their names once all are complete.
#include "jit/export.h"

#include "capi/compile.h"

#include <ctype.h>
#include <errno.h>
#include <fuse-mlir/export.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  Compilation c;
  FuseExportOptions options;
} Job;

/// The name also stands in comments, where only such characters are sure to be harmless.
static const char *identifierFor(Arena *arena, const char *name) {
  char *identifier = arenaFormat(arena, "%s%s", isdigit((unsigned char)*name) ? "model_" : "", name);
  for (char *at = identifier; *at; at++)
    if (!isascii(*at) || !isalnum(*at)) *at = '_';
  return identifier;
}

static void describeSizes(Text *text, const RunProgram *program, const RunSize *sizes, int count) {
  for (int i = 0; i < count; i++) {
    if (sizes[i].slot < 0) textFormat(text, "%s%" PRId64, i ? ", " : "", sizes[i].value);
    else textFormat(text, "%s%s", i ? ", " : "", program->sizeNames[sizes[i].slot]);
  }
}

static void describeTensor(Text *text, const RunProgram *program, const RunBuffer *buffer, const char *role,
                           int position) {
  textFormat(text, "//   %s %d: %s[", role, position, fuseDTypeGetName(buffer->dtype));
  describeSizes(text, program, buffer->sizes, buffer->rank);
  textFormat(text, "]%s",
             buffer->hasStrides            ? ", strides ["
             : buffer->kind == BUFFER_SIZE ? ", the size "
                                           : "");
  if (buffer->hasStrides) describeSizes(text, program, buffer->strides, buffer->rank);
  else if (buffer->kind == BUFFER_SIZE) describeSizes(text, program, &buffer->value, 1);
  bool isChanged = buffer->isWritten && buffer < program->buffers + program->inputCount;
  textFormat(text, "%s%s\n", buffer->hasStrides ? "]" : "", isChanged ? ", which a run changes" : "");
}

static Text headerOf(const Export *e) {
  const RunProgram *program = &e->program;
  Text text = {.arena = e->arena};
  textFormat(&text,
             "// Exported by fuse-mlir " FUSE_VERSION
             " for the CPU '%s'. Tensors are row-major unless they have strides.\n//\n",
             e->target.cpu);
  for (int i = 0, weights = 0; i < program->inputCount; i++) {
    if (weights < program->frozen.count && program->frozen.items[weights] == i) weights++;
    else describeTensor(&text, program, &program->buffers[i], "input", i - weights);
  }
  for (int i = 0; i < program->outputCount; i++)
    describeTensor(&text, program, &program->buffers[program->inputCount + i], "output", i);
  textFormat(&text,
             "//\n// Pass it to fuseExecutableLoad with the path of its weights, and the result to fuseRun.\n"
             "// Link its object with: -lfuse-mlir-runtime -lsleef -lm -fopenmp\n"
             "#pragma once\n\n#include <fuse-mlir/export.h>\n\n"
             "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\nextern const FuseExported %s;\n\n#ifdef "
             "__cplusplus\n}\n#endif\n",
             e->name);
  return text;
}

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

static FuseStatus *exportModule(Compilation *c) {
  const FuseExportOptions *options = &((Job *)c)->options;
  Export e = {.arena = c->arena, .target = c->target};
  e.name = arenaFormat(c->arena, "%s_exported", identifierFor(c->arena, basename(options->path)));
  FuseStatus *status = lowerModule(c);
  if (!status) status = readExport(&e, c->interface);
  if (!status) status = packWeights(&e, options->weights, options->weightCount);
  if (!status) status = finishCode(c, generateExport(&e, c->module, c->listings, &c->objects));
  if (status) return status;
  Text header = headerOf(&e);
  File files[] = {
      {".weights", e.weights.bytes, .length = e.weights.length},
      {".o", LLVMGetBufferStart(c->objects.items[0]), .length = LLVMGetBufferSize(c->objects.items[0])},
      {".h", header.bytes, .length = header.length}};
  return writeFiles(c->arena, options->path, files, LENGTH(files));
}

FuseStatus *fuseExport(FuseGraph *graph, const FuseCompileOptions *compileOptions,
                       const FuseExportOptions *options) {
  if (!graph || !options) return nullArgument(__func__);
  Job job = {.c = {.graph = graph}};
  FuseStatus *status = readOptions(options, &job.options, sizeof job.options);
  if (status) return status;
  if (!job.options.path || (job.options.weightCount && !job.options.weights)) return nullArgument(__func__);
  if (!*basename(job.options.path))
    return statusFormat(FUSE_ERROR_ARGUMENT, "the path '%s' must end with a name for the files",
                        job.options.path);
  return runCompilation(&job.c, compileOptions, exportModule);
}
