// The lifetimes of lazy tensors, and of the views, storages and buffers behind them.
#include "capi/lazy/lazy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// Each use of a view goes through all the views before it.
enum { ALIGNMENT = 64, MAX_VIEW_DEPTH = 256 };

static void *allocate(const Task *task, size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) adoptStatus(task, statusOutOfMemory());
  return memory;
}

Buffer *bufferCreate(const Task *task, const FuseLayout *layout) {
  Buffer *buffer = malloc(sizeof *buffer + ALIGNMENT + (size_t)layout->bytes);
  if (!buffer) {
    failTask(task, FUSE_ERROR_MEMORY, "cannot allocate %" PRId64 " bytes for a tensor", layout->bytes);
    return NULL;
  }
  char *end = (char *)(buffer + 1);
  *buffer = (Buffer){1, .layout = *layout, .data = end + -(uintptr_t)end % ALIGNMENT};
  return buffer;
}

void bufferRelease(Buffer *buffer) {
  if (!buffer || --buffer->references) return;
  if (buffer->imported && buffer->imported->deleter) buffer->imported->deleter(buffer->imported);
  free(buffer);
}

DLTensor bufferTensor(Buffer *buffer) { return tensorWithLayout(buffer->data, &buffer->layout); }

void storageSetValue(FuseLazy *lazy, Storage *storage, LazyValue value) {
  if (!storage->value.node != !value.node) {
    TAILQ_REMOVE(value.node ? &lazy->resting : &lazy->traced, storage, link);
    TAILQ_INSERT_TAIL(value.node ? &lazy->traced : &lazy->resting, storage, link);
  }
  storage->value = value;
}

void storageRelease(FuseLazy *lazy, Storage *storage) {
  if (!storage || --storage->references) return;
  TAILQ_REMOVE(storage->value.node ? &lazy->traced : &lazy->resting, storage, link);
  bufferRelease(storage->buffer);
  free(storage);
}

static FuseTensor *handleCreate(const Task *task) {
  FuseLazy *lazy = task->lazy;
  FuseTensor *tensor = allocate(task, sizeof *tensor);
  if (!tensor) return NULL;
  *tensor = (FuseTensor){.lazy = lazy, .references = 1, .scope = lazy->scope};
  TAILQ_INSERT_TAIL(&lazy->tensors, tensor, link);
  return tensor;
}

FuseTensor *tensorCreate(const Task *task, const LazyType *type) {
  Storage *storage = allocate(task, sizeof *storage);
  FuseTensor *tensor = storage ? handleCreate(task) : NULL;
  if (!tensor) {
    free(storage);
    return NULL;
  }
  *storage = (Storage){.references = 1, .type = type};
  TAILQ_INSERT_TAIL(&task->lazy->resting, storage, link);
  tensor->storage = storage;
  return tensor;
}

FuseTensor *viewCreate(const Task *task, const FuseTensor *base, const Signature *signature, int result) {
  const OpInfo *info = signature->op->info;
  int depth = base->view ? base->view->depth + 1 : 1;
  if (depth > MAX_VIEW_DEPTH) {
    failTask(task, FUSE_ERROR_ARGUMENT, "%s: views of views are more than %d deep; clone one", info->name,
             MAX_VIEW_DEPTH);
    return NULL;
  }
  View *view = allocate(task, sizeof *view + copyArguments(info, signature->arguments, NULL));
  FuseTensor *tensor = view ? handleCreate(task) : NULL;
  if (!tensor) {
    free(view);
    return NULL;
  }
  *view = (View){base->view, 1, depth, result, signature->op};
  copyArguments(info, signature->arguments, view->arguments);
  if (base->view) base->view->references++;
  base->storage->references++;
  tensor->storage = base->storage;
  tensor->view = view;
  return tensor;
}

void tensorDestroy(FuseTensor *tensor) {
  TAILQ_REMOVE(&tensor->lazy->tensors, tensor, link);
  for (View *view = tensor->view, *parent; view && !--view->references; view = parent) {
    parent = view->parent;
    free(view);
  }
  storageRelease(tensor->lazy, tensor->storage);
  free(tensor);
}

FuseTensor *fuseTensorRetain(FuseTensor *tensor) {
  if (tensor) tensor->references++;
  return tensor;
}

void fuseTensorRelease(FuseTensor *tensor) {
  if (tensor && !--tensor->references) tensorDestroy(tensor);
}

// Scopes open and close even after a failure, so that they still match once it has been taken.
void fuseLazyPushScope(FuseLazy *lazy) {
  if (lazy) lazy->scope++;
}

void fuseLazyPopScope(FuseLazy *lazy) {
  if (!lazy) return;
  if (!lazy->scope) {
    failTask(&(Task){.lazy = lazy}, FUSE_ERROR_ARGUMENT, "%s: no scope has been pushed", __func__);
    return;
  }
  for (FuseTensor *tensor;
       (tensor = TAILQ_LAST(&lazy->tensors, TensorQueue)) && tensor->scope == lazy->scope;) {
    tensor->scope = 0;
    TAILQ_REMOVE(&lazy->tensors, tensor, link);
    TAILQ_INSERT_HEAD(&lazy->tensors, tensor, link);
    fuseTensorRelease(tensor);
  }
  lazy->scope--;
}

bool checkHandle(const Task *task, const FuseTensor *tensor, bool allowsScalars) {
  const char *problem = !tensor                              ? "a tensor is null"
                        : tensor->lazy != task->lazy         ? "a tensor belongs to another FuseLazy"
                        : !tensor->storage && !allowsScalars ? "a tensor is needed, not a scalar"
                                                             : NULL;
  if (problem) failTask(task, FUSE_ERROR_ARGUMENT, "%s", problem);
  return !problem;
}

static FuseTensor *scalarCreate(FuseLazy *lazy, FuseDType dtype, int64_t bits) {
  FuseTensor *scalar = isReady(lazy) ? handleCreate(&(Task){.lazy = lazy}) : NULL;
  if (!scalar) return NULL;
  scalar->dtype = dtype;
  scalar->bits = bits;
  return scalar;
}

FuseTensor *fuseLazyReal(FuseLazy *lazy, double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return scalarCreate(lazy, FUSE_F64, bits);
}

FuseTensor *fuseLazyInteger(FuseLazy *lazy, int64_t value) { return scalarCreate(lazy, FUSE_I64, value); }

/// Every byte is the value, so the first one is in either byte order.
FuseTensor *fuseLazyBool(FuseLazy *lazy, bool value) {
  return scalarCreate(lazy, FUSE_BOOL, value * INT64_C(0x0101010101010101));
}

FuseTensor *fuseLazyConstant(FuseLazy *lazy, FuseTensor *scalar) {
  Task task = {.lazy = lazy};
  if (!isReady(lazy) || !checkHandle(&task, scalar, true)) return NULL;
  if (scalar->storage) failTask(&task, FUSE_ERROR_ARGUMENT, "%s: only a scalar can be a constant", __func__);
  FuseTensor *constant = scalarCreate(lazy, scalar->dtype, scalar->bits);
  if (constant) constant->isConstant = true;
  return constant;
}
