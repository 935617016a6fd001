// Data into and out of lazy tensors.
#include "capi/lazy/lazy.h"
#include "dialect/support/dtypes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool isRowMajor(const FuseLayout *layout) {
  int64_t stride = 1;
  for (int i = layout->rank - 1; i >= 0 && i < MAX_RANK && layout->bytes; stride *= layout->sizes[i--])
    if (layout->sizes[i] > 1 && layout->strides[i] != stride) return false;
  return true;
}

/// `strides` may be null.
static const LazyType *constantType(const Task *task, FuseDType dtype, FuseInts sizes,
                                    const int64_t *strides) {
  FuseSize items[2][MAX_RANK];
  if (sizes.count < 0 || sizes.count > MAX_RANK || (sizes.count && !sizes.items)) {
    failTask(task, FUSE_ERROR_ARGUMENT, "a tensor needs its sizes, and a rank of at most %d", MAX_RANK);
    return NULL;
  }
  for (int i = 0; i < sizes.count; i++) {
    items[0][i] = FUSE_SIZE(sizes.items[i]);
    items[1][i] = FUSE_SIZE(strides ? strides[i] : 0);
  }
  return tensorType(task, (FuseType){dtype, {items[0], sizes.count}, {items[1], strides ? sizes.count : 0}});
}

/// Takes the buffer's reference.
static FuseTensor *tensorWith(const Task *task, const LazyType *type, Buffer *buffer) {
  FuseTensor *tensor = buffer ? tensorCreate(task, type) : NULL;
  if (tensor) tensor->storage->buffer = buffer;
  else bufferRelease(buffer);
  return tensor;
}

typedef struct {
  FuseDType dtype;
  FuseInts sizes;
  const void *elements;
} Data;

static void copyData(Task *task) {
  const Data *data = task->request;
  const LazyType *type = constantType(task, data->dtype, data->sizes, NULL);
  FuseLayout layout;
  if (!type || !evaluateLayout(task, type, &layout)) return;
  if (layout.bytes && !data->elements) {
    failTask(task, FUSE_ERROR_ARGUMENT, "the elements are null");
    return;
  }
  Buffer *buffer = bufferCreate(task, &layout);
  if (buffer && layout.bytes) memcpy(buffer->data, data->elements, (size_t)layout.bytes);
  *(FuseTensor **)task->result = tensorWith(task, type, buffer);
}

FuseTensor *fuseLazyFromDataAt(const char *file, int line, FuseLazy *lazy, FuseDType dtype, FuseInts sizes,
                               const void *elements) {
  FuseTensor *tensor = NULL;
  performWithRoom((Task){lazy, {file, line}, &(Data){dtype, sizes, elements}, (void *)&tensor}, copyData);
  return tensor;
}

static const LazyType *readSharedType(const Task *task, const DLTensor *given, FuseLayout *layout) {
  FuseDType dtype;
  FuseInts sizes = {given->shape, given->ndim};
  const char *problem = given->device.device_type != kDLCPU      ? "is not on the CPU"
                        : !dtypeFromDLPack(given->dtype, &dtype) ? "has an unsupported dtype"
                                                                 : NULL;
  const LazyType *type = problem ? NULL : constantType(task, dtype, sizes, NULL);
  if (type && !evaluateLayout(task, type, layout)) return NULL;
  if (type && layout->bytes && (!given->data || (uintptr_t)dataOf(given) % (unsigned)dtypeBytes(dtype)))
    problem = "has no data, or is not aligned to the size of an element";
  if (problem) failTask(task, FUSE_ERROR_ARGUMENT, "the DLPack tensor %s", problem);
  if (problem || !type) return NULL;
  for (int i = 0; given->strides && i < layout->rank; i++) layout->strides[i] = given->strides[i];
  return isRowMajor(layout) ? type : constantType(task, dtype, sizes, given->strides);
}

static void shareData(Task *task) {
  DLManagedTensor *shared = (DLManagedTensor *)task->request;
  FuseLayout layout;
  if (!shared) failTask(task, FUSE_ERROR_ARGUMENT, "the DLPack tensor is null");
  const LazyType *type = shared ? readSharedType(task, &shared->dl_tensor, &layout) : NULL;
  FuseTensor *tensor = type ? tensorWith(task, type, bufferCreate(task, &(FuseLayout){0})) : NULL;
  if (!tensor) return;
  *tensor->storage->buffer = (Buffer){1, 0, shared, layout, dataOf(&shared->dl_tensor), false};
  *(FuseTensor **)task->result = tensor;
}

FuseTensor *fuseLazyFromDLPackAt(const char *file, int line, FuseLazy *lazy, DLManagedTensor *shared) {
  FuseTensor *tensor = NULL;
  performWithRoom((Task){lazy, {file, line}, shared, (void *)&tensor}, shareData);
  if (!tensor && shared && shared->deleter) shared->deleter(shared);
  if (!tensor || !markAliases(lazy, tensor->storage->buffer) || syncTrace(lazy)) return tensor;
  fuseTensorRelease(tensor);
  return NULL;
}

static void deleteExport(DLManagedTensor *shared) {
  Buffer *buffer = shared->manager_ctx;
  buffer->exports--;
  bufferRelease(buffer);
  free(shared);
}

DLManagedTensor *exportBuffer(Buffer *buffer) {
  DLManagedTensor *shared = malloc(sizeof *shared);
  if (!shared) return NULL;
  *shared = (DLManagedTensor){bufferTensor(buffer), buffer, deleteExport};
  buffer->references++;
  buffer->exports++;
  return shared;
}

static void copyTensor(Task *task) { *(FuseTensor **)task->result = recordCopy(task, task->request); }

/// Syncs, and gives a reference to a buffer that has the tensor's elements and no others.
static Buffer *computeBuffer(FuseLazy *lazy, FuseTensor *tensor, bool allowsStrides) {
  Task task = {.lazy = lazy, .request = tensor};
  if (!isReady(lazy) || !checkHandle(&task, tensor, true)) return NULL;
  FuseTensor *computed = NULL;
  task.result = (void *)&computed;
  if (!tensor->storage || tensor->view || (tensor->storage->type->value.hasStrides && !allowsStrides))
    performWithRoom(task, copyTensor);
  else computed = fuseTensorRetain(tensor);
  Buffer *buffer = computed && syncTrace(lazy) ? computed->storage->buffer : NULL;
  if (buffer) buffer->references++;
  else failTask(&task, FUSE_ERROR_ARGUMENT, LOST_VALUE);
  fuseTensorRelease(computed);
  return buffer;
}

FuseStatus *fuseLazyRead(FuseLazy *lazy, FuseTensor *tensor, void *elements, size_t bytes) {
  if (bytes && !elements) return nullArgument(__func__);
  Buffer *buffer = computeBuffer(lazy, tensor, false);
  if (!buffer) return fuseLazyTakeError(lazy);
  int64_t size = buffer->layout.bytes;
  if (bytes && bytes == (size_t)size) memmove(elements, buffer->data, bytes);
  bufferRelease(buffer);
  return bytes == (size_t)size
             ? NULL
             : statusFormat(FUSE_ERROR_ARGUMENT, "the tensor has %" PRId64 " bytes, not %zu", size, bytes);
}

FuseStatus *fuseLazyToDLPack(FuseLazy *lazy, FuseTensor *tensor, DLManagedTensor **shared) {
  if (!shared) return nullArgument(__func__);
  Buffer *buffer = computeBuffer(lazy, tensor, true);
  *shared = buffer ? exportBuffer(buffer) : NULL;
  if (!buffer) return fuseLazyTakeError(lazy);
  bufferRelease(buffer);
  return *shared ? NULL : statusOutOfMemory();
}
