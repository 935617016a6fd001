// Users' own ops. Each is a node like any other, and a call-out of the graph that has it.
#include "capi/lazy/lazy.h"

#include <stdlib.h>
#include <string.h>

enum { INPUTS, INTEGERS, PARAM_COUNT, MAX_RESULTS = 1024 };

typedef struct {
  LazyOp op;
  OpInfo info;
  char name[];
} Registered;

static FuseStatus *checkOp(const FuseLazy *lazy, const FuseLazyOp *op) {
  if (!op->name || !*op->name || !op->infer || !op->run)
    return statusFormat(FUSE_ERROR_ARGUMENT, "an op needs a name, a shape function and a callback");
  if (findLazyOp(lazy, op->name))
    return statusFormat(FUSE_ERROR_ARGUMENT, "there is an op '%s' already", op->name);
  if (op->resultCount < 0 || op->resultCount > MAX_RESULTS)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s: there must be 0 to %d results", op->name, MAX_RESULTS);
  return NULL;
}

FuseStatus *fuseLazyRegisterOp(FuseLazy *lazy, const FuseLazyOp *given) {
  if (!lazy || !given) return nullArgument(__func__);
  FuseLazyOp custom = {0};
  FuseStatus *status = readOptions(given, &custom, sizeof custom);
  if (status || (status = checkOp(lazy, &custom))) return status;
  LazyOp **ops = (LazyOp **)reallocarray((void *)lazy->customOps, (size_t)lazy->customCount + 1, sizeof *ops);
  if (ops) lazy->customOps = ops;
  size_t bytes = strlen(custom.name) + 1;
  Registered *added = ops ? malloc(sizeof *added + bytes) : NULL;
  if (!added) return statusOutOfMemory();
  custom.name = memcpy(added->name, custom.name, bytes);
  added->info = (OpInfo){
      custom.name, PARAM_COUNT,
      .params = {[INPUTS] = {"inputs", PARAM_TENSORS, true}, [INTEGERS] = {"integers", PARAM_INTS, true}}};
  added->op = (LazyOp){&added->info, custom, .number = OP_TABLE_LENGTH + lazy->customCount};
  ops[lazy->customCount++] = &added->op;
  return NULL;
}

void fuseLazyCallAt(const char *file, int line, FuseLazy *lazy, const char *name, FuseTensors inputs,
                    FuseInts integers, FuseTensor **results, int resultCount) {
  FuseLazyArgument arguments[] = {[INPUTS] = {{.present = true}, .tensors = inputs},
                                  [INTEGERS] = {.plain = {integers.count != 0, .ints = integers}}};
  if (lazy && name && findOp(name))
    failTask(&(Task){lazy, .site = {file, line}}, FUSE_ERROR_ARGUMENT, "'%s' is not a registered op", name);
  fuseLazyApplyAt(file, line, lazy, name, arguments, PARAM_COUNT, NULL, results, resultCount);
}

bool inferCustom(const Task *task, Signature *signature, const LazyType *const *operands, int operandCount) {
  const FuseLazyOp *op = &signature->op->custom;
  Arena *arena = task->lazy->catalogue.graph->arena;
  FuseShape *inputs = NEW(arena, FuseShape, operandCount), *results = NEW(arena, FuseShape, op->resultCount);
  for (int i = 0; i < operandCount; i++) inputs[i] = shapeOfType(operands[i]);
  FuseStatus *status =
      op->infer(op->user, inputs, operandCount, signature->arguments[INTEGERS].ints, results);
  if (status) failTask(task, fuseStatusGetCode(status), "%s: %s", op->name, fuseStatusGetMessage(status));
  fuseStatusDestroy(status);
  for (const FuseShape *shape = results; !task->lazy->error && shape < results + op->resultCount; shape++) {
    if (shape->rank < 0 || shape->rank > MAX_RANK)
      return failTask(task, FUSE_ERROR_GRAPH, "%s: its shape function gave rank %d", op->name, shape->rank);
    const LazyType *type = tensorType(task, (FuseType){shape->dtype, .sizes = {shape->sizes, shape->rank}});
    if (type) PUSH(arena, signature->results, type);
  }
  return !task->lazy->error;
}

static DLManagedTensor *allocateResult(const Task *task, const LazyType *type) {
  FuseLayout layout;
  Buffer *buffer = evaluateLayout(task, type, &layout) ? bufferCreate(task, &layout) : NULL;
  DLManagedTensor *result = buffer ? exportBuffer(buffer) : NULL;
  bufferRelease(buffer);
  if (!result) adoptStatus(task, statusOutOfMemory());
  return result;
}

FuseStatus *runCustom(void *user, const char *target, int64_t id, const DLTensor *inputs, int inputCount,
                      DLManagedTensor **outputs, int outputCount) {
  (void)target;
  const Plan *plan = user;
  const Signature *signature = plan->nodes.items[id]->signature;
  const FuseLazyOp *op = &signature->op->custom;
  Task task = {.lazy = plan->lazy};
  DLTensor *tensors = calloc((size_t)outputCount + 1, sizeof *tensors);
  if (!tensors) return statusOutOfMemory();
  for (int i = 0; i < outputCount && (outputs[i] = allocateResult(&task, signature->results.items[i])); i++)
    tensors[i] = outputs[i]->dl_tensor;
  if (!plan->lazy->error) {
    COUNT(plan->lazy, signature->op, fallbacks);
    adoptStatus(&task, op->run(op->user, inputs, inputCount, signature->arguments[INTEGERS].ints, tensors));
  }
  free(tensors);
  return fuseLazyTakeError(plan->lazy);
}
