// Recording: a call becomes a node of the trace, or finds an equal one there.
//
// Nodes are values, so equal ones can serve any number of tensors. A view has no node of its own: each use
// applies its ops to the newest value of its storage, which is how it sees writes.
#include "capi/lazy/lazy.h"

#include <string.h>

#define FAILURE ((LazyValue){NULL, 0})

const LazyType *typeOfValue(LazyValue value) {
  return value.node->signature ? value.node->signature->results.items[value.result] : value.node->type;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
  return hash ^ hash >> 32;
}

static LazyNode *addNode(const Task *task, LazyNode node) {
  Trace *trace = &task->lazy->trace;
  node.site = (Site){internFile(task->lazy, task->site.file), task->site.line};
  node.operands = COPY(trace->arena, node.operands, node.operandCount);
  node.hash =
      mix(node.signature ? node.signature->fingerprint.words[0] : node.type->fingerprint.words[0], node.kind);
  if (node.kind == NODE_CONSTANT) node.hash = mix(node.hash, (uint64_t)node.bits[0]);
  for (int i = 0; i < node.operandCount; i++)
    node.hash = mix(node.hash, node.operands[i].node->hash + (uint64_t)node.operands[i].result);
  LazyNode *added = COPY(trace->arena, &node, 1);
  PUSH(trace->arena, trace->nodes, added);
  trace->symbols |= node.signature ? node.signature->symbols : node.type->symbols;
  if (node.buffer) node.buffer->references++;
  if (isShared(node.buffer)) PUSH(trace->arena, trace->sharing, added);
  return added;
}

/// Where the trace keeps the node that equals `node`.
static void **slotOf(Trace *trace, const LazyNode *node) {
  trace->key.length = 0;
  encodeWord(&trace->key, node->signature ? (intptr_t)node->signature : (intptr_t)node->type + node->kind);
  if (!node->signature) textAppend(&trace->key, (const char *)node->bits, sizeof node->bits);
  textAppend(&trace->key, (const char *)node->operands, (size_t)node->operandCount * sizeof(LazyValue));
  return internerSlot(&trace->known, trace->key.bytes, trace->key.length);
}

static LazyValue immediate(const Task *task, LazyNode node) {
  if (!node.type) return FAILURE;
  void **slot = slotOf(&task->lazy->trace, &node);
  if (!*slot) *slot = addNode(task, node);
  return (LazyValue){*slot, 0};
}

typedef enum { NODE_MAY_BE_REUSED, NODE_IS_UNIQUE } Sharing;

/// Null on failure.
static LazyNode *recordNode(const Task *task, LazyOp *op, const FuseArgument *arguments, LazyValue *operands,
                            int count, Sharing sharing) {
  Trace *trace = &task->lazy->trace;
  const LazyType *few[MAX_PARAMS],
      **types = count > MAX_PARAMS ? NEW(trace->arena, const LazyType *, count) : few;
  for (int i = 0; i < count; i++) types[i] = typeOfValue(operands[i]);
  const Signature *signature = findSignature(task, op, arguments, types, count);
  if (!signature) return NULL;
  LazyNode node = {NODE_OP, signature, .operands = operands, count};
  void **slot = sharing == NODE_IS_UNIQUE ? &(void *){NULL} : slotOf(trace, &node);
  if (!*slot && checkRequirements(task, signature)) *slot = addNode(task, node);
  return *slot;
}

static LazyValue applyViews(const Task *task, const View *view, LazyValue base) {
  if (!view) return base;
  LazyValue input = applyViews(task, view->parent, base);
  if (!input.node) return FAILURE;
  return (LazyValue){recordNode(task, view->op, view->arguments, &input, 1, NODE_MAY_BE_REUSED),
                     view->result};
}

static LazyValue storedValue(const Task *task, Storage *storage) {
  if (storage->value.node) return storage->value;
  if (!storage->buffer) {
    failTask(task, FUSE_ERROR_ARGUMENT, LOST_VALUE);
    return FAILURE;
  }
  LazyNode input = {NODE_INPUT, .type = storage->type, .buffer = storage->buffer, .isWritable = true};
  storageSetValue(task->lazy, storage, (LazyValue){addNode(task, input), 0});
  return storage->value;
}

LazyValue currentValue(const Task *task, const FuseTensor *tensor) {
  if (!tensor->storage)
    return immediate(task, (LazyNode){tensor->isConstant ? NODE_CONSTANT : NODE_IMMEDIATE,
                                      .type = scalarType(task, tensor->dtype), .bits = {tensor->bits}});
  LazyValue base = storedValue(task, tensor->storage);
  return base.node ? applyViews(task, tensor->view, base) : FAILURE;
}

static const LazyType *typeOfView(const Task *task, const View *view, const LazyType *base) {
  if (!view) return base;
  const LazyType *input = typeOfView(task, view->parent, base);
  const Signature *signature = input ? findSignature(task, view->op, view->arguments, &input, 1) : NULL;
  return signature ? signature->results.items[view->result] : NULL;
}

const LazyType *typeOfTensor(const Task *task, const FuseTensor *tensor) {
  return tensor->storage ? typeOfView(task, tensor->view, tensor->storage->type)
                         : scalarType(task, tensor->dtype);
}

/// `value`, converted and broadcast to the dtype and sizes of `type`.
static LazyValue conform(const Task *task, LazyValue value, const LazyType *type, Sharing sharing) {
  FuseArgument arguments[] = {{true, .values = {NULL, 1}},
                              {true, .sizes = type->described.sizes},
                              {true, .integer = type->value.dtype}};
  if (!value.node) return FAILURE;
  return (LazyValue){recordNode(task, findLazyOp(task->lazy, "fuse.full"), arguments, &value, 1, sharing), 0};
}

/// A row-major tensor with the same elements, which is no view.
static LazyValue copyOf(const Task *task, LazyValue value) {
  return value.node ? conform(task, value, typeOfValue(value), NODE_MAY_BE_REUSED) : FAILURE;
}

static FuseTensor *tensorOfValue(const Task *task, LazyValue value) {
  if (value.node && typeOfValue(value)->value.isScalar) value = copyOf(task, value);
  FuseTensor *tensor = value.node ? tensorCreate(task, typeOfValue(value)) : NULL;
  if (tensor) storageSetValue(task->lazy, tensor->storage, value);
  return tensor;
}

FuseTensor *recordCopy(const Task *task, const FuseTensor *tensor) {
  return tensorOfValue(task, copyOf(task, currentValue(task, tensor)));
}

// Writing.

/// A tensor that has its memory to itself is only bound to the value. Any other write is a node.
static bool assign(const Task *task, const FuseTensor *target, LazyValue value) {
  Storage *storage = target->storage;
  if (!target->view && !isShared(storage->buffer)) {
    storageSetValue(task->lazy, storage, value);
    return true;
  }
  LazyValue base = storedValue(task, storage);
  if (base.node && !base.node->isWritable) base = conform(task, base, storage->type, NODE_IS_UNIQUE);
  LazyValue view = base.node ? applyViews(task, target->view, base) : FAILURE;
  if (!view.node) return false;
  LazyNode write = {NODE_WRITE,        .type = storage->type, (LazyValue[]){base, view, value},        3,
                    base.node->buffer, .isWritable = true,    .hasEffect = isShared(base.node->buffer)};
  storageSetValue(task->lazy, storage, (LazyValue){addNode(task, write), 0});
  return true;
}

/// Returns `target`; or, if that has an alias, a new tensor with the value, for finishWrite. Null is failure.
static FuseTensor *beginWrite(const Task *task, FuseTensor *target, LazyValue value) {
  if (hasAlias(target)) return tensorOfValue(task, value);
  return assign(task, target, value) ? target : NULL;
}

static void assignPair(Task *task) {
  FuseTensor *const *pair = task->request;
  LazyValue value = currentValue(task, pair[1]);
  if (value.node) assign(task, pair[0], value);
}

/// `*written` is what beginWrite gave, and becomes `target`.
static bool finishWrite(Task task, FuseTensor *target, FuseTensor **written) {
  if (*written == target) return true;
  task.request = (const void *)(FuseTensor *[]){target, *written};
  bool done = syncTrace(task.lazy) && perform(task, assignPair) && syncTrace(task.lazy);
  fuseTensorRelease(*written);
  *written = target;
  return done;
}

static bool haveSameSizes(const Task *task, const LazyType *a, const LazyType *b) {
  FuseLayout first, second;
  bool agree =
      evaluateLayout(task, a, &first) && evaluateLayout(task, b, &second) && first.rank == second.rank;
  for (int i = 0; agree && i < first.rank; i++) agree = first.sizes[i] == second.sizes[i];
  return agree;
}

/// A result as `target` stores it. As in PyTorch, it may lose width but not its kind, and is not broadcast.
static LazyValue fitResult(const Task *task, const char *name, const FuseTensor *target, LazyValue value) {
  const LazyType *from = typeOfValue(value), *to = typeOfTensor(task, target);
  if (!to) return FAILURE;
  if (from->value.isScalar || from->value.dtype != to->value.dtype ||
      from->value.shape.rank != to->value.shape.rank ||
      memcmp((const void *)from->value.shape.sizes, (const void *)to->value.shape.sizes,
             (size_t)to->value.shape.rank * sizeof(Expr)) != 0) {
    if (dtypeCategory(from->value.dtype) <= dtypeCategory(to->value.dtype) && haveSameSizes(task, from, to))
      return conform(task, value, to, NODE_MAY_BE_REUSED);
    Arena *arena = task->lazy->trace.arena;
    failTask(task, FUSE_ERROR_GRAPH, "%s: the result is %s %s, which cannot be written into %s %s", name,
             dtypeName(from->value.dtype), shapeString(arena, &from->value.shape), dtypeName(to->value.dtype),
             shapeString(arena, &to->value.shape));
    return FAILURE;
  }
  return value;
}

static void copyInto(Task *task) {
  FuseTensor *const *pair = task->request;
  if (!checkHandle(task, pair[0], false) || !checkHandle(task, pair[1], true)) return;
  const LazyType *type = typeOfTensor(task, pair[0]);
  LazyValue value = type ? conform(task, currentValue(task, pair[1]), type, NODE_MAY_BE_REUSED) : FAILURE;
  if (value.node) *(FuseTensor **)task->result = beginWrite(task, pair[0], value);
}

FuseTensor *fuseLazyCopyAt(const char *file, int line, FuseLazy *lazy, FuseTensor *target,
                           FuseTensor *source) {
  FuseTensor *written = NULL;
  Task task = {lazy, {file, line}, (const void *)(FuseTensor *[]){target, source}, (void *)&written};
  return performWithRoom(task, copyInto) && finishWrite(task, target, &written) ? target : NULL;
}

// Calls.

typedef struct {
  LazyOp *op;
  const FuseLazyArgument *arguments;
  FuseTensor *const *outs;
  int resultCount;
} Call;

typedef struct {
  LIST(LazyValue) values;
  FuseGenerator *generator;
} Operands;

static bool takeOperands(const Task *task, const Call *call, const FuseArgument *arguments,
                         Operands *operands) {
  const OpInfo *info = call->op->info;
  for (int i = 0; i < info->paramCount; i++) {
    const FuseLazyArgument *given = &call->arguments[i];
    for (int j = 0; j < arguments[i].values.count; j++) {
      LazyValue value = FAILURE;
      if (info->params[i].kind == PARAM_GENERATOR) {
        FuseGenerator *from = operands->generator =
            given->generator ? given->generator : &task->lazy->generator;
        const LazyType *type = tensorType(task, (FuseType){FUSE_I64, .sizes = FUSE_SIZES(FUSE_SIZE(2))});
        value = immediate(task, (LazyNode){NODE_IMMEDIATE, .type = type, .bits = {from->seed, from->offset}});
      } else if (!given->tensors.items[j]) {
        failTask(task, FUSE_ERROR_ARGUMENT, "%s: '%s' is null", info->name, info->params[i].name);
      } else if (checkHandle(task, given->tensors.items[j], true)) {
        value = currentValue(task, given->tensors.items[j]);
      }
      if (value.node && call->op->custom.run && typeOfValue(value)->value.isScalar)
        value = copyOf(task, value);
      if (!value.node) return false;
      PUSH(task->lazy->trace.arena, operands->values, value);
    }
  }
  return true;
}

/// Nothing is written until every result is known to fit.
static bool deliver(const Task *task, const Call *call, LazyNode *node) {
  const OpInfo *info = call->op->info;
  FuseTensor **results = task->result;
  LazyValue *fitted = call->outs ? NEW(task->lazy->trace.arena, LazyValue, call->resultCount) : NULL;
  for (int i = 0; i < call->resultCount; i++) {
    LazyValue value = {node, i};
    if (fitted && call->outs[i]) {
      if (!checkHandle(task, call->outs[i], false)) return false;
      // A storage never holds a view's node, which a later write would change.
      if (info->isView) value = copyOf(task, value);
      if (!value.node || !(fitted[i] = fitResult(task, info->name, call->outs[i], value)).node) return false;
    } else {
      results[i] = info->isView ? viewCreate(task, call->arguments[0].tensors.items[0], node->signature, i)
                                : tensorOfValue(task, value);
      if (!results[i]) return false;
    }
  }
  for (int i = 0; fitted && i < call->resultCount; i++)
    if (call->outs[i] && !(results[i] = beginWrite(task, call->outs[i], fitted[i]))) return false;
  return true;
}

static void recordCall(Task *task) {
  const Call *call = task->request;
  FuseLazy *lazy = task->lazy;
  LazyOp *op = call->op;
  FuseArgument arguments[MAX_PARAMS];
  Operands operands = {0};
  if (!takeLazyArguments(task, op->info, call->arguments, arguments) ||
      !takeOperands(task, call, arguments, &operands))
    return;
  if (op->info->isView && operands.values.count > 1) {
    failTask(task, FUSE_ERROR_ARGUMENT, "%s: a lazy view can have only one operand", op->info->name);
    return;
  }
  int earlier = lazy->trace.nodes.count;
  LazyNode *node =
      recordNode(task, op, arguments, operands.values.items, operands.values.count,
                 op->info->isRandom || op->custom.isImpure ? NODE_IS_UNIQUE : NODE_MAY_BE_REUSED);
  if (!node) return;
  bool isReused = lazy->trace.nodes.count == earlier;
  if (call->resultCount > node->signature->results.count) {
    failTask(task, FUSE_ERROR_GRAPH, "%s: there are %d results, not %d", op->info->name,
             node->signature->results.count, call->resultCount);
    return;
  }
  if (!deliver(task, call, node)) return;
  node->hasEffect = op->custom.isImpure;
  if (operands.generator) operands.generator->offset = (int64_t)((uint64_t)operands.generator->offset + 1);
  COUNT(lazy, op, calls);
  if (isReused) COUNT(lazy, op, reuses);
  if (op->isEager && !op->custom.run) COUNT(lazy, op, fallbacks);
}

static bool finishWrites(Task task, const Call *call) {
  FuseTensor **results = task.result;
  for (int i = 0; results && call->outs && i < call->resultCount; i++)
    if (call->outs[i] && !finishWrite(task, call->outs[i], &results[i])) return false;
  return true;
}

void fuseLazyApplyAt(const char *file, int line, FuseLazy *lazy, const char *name,
                     const FuseLazyArgument *arguments, int argumentCount, FuseTensor *const *outs,
                     FuseTensor **results, int resultCount) {
  for (int i = 0; results && i < resultCount; i++) results[i] = NULL;
  if (!isReady(lazy)) return;
  Call call = {name ? findLazyOp(lazy, name) : NULL, arguments, outs, resultCount};
  Task task = {lazy, {file, line}, &call, (void *)results};
  if (!call.op) failTask(&task, FUSE_ERROR_GRAPH, "there is no op '%s'", name ? name : "");
  else if (!arguments || resultCount < 0 || (resultCount && !results)) adoptStatus(&task, nullArgument(name));
  else if (argumentCount != call.op->info->paramCount)
    failTask(&task, FUSE_ERROR_GRAPH, "%s takes %d arguments, not %d", name, call.op->info->paramCount,
             argumentCount);
  else if ((!call.op->isEager || syncTrace(lazy)) && performWithRoom(task, recordCall) &&
           finishWrites(task, &call) && (!call.op->isEager || syncTrace(lazy)))
    return;
  for (int i = 0; results && i < resultCount; i++) {
    if (!outs || results[i] != outs[i]) fuseTensorRelease(results[i]);
    results[i] = NULL;
  }
}
