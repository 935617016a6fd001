// Gives a compilation's module the schedules that its options ask for: those in their text, and tuned ones.
#include "capi/compile.h"

#include "dialect/support/features.h"
#include "jit/cache.h"
#include "jit/tune/tune.h"
#include "pipeline/schedule/table.h"

#include <mlir-c/RegisterEverything.h>
#include <string.h>

static FuseStatus *measure(Compilation *c, const DiskStore *store, const Digest *key,
                           MlirAttribute *winners) {
  Tuned tuned = {0};
  mlirRegisterAllLLVMTranslations(c->graph->context);
  c->tunedCopy = mlirOperationClone(c->module);
  FuseStatus *status = tuneModule(c->arena, c->tunedCopy, &c->options, store, &tuned);
  if (status) return withDiagnostics(c->graph, status);
  if (tuned.isComplete) storeAttribute(c->arena, store, key, tuned.winners);
  *winners = tuned.winners;
  return NULL;
}

/// A graph remembers its winners, so that what is explained or exported is what was compiled.
static FuseStatus *addTuned(Compilation *c) {
  FuseGraph *graph = c->graph;
  const char *missing = missingFeature(c->target.features);
  if (missing)
    return statusFormat(
        FUSE_ERROR_ARGUMENT,
        "code for the CPU '%s' cannot be tuned here: this one lacks %s; tune it on such a CPU, and "
        "pass its schedules",
        c->target.cpu, missing);
  DiskStore store;
  FuseStatus *status = findStore(c->arena, &store);
  if (status) return status;
  const char *settings = tuningSettings(c->arena, c->module, &c->options);
  Digest key = entryFor(c->arena, c->module, arenaFormat(c->arena, "%s %d", settings, c->options.mode)).key;
  MlirAttribute winners = memcmp(&key, &graph->tunedKey, sizeof key) == 0
                              ? graph->winners
                              : recallAttribute(c->arena, &store, &key, graph->context);
  if (!winners.ptr && (status = measure(c, &store, &key, &winners))) return status;
  graph->tunedKey = key;
  graph->winners = winners;
  extendScheduleTable(c->arena, c->module, winners);
  return NULL;
}

FuseStatus *addSchedules(Compilation *c) {
  const FuseCompileOptions *options = &c->options;
  if (options->mode == FUSE_MODE_REFERENCE) {
    setAttribute(c->module, TABLE_ATTRIBUTE, (MlirAttribute){0});
    return NULL;
  }
  if (options->schedules) {
    MlirAttribute own = attributeOf(c->module, TABLE_ATTRIBUTE);
    MlirAttribute given = parseScheduleTable(c->arena, c->graph->context, options->schedules,
                                             options->schedulesName ? options->schedulesName : "schedules");
    if (!given.ptr) return takeDiagnostics(c->graph, FUSE_ERROR_ARGUMENT);
    setAttribute(c->module, TABLE_ATTRIBUTE, given);
    if (own.ptr && mlirAttributeIsADictionary(own)) extendScheduleTable(c->arena, c->module, own);
  }
  return options->tuning == FUSE_TUNE_OFF ? NULL : addTuned(c);
}
