// A graph's MLIR context, and the errors that MLIR emits in it.
#include "capi/handles.h"
#include "capi/registry.h"
#include "dialect/glue.h"
#include "dialect/origins.h"
#include "pipeline/passes.h"

#include <mlir-c/Diagnostics.h>
#include <mlir-c/RegisterEverything.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static MlirDialectRegistry registry;

static void initialize(void) {
  registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  glueRegisterDialect(registry);
  mlirRegisterAllPasses();
  registerFusePasses();
}

MlirDialectRegistry sharedRegistry(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize);
  return registry;
}

static void writePiece(MlirStringRef piece, void *file) { (void)fwrite(piece.data, 1, piece.length, file); }

typedef struct {
  FILE *file;
  MlirDiagnostic diagnostic;
} Report;

static void writeLine(Arena *arena, FILE *file, MlirDiagnostic diagnostic, const char *kind) {
  const char *place = originString(arena, mlirDiagnosticGetLocation(diagnostic));
  (void)fprintf(file, "%s%s%s%s", ftell(file) ? "\n" : "", place, *place ? ": " : "", kind);
  mlirDiagnosticPrint(diagnostic, writePiece, file);
}

static void writeReport(Arena *arena, void *data) {
  const Report *report = data;
  writeLine(arena, report->file, report->diagnostic, "");
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(report->diagnostic); i++)
    writeLine(arena, report->file, mlirDiagnosticGetNote(report->diagnostic, i), "note: ");
}

static MlirLogicalResult collectDiagnostic(MlirDiagnostic diagnostic, void *data) {
  const FuseGraph *graph = data;
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError)
    withArena(writeReport, &(Report){graph->diagnostics, diagnostic});
  return mlirLogicalResultSuccess();
}

FuseStatus *takeDiagnostics(FuseGraph *graph, FuseStatusCode code) {
  long length = ftell(graph->diagnostics);
  if (length < 0 || fflush(graph->diagnostics)) return statusOutOfMemory();
  // A pass can say so only in words, and if even that failed, nothing was said.
  static const char NO_MEMORY[] = "out of memory";
  long tail = length - (long)strlen(NO_MEMORY);
  bool lacksMemory =
      !length || (tail >= 0 && memcmp(graph->diagnosticText + tail, NO_MEMORY, strlen(NO_MEMORY)) == 0);
  FuseStatus *status =
      lacksMemory ? statusOutOfMemory() : statusFormat(code, "%.*s", (int)length, graph->diagnosticText);
  (void)fseek(graph->diagnostics, 0, SEEK_SET);
  return status;
}

static void createPool(void *data) {
  FuseGraph *graph = data;
  graph->pool = exprPoolCreate(graph->arena);
}

FuseStatus *createGraph(FuseGraph **result) {
  FuseGraph *graph = calloc(1, sizeof *graph);
  if (!graph) return statusOutOfMemory();
  graph->arena = arenaCreate();
  graph->diagnostics = open_memstream(&graph->diagnosticText, &graph->diagnosticLength);
  if (!graph->arena || !graph->diagnostics || !arenaGuard(graph->arena, createPool, graph)) {
    fuseGraphDestroy(graph);
    return statusOutOfMemory();
  }
  graph->context = mlirContextCreateWithRegistry(sharedRegistry(), false);
  glueOmitOpsFromErrors(graph->context);
  mlirContextAttachDiagnosticHandler(graph->context, collectDiagnostic, graph, NULL);
  mlirContextGetOrLoadDialect(graph->context, stringRef("fuse"));
  *result = graph;
  return NULL;
}

/// Blocks use each other's values, so they must be destroyed together, as those of one region are.
static void adoptBlock(const FuseGraph *graph, MlirBlock block) {
  if (graph->body.ptr) mlirRegionAppendOwnedBlock(mlirOperationGetRegion(graph->body, 0), block);
  else mlirBlockDestroy(block);
}

void fuseGraphDestroy(FuseGraph *graph) {
  if (!graph) return;
  EACH(open, graph->openOps)
    for (int i = 0; i < LENGTH(open->blocks); i++)
      if (open->blocks[i].ptr) adoptBlock(graph, open->blocks[i]);
  EACH(block, graph->abandoned) adoptBlock(graph, *block);
  if (graph->fresh.ptr) adoptBlock(graph, graph->fresh);
  if (graph->module.ptr) mlirOperationDestroy(graph->module);
  if (graph->context.ptr) mlirContextDestroy(graph->context);
  if (graph->diagnostics) (void)fclose(graph->diagnostics);
  free(graph->diagnosticText);
  fuseStatusDestroy(graph->error);
  arenaDestroy(graph->arena);
  free(graph);
}

FuseStatus *withDiagnostics(FuseGraph *graph, FuseStatus *status) {
  if (!status || ftell(graph->diagnostics) <= 0) return status;
  fuseStatusDestroy(status);
  return takeDiagnostics(graph, FUSE_ERROR_GRAPH);
}
