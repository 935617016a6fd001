// A sync: finds what the live tensors need, finds its executable by structure alone, and runs it.
#include "capi/lazy/lazy.h"

#include <stdlib.h>
#include <string.h>

void markOperands(const Trace *trace) {
  for (int i = trace->nodes.count - 1; i >= 0; i--) {
    const LazyNode *node = trace->nodes.items[i];
    for (int j = 0; node->isNeeded && j < node->operandCount; j++) node->operands[j].node->isNeeded = true;
  }
}

typedef struct {
  Plan plan;
  Text key; ///< Equal for two plans only if one executable serves both.
  LIST(DLTensor) inputs;
  DLTensor *outputs;
  Buffer **buffers; ///< Of the outputs.
} Sync;

static DLTensor wordsTensor(const LazyType *type, int64_t *words) {
  static const int64_t GENERATOR_SIZE = 2;
  return (DLTensor){words,
                    {kDLCPU, 0},
                    type->value.shape.rank,
                    fuseDTypeToDLPack(type->value.dtype),
                    .shape = (int64_t *)&GENERATOR_SIZE};
}

static void addToPlan(Sync *sync, LazyNode *node) {
  Plan *plan = &sync->plan;
  Arena *arena = plan->lazy->trace.arena;
  node->number = plan->nodes.count;
  PUSH(arena, plan->nodes, node);
  plan->symbols |= node->signature ? node->signature->symbols : node->type->symbols;
  encodeWord(&sync->key, node->kind);
  textAppend(&sync->key,
             (const char *)(node->signature ? &node->signature->fingerprint : &node->type->fingerprint),
             sizeof(Fingerprint));
  if (node->kind == NODE_CONSTANT) encodeWord(&sync->key, node->bits[0]);
  if (node->kind == NODE_IMMEDIATE) PUSH(arena, sync->inputs, wordsTensor(node->type, node->bits));
  if (node->kind == NODE_INPUT) PUSH(arena, sync->inputs, bufferTensor(node->buffer));
}

static void encodeValue(Sync *sync, int position, intptr_t result) {
  encodeWord(&sync->key, (int64_t)result << 32 | position);
}

static void planNode(Sync *sync, LazyNode *node) {
  Plan *plan = &sync->plan;
  int first = plan->edges.count;
  for (int i = 0; i < node->operandCount; i++) {
    LazyNode *operand = node->operands[i].node;
    if (operand->kind == NODE_IMMEDIATE || operand->number < 0) addToPlan(sync, operand);
    PUSH(plan->lazy->trace.arena, plan->edges, operand->number);
  }
  addToPlan(sync, node);
  for (int i = 0; i < node->operandCount; i++)
    encodeValue(sync, plan->edges.items[first + i], node->operands[i].result);
}

static void makePlan(Task *task) {
  FuseLazy *lazy = task->lazy;
  Trace *trace = &lazy->trace;
  Sync *sync = task->result;
  Plan *plan = &sync->plan;
  Storage *storage;
  sync->key.arena = trace->arena;
  EACH(node, trace->nodes) {
    (*node)->isNeeded = (*node)->hasEffect;
    (*node)->number = -1;
  }
  TAILQ_FOREACH(storage, &lazy->traced, link) {
    storage->value.node->isNeeded = true;
    if (!storage->value.node->buffer) PUSH(trace->arena, plan->outputs, storage);
  }
  markOperands(trace);
  EACH(node, trace->nodes)
    if ((*node)->isNeeded && (*node)->kind >= NODE_OP) planNode(sync, *node);
  encodeWord(&sync->key, -1);
  EACH(output, plan->outputs) encodeValue(sync, (*output)->value.node->number, (*output)->value.result);
  const LazyType *integer = plan->symbols ? scalarType(task, FUSE_I64) : NULL;
  for (int i = 0; integer && i < lazy->symbolCount; i++)
    if (plan->symbols >> i & 1)
      PUSH(trace->arena, sync->inputs, wordsTensor(integer, &lazy->symbolValues[i]));
  sync->outputs = NEW(trace->arena, DLTensor, plan->outputs.count);
  sync->buffers = NEW(trace->arena, Buffer *, plan->outputs.count);
}

void trimCompiled(FuseLazy *lazy, int count) {
  for (; lazy->compiledCount > count; lazy->compiledCount--) {
    Compiled *oldest = TAILQ_LAST(&lazy->compiled, CompiledQueue);
    TAILQ_REMOVE(&lazy->compiled, oldest, link);
    fuseExecutableDestroy(oldest->executable);
    free(oldest);
  }
}

/// Puts the plan's executable first in the queue.
static FuseStatus *findCompiled(const Sync *sync) {
  FuseLazy *lazy = sync->plan.lazy;
  const Text *key = &sync->key;
  Compiled *compiled;
  TAILQ_FOREACH(compiled, &lazy->compiled, link)
  if (compiled->length == key->length && memcmp(compiled->key, key->bytes, key->length) == 0) break;
  if (compiled) {
    TAILQ_REMOVE(&lazy->compiled, compiled, link);
    lazy->counters.cacheHits++;
  } else {
    if (!(compiled = malloc(sizeof *compiled + key->length))) return statusOutOfMemory();
    FuseStatus *status = compilePlan(&sync->plan, &compiled->executable);
    if (status) {
      free(compiled);
      return status;
    }
    memcpy(compiled->key, key->bytes, compiled->length = key->length);
    lazy->compiledCount++;
    lazy->counters.compiles++;
  }
  TAILQ_INSERT_HEAD(&lazy->compiled, compiled, link);
  trimCompiled(lazy, lazy->options.maxExecutables);
  return NULL;
}

const FuseExecutable *fuseLazyGetExecutable(const FuseLazy *lazy) {
  return lazy && lazy->compiledCount ? TAILQ_FIRST(&lazy->compiled)->executable : NULL;
}

static bool allocateOutputs(Sync *sync) {
  for (int i = 0; i < sync->plan.outputs.count; i++) {
    const Storage *storage = sync->plan.outputs.items[i];
    Task task = {sync->plan.lazy, storage->value.node->site, NULL, NULL};
    FuseLayout layout;
    if (!evaluateLayout(&task, storage->type, &layout) || !(sync->buffers[i] = bufferCreate(&task, &layout)))
      return false;
    sync->outputs[i] = bufferTensor(sync->buffers[i]);
  }
  return true;
}

/// Results go to new buffers, so that after a failure the tensors still have their old ones.
static void runPlan(Sync *sync) {
  Plan *plan = &sync->plan;
  FuseLazy *lazy = plan->lazy;
  Task task = {.lazy = lazy};
  FuseRunOptions options = {sizeof options, .threads = lazy->options.threads, .callOut = runCustom,
                            .user = plan};
  EACH(output, plan->outputs) (*output)->references++; // A callback may release tensors.
  if (allocateOutputs(sync) && adoptStatus(&task, findCompiled(sync))) {
    FuseStatus *status = fuseRun(fuseLazyGetExecutable(lazy), sync->inputs.items, sync->inputs.count,
                                 sync->outputs, plan->outputs.count, &options);
    if (status) adoptStatus(&task, relocateStatus(plan, status));
  }
  for (int i = 0; i < plan->outputs.count; i++) {
    Storage *storage = plan->outputs.items[i];
    bufferRelease(lazy->error ? sync->buffers[i] : storage->buffer);
    if (!lazy->error) storage->buffer = sync->buffers[i];
    storageRelease(lazy, storage);
  }
}

void clearTrace(FuseLazy *lazy) {
  while (!TAILQ_EMPTY(&lazy->traced)) storageSetValue(lazy, TAILQ_FIRST(&lazy->traced), (LazyValue){0});
  EACH(node, lazy->trace.nodes) bufferRelease((*node)->buffer);
  arenaDestroy(lazy->trace.arena);
  lazy->trace = (Trace){0};
}

bool syncTrace(FuseLazy *lazy) {
  Sync sync = {.plan = {.lazy = lazy}};
  if (!isReady(lazy)) return false;
  if (lazy->trace.nodes.count && !perform((Task){lazy, .result = &sync}, makePlan)) return false;
  lazy->isBusy = true;
  if (sync.plan.nodes.count) runPlan(&sync);
  clearTrace(lazy);
  lazy->isBusy = false;
  return !lazy->error;
}

FuseStatus *fuseLazySync(FuseLazy *lazy) {
  syncTrace(lazy);
  return fuseLazyTakeError(lazy);
}
