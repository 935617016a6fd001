// The types and signatures that have been seen. Only a new one touches MLIR, or runs a shape rule.
#include "capi/lazy/lazy.h"

#include <llvm-c/blake3.h>
#include <string.h>

static Fingerprint fingerprintOf(const Text *key) {
  Fingerprint fingerprint;
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  llvm_blake3_hasher_update(&hasher, key->bytes, key->length);
  llvm_blake3_hasher_finalize(&hasher, (uint8_t *)fingerprint.words, sizeof fingerprint);
  return fingerprint;
}

static FuseSizes describeSizes(Arena *arena, int count, const Expr *sizes) {
  FuseSize *items = NEW(arena, FuseSize, count);
  for (int i = 0; i < count; i++)
    items[i] = exprIsConstant(sizes[i]) ? FUSE_SIZE(sizes[i]->value) : FUSE_SYMBOL(exprString(sizes[i]));
  return (FuseSizes){items, count};
}

static FuseType describeType(Arena *arena, const ValueType *type) {
  FuseSizes sizes = describeSizes(arena, type->shape.rank, type->shape.sizes);
  return (FuseType){type->dtype, sizes,
                    describeSizes(arena, type->hasStrides ? sizes.count : 0, type->strides)};
}

/// The graph's errors begin with the name of an origin, which gives way to the caller's site.
#define ORIGIN_NAME "lazy"

static bool adoptGraphError(const Task *task) {
  FuseStatus *error = fuseGraphTakeError(task->lazy->catalogue.graph);
  if (!error) return true;
  const char *message = fuseStatusGetMessage(error);
  size_t skipped = strlen(ORIGIN_NAME ": ");
  failTask(task, fuseStatusGetCode(error), "%s",
           message + (strncmp(message, ORIGIN_NAME ": ", skipped) == 0 ? skipped : 0));
  fuseStatusDestroy(error);
  return false;
}

static const LazyType *findType(const Task *task, FuseType described, bool isScalar) {
  Catalogue *catalogue = &task->lazy->catalogue;
  FuseGraph *graph = catalogue->graph;
  Text *key = &catalogue->key;
  key->length = 0;
  encodeWord(key, 2 * (int64_t)described.dtype + isScalar);
  encodeSizes(key, described.sizes);
  encodeSizes(key, described.strides);
  void **slot = internerSlot(&catalogue->types, key->bytes, key->length);
  if (*slot) return *slot;
  catalogue->size++;
  LazyType *type = NEW(graph->arena, LazyType, 1);
  type->fingerprint = fingerprintOf(key);
  type->sample =
      isScalar ? fuseGraphAddScalarInput(graph, described.dtype) : fuseGraphAddInput(graph, described);
  if (!adoptGraphError(task)) return NULL;
  type->value = valueType(graph->pool, typeOf((MlirValue){type->sample.impl}));
  type->described = describeType(graph->arena, &type->value);
  for (int i = 0; i < type->value.shape.rank; i++)
    if (!collectSymbols(task, type->value.shape.sizes[i], &type->symbols) ||
        !collectSymbols(task, type->value.strides[i], &type->symbols))
      return NULL;
  return *slot = type;
}

const LazyType *tensorType(const Task *task, FuseType described) {
  if (described.dtype != FUSE_HANDLE) return findType(task, described, false);
  failTask(task, FUSE_ERROR_ARGUMENT, "a lazy tensor cannot be a handle");
  return NULL;
}

const LazyType *scalarType(const Task *task, FuseDType dtype) {
  return findType(task, (FuseType){.dtype = dtype}, true);
}

/// Operands are given the samples of their types.
static FuseArgument *withSamples(Arena *arena, const Signature *signature, const LazyType *const *operands) {
  int count = signature->op->info->paramCount;
  FuseArgument *arguments = COPY(arena, signature->arguments, count);
  for (int i = 0; i < count; i++) {
    FuseValue *samples = NEW(arena, FuseValue, arguments[i].values.count);
    for (int j = 0; j < arguments[i].values.count; j++) samples[j] = (*operands++)->sample;
    arguments[i].values.items = samples;
  }
  return arguments;
}

static bool collectAttributeSymbols(const Task *task, const Node *node, SymbolSet *symbols) {
  for (const Param *param = node->info->params; param < node->info->params + node->info->paramCount;
       param++) {
    if (param->kind == PARAM_SIZE && nodeHas(node, param->name) &&
        !collectSymbols(task, nodeSize(node, param->name), symbols))
      return false;
    for (int i = 0; param->kind == PARAM_SIZES && i < nodeLength(node, param->name); i++)
      if (!collectSymbols(task, nodeSizeAt(node, param->name, i), symbols)) return false;
  }
  return true;
}

static bool inferFromTable(const Task *task, Signature *signature, const LazyType *const *operands) {
  FuseGraph *graph = task->lazy->catalogue.graph;
  const OpInfo *info = signature->op->info;
  FuseValue first;
  fuseGraphAddOp(graph, info->name, withSamples(graph->arena, signature, operands), info->paramCount, NULL,
                 &first, 1);
  if (!adoptGraphError(task)) return false;
  Node node = nodeFromOp(graph->pool, info, definerOf((MlirValue){first.impl}));
  if (!collectAttributeSymbols(task, &node, &signature->symbols)) return false;
  EACH(requirement, node.requirements) PUSH(graph->arena, signature->requirements, *requirement);
  EACH(result, node.results) {
    const LazyType *type = findType(task, describeType(graph->arena, result), result->isScalar);
    if (!type) return false;
    PUSH(graph->arena, signature->results, type);
  }
  return true;
}

const Signature *findSignature(const Task *task, LazyOp *op, const FuseArgument *arguments,
                               const LazyType *const *operands, int operandCount) {
  Catalogue *catalogue = &task->lazy->catalogue;
  Arena *arena = catalogue->graph->arena;
  Text *key = &catalogue->key;
  key->length = 0;
  encodeWord(key, op->number);
  encodeArguments(key, op->info, arguments);
  for (int i = 0; i < operandCount; i++)
    textAppend(key, (const char *)&operands[i]->fingerprint, sizeof(Fingerprint));
  void **slot = internerSlot(&catalogue->signatures, key->bytes, key->length);
  if (*slot) return *slot;
  catalogue->size++;
  COUNT(task->lazy, op, inferences);
  Signature *signature = NEW(arena, Signature, 1);
  *signature = (Signature){op, arenaAllocate(arena, copyArguments(op->info, arguments, NULL), 1),
                           .fingerprint = fingerprintOf(key)};
  copyArguments(op->info, arguments, signature->arguments);
  if (!(op->custom.infer ? inferCustom(task, signature, operands, operandCount)
                         : inferFromTable(task, signature, operands)))
    return NULL;
  for (int i = 0; i < operandCount; i++) signature->symbols |= operands[i]->symbols;
  EACH(result, signature->results) signature->symbols |= (*result)->symbols;
  return *slot = signature;
}

const char *internFile(FuseLazy *lazy, const char *file) {
  if (!file) return NULL;
  size_t length = strlen(file);
  void **slot = internerSlot(&lazy->catalogue.files, file, length);
  if (*slot) return *slot;
  lazy->catalogue.size++;
  return *slot = arenaString(lazy->catalogue.graph->arena, file, length);
}

/// No storage changes until every type has been made.
static void moveTypes(Task *task) {
  Storage *storage;
  TAILQ_FOREACH(storage, &task->lazy->resting, link)
  if (!tensorType(task, storage->type->described)) return;
  TAILQ_FOREACH(storage, &task->lazy->resting, link)
  storage->type = tensorType(task, storage->type->described);
  task->lazy->catalogue.size = 0; // Or many live types would make every call start a catalogue.
}

FuseStatus *renewCatalogue(FuseLazy *lazy) {
  Catalogue old = lazy->catalogue;
  FuseGraph *graph;
  FuseStatus *status = fuseGraphCreate(&graph);
  if (status) return status;
  Interner empty = internerIn(graph->arena);
  lazy->catalogue = (Catalogue){graph, empty, empty, empty, {.arena = graph->arena}, 0};
  fuseGraphPushOrigin(graph, &(FuseOrigin){.name = ORIGIN_NAME});
  status = fuseGraphTakeError(graph);
  if (!status && !perform((Task){.lazy = lazy}, moveTypes)) status = fuseLazyTakeError(lazy);
  if (status) lazy->catalogue = old;
  fuseGraphDestroy(status ? graph : old.graph);
  return status;
}
