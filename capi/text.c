// Graphs as text: parsing and printing.
#include "capi/argument_names.h"
#include "dialect/bytecode.h"
#include "dialect/glue.h"
#include "dialect/limits.h"

#include <errno.h>
#include <llvm/Config/llvm-config.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  FuseGraph *graph;
  const char *text, *path, *name, *function;
  size_t length;
  FuseStatus *status;
} Parse;

static FuseStatus *readFile(Arena *arena, Parse *job) {
  Text contents = {.arena = arena};
  if (!textReadFile(&contents, job->path))
    return statusFormat(FUSE_ERROR_FILE, "%s: %s", job->path, strerror(errno));
  job->text = textString(&contents);
  job->length = contents.length;
  return NULL;
}

static bool isFunction(MlirOperation op) {
  return opIs(op, "fuse.graph") || (opIs(op, "func.func") && blockOf(op, 0).ptr);
}

static FuseStatus *chooseFunction(Arena *arena, const Parse *job, MlirOperation *chosen) {
  Text names = {.arena = arena};
  MlirOperation named = {0};
  int candidates = 0;
  EACH_OP(op, blockOf(job->graph->module, 0)) {
    const char *name = isFunction(op) ? stringOf(attributeOf(op, "sym_name")) : NULL;
    if (name && strcmp(name, job->function ? job->function : "main") == 0) named = op;
    if (!name || !isPublic(op)) continue;
    textFormat(&names, "%s%s", candidates++ ? ", " : "", name);
    *chosen = op;
  }
  if (named.ptr) *chosen = named;
  if (named.ptr || (candidates == 1 && !job->function)) return NULL;
  if (!candidates)
    return statusFormat(FUSE_ERROR_GRAPH, "%s: there is no fuse.graph or public func.func", job->name);
  if (job->function)
    return statusFormat(FUSE_ERROR_GRAPH, "%s: there is no function '%s', only %s", job->name, job->function,
                        textString(&names));
  return statusFormat(FUSE_ERROR_GRAPH, "%s: there are several functions; choose one of %s", job->name,
                      textString(&names));
}

/// Bytecode begins with a magic number, a version of one byte, and the name of what wrote it.
static FuseStatus *explainBytecode(MlirStringRef bytes, FuseStatus *status) {
  if (bytes.length <= sizeof BYTECODE_MAGIC) return status;
  const char *producer = bytes.data + sizeof BYTECODE_MAGIC;
  if (strncmp(producer, "MLIR", strlen("MLIR")) != 0 ||
      strtol(producer + strlen("MLIR"), NULL, 10) <= LLVM_VERSION_MAJOR)
    return status;
  FuseStatus *explained = statusFormat(
      FUSE_ERROR_GRAPH, "%s\nnote: %.32s wrote this bytecode, and this is MLIR %d; write text instead",
      fuseStatusGetMessage(status), producer, LLVM_VERSION_MAJOR);
  fuseStatusDestroy(status);
  return explained;
}

static FuseStatusCode codeOf(const char *problem) {
  return strcmp(problem, "out of memory") == 0 ? FUSE_ERROR_MEMORY : FUSE_ERROR_GRAPH;
}

static FuseStatus *parseBytecode(FuseGraph *graph, MlirStringRef bytes, const char *name) {
  const char *problem;
  graph->module = readBytecode(graph->context, bytes, name, &problem);
  if (problem) return statusFormat(codeOf(problem), "%s: %s", name, problem);
  if (!graph->module.ptr) return explainBytecode(bytes, takeDiagnostics(graph, FUSE_ERROR_GRAPH));
  return mlirOperationVerify(graph->module) ? NULL : takeDiagnostics(graph, FUSE_ERROR_GRAPH);
}

static FuseStatus *parseText(FuseGraph *graph, MlirStringRef text, const char *name) {
  int line;
  const char *problem = whyTooDeep(text.data, &line);
  if (problem) return statusFormat(codeOf(problem), "%s:%d: %s", name, line, problem);
  graph->module = glueParseModule(graph->context, text, name, true);
  return graph->module.ptr ? NULL : takeDiagnostics(graph, FUSE_ERROR_GRAPH);
}

static void parse(Arena *arena, void *data) {
  Parse *job = data;
  FuseGraph *graph = job->graph;
  if (job->path && (job->status = readFile(arena, job))) return;
  size_t skipped = byteOrderMarkLength(mlirStringRefCreate(job->text, job->length));
  size_t length = job->length - skipped;
  MlirStringRef contents = {arenaString(arena, job->text + skipped, length), length};
  job->status = (isBytecode(contents) ? parseBytecode : parseText)(graph, contents, job->name);
  MlirOperation function = {0};
  if (!job->status) job->status = chooseFunction(arena, job, &function);
  if (job->status) return;
  graph->function = stringOf(attributeOf(function, "sym_name"));
  graph->parsed.function = function;
  graph->parsed.namedArguments =
      argumentsWithNames(arena, function, isBytecode(contents) ? NULL : contents.data, job->name);
}

static FuseStatus *parseGraph(Parse job, FuseGraph **graph) {
  *graph = NULL;
  job.status = createGraph(&job.graph);
  if (!job.status && !withArena(parse, &job)) job.status = statusOutOfMemory();
  if (job.status) fuseGraphDestroy(job.graph);
  else *graph = job.graph;
  return job.status;
}

FuseStatus *fuseGraphParse(const char *text, size_t length, const char *name, const char *function,
                           FuseGraph **graph) {
  if (!text || !graph) return nullArgument(__func__);
  return parseGraph(
      (Parse){.text = text, .length = length, .name = name ? name : "text", .function = function}, graph);
}

FuseStatus *fuseGraphParseFile(const char *path, const char *function, FuseGraph **graph) {
  if (!path || !graph) return nullArgument(__func__);
  return parseGraph((Parse){.path = path, .name = path, .function = function}, graph);
}

typedef struct {
  FuseGraph *graph;
  Writer writer;
} Print;

static void forward(MlirStringRef piece, void *data) {
  const Writer *writer = data;
  writer->write(writer->user, piece.data, piece.length);
}

void writeModule(Writer writer, MlirOperation module, bool withOrigins) {
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, withOrigins, false);
  mlirOperationPrintWithFlags(module, flags, forward, &writer);
  mlirOpPrintingFlagsDestroy(flags);
}

static void print(Arena *arena, void *data) {
  const Print *job = data;
  MlirOperation module = snapshotGraph(job->graph, arena);
  writeModule(job->writer, module, true);
  mlirOperationDestroy(module);
}

FuseStatus *fuseGraphPrint(FuseGraph *graph, FuseWriteFunction write, void *user) {
  if (!graph || !write) return nullArgument(__func__);
  FuseStatus *status = whyUnfinished(graph);
  if (status) return status;
  return withArena(print, &(Print){graph, {write, user}}) ? NULL : statusOutOfMemory();
}
