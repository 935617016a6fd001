// Our dialect and passes in a caller's own MLIR context.
#include "capi/handles.h"
#include "capi/registry.h"

#include <fuse-mlir/mlir.h>

FuseStatus *fuseMlirRegister(MlirContext context) {
  if (!context.ptr) return nullArgument(__func__);
  mlirContextAppendDialectRegistry(context, sharedRegistry());
  mlirContextGetOrLoadDialect(context, stringRef("fuse"));
  return NULL;
}

typedef struct {
  MlirOpPassManager manager;
  const char *text;
  MlirModule module;
  FuseGraph **graph;
  FuseStatus *status;
} Job;

static void addPasses(Arena *arena, void *data) {
  Job *job = data;
  Text problem = {.arena = arena};
  if (mlirLogicalResultIsFailure(
          mlirOpPassManagerAddPipeline(job->manager, stringRef(job->text), textCollect, &problem)))
    job->status = statusFormat(FUSE_ERROR_ARGUMENT, "cannot add '%s': %s", job->text, textString(&problem));
}

FuseStatus *fuseMlirAddPasses(MlirContext context, MlirOpPassManager manager, const char *passes) {
  if (!manager.ptr || !passes) return nullArgument(__func__);
  Job job = {manager, passes, .status = fuseMlirRegister(context)};
  return job.status || withArena(addPasses, &job) ? job.status : statusOutOfMemory();
}

/// A graph has a context of its own, and bytecode is MLIR's way from one context to another.
static void copyModule(Arena *arena, void *data) {
  Job *job = data;
  Text bytecode = {.arena = arena};
  mlirOperationWriteBytecode(mlirModuleGetOperation(job->module), textCollect, &bytecode);
  job->status = fuseGraphParse(textString(&bytecode), bytecode.length, "module", job->text, job->graph);
}

FuseStatus *fuseGraphFromMlir(MlirModule module, const char *function, FuseGraph **graph) {
  if (!module.ptr || !graph) return nullArgument(__func__);
  Job job = {.text = function, module, graph, NULL};
  *graph = NULL;
  return withArena(copyModule, &job) ? job.status : statusOutOfMemory();
}
