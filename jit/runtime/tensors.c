// Checks the tensors of a call against the graph's types.
#include "dialect/support/dtypes.h"
#include "jit/runtime/runtime.h"

#include <inttypes.h>
#include <string.h>

static const char *nameOf(DLDataType type) {
  FuseDType dtype;
  return dtypeFromDLPack(type, &dtype) ? fuseDTypeGetName(dtype) : "of an unsupported dtype";
}

int64_t strideAt(const DLTensor *tensor, int dim) {
  if (tensor->strides) return tensor->strides[dim];
  uint64_t stride = 1;
  for (int i = dim + 1; i < tensor->ndim; i++) stride *= (uint64_t)tensor->shape[i];
  return (int64_t)stride;
}

static inline FuseStatus *checkKind(const RunBuffer *buffer, const DLTensor *tensor, const char *role,
                                    int position) {
  if (tensor->device.device_type != kDLCPU)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d is not on the CPU", role, position);
  if (memcmp(&tensor->dtype, &buffer->element, sizeof buffer->element) != 0)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d is %s, but the graph has %s", role, position,
                        nameOf(tensor->dtype), fuseDTypeGetName(buffer->dtype));
  if (tensor->ndim != buffer->rank || (tensor->ndim && !tensor->shape))
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d has rank %d, but the graph has rank %d", role, position,
                        tensor->shape ? tensor->ndim : 0, buffer->rank);
  return NULL;
}

static FuseStatus *mismatch(const RunProgram *program, const int64_t *sizes, RunSize wanted, int64_t given,
                            const char *role, int position, const char *what, int dim) {
  return statusFormat(FUSE_ERROR_ARGUMENT,
                      "%s %d has %s %" PRId64 " in dimension %d, but the graph has %s%s%" PRId64, role,
                      position, what, given, dim, wanted.slot < 0 ? "" : program->sizeNames[wanted.slot],
                      wanted.slot < 0 ? "" : " = ", sizeIn(sizes, wanted));
}

FuseStatus *checkTensor(const RunProgram *program, const int64_t *sizes, const RunBuffer *buffer,
                        const DLTensor *tensor, const char *role, int position) {
  FuseStatus *status = checkKind(buffer, tensor, role, position);
  if (status) return status;
  bool isEmpty = false;
  for (int i = 0; i < buffer->rank; i++) {
    if (tensor->shape[i] != sizeIn(sizes, buffer->sizes[i]))
      return mismatch(program, sizes, buffer->sizes[i], tensor->shape[i], role, position, "size", i);
    isEmpty |= tensor->shape[i] == 0;
  }
  for (int i = 0; !isEmpty && i < buffer->rank; i++)
    if (tensor->shape[i] > 1 && strideAt(tensor, i) != sizeIn(sizes, buffer->strides[i]))
      return mismatch(program, sizes, buffer->strides[i], strideAt(tensor, i), role, position, "stride", i);
  if (!isEmpty && !tensor->data)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d has no data", role, position);
  // Kernels use no instruction that needs alignment, on any target; the runtime itself reads only sizes.
  bool mustAlign = !program->acceptsUnaligned || buffer->kind == BUFFER_SIZE;
  if (!isEmpty && mustAlign && (uintptr_t)dataOf(tensor) & (tensor->dtype.bits / 8U - 1))
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d is not aligned to the size of an element", role,
                        position);
  if (buffer->kind == BUFFER_SIZE && *(const int64_t *)dataOf(tensor) != sizeIn(sizes, buffer->value))
    return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d is %" PRId64 ", but the other inputs make it %" PRId64,
                        role, position, *(const int64_t *)dataOf(tensor), sizeIn(sizes, buffer->value));
  return NULL;
}

/// The first value wins; checkTensor then compares the others with it.
static FuseStatus *bind(const RunProgram *program, int64_t *sizes, RunSize size, int64_t value,
                        int position) {
  if (size.slot < 0 || size.slot >= program->symbolCount || sizes[size.slot] >= 0) return NULL;
  sizes[size.slot] = value;
  return value >= 0 ? NULL
                    : statusFormat(FUSE_ERROR_ARGUMENT, "input %d makes %s negative", position,
                                   program->sizeNames[size.slot]);
}

static FuseStatus *bindSymbols(const RunProgram *program, const DLTensor *inputs, int64_t *sizes) {
  FuseStatus *status = NULL;
  for (int i = 0; i < program->symbolCount; i++) sizes[i] = -1;
  for (int i = 0; !status && i < program->inputCount; i++) {
    const RunBuffer *buffer = &program->buffers[i];
    status = checkKind(buffer, &inputs[i], "input", i);
    if (!status && buffer->kind == BUFFER_SIZE && inputs[i].data)
      status = bind(program, sizes, buffer->value, *(const int64_t *)dataOf(&inputs[i]), i);
    for (int dim = 0; !status && dim < buffer->rank; dim++)
      status = bind(program, sizes, buffer->sizes[dim], inputs[i].shape[dim], i);
  }
  // Strides come second, because that of a dimension of size 1 can be anything.
  for (int i = 0; !status && i < program->inputCount; i++)
    for (int dim = 0; !status && dim < program->buffers[i].rank; dim++)
      status = bind(program, sizes, program->buffers[i].strides[dim], strideAt(&inputs[i], dim), i);
  return status;
}

FuseStatus *bindInputs(const RunProgram *program, const DLTensor *inputs, int64_t *sizes) {
  FuseStatus *status = program->symbolCount ? bindSymbols(program, inputs, sizes) : NULL;
  if (!status && program->sizeCount) program->evaluate(sizes);
  if (!status && program->symbolCount && sizes[0] == INT64_MIN)
    return statusFormat(FUSE_ERROR_ARGUMENT, "with these inputs, a size overflows 64 bits");
  for (int i = 0; !status && i < program->inputCount; i++)
    status = checkTensor(program, sizes, &program->buffers[i], &inputs[i], "input", i);
  for (int i = 0; !status && i < program->requirementCount; i++) {
    const RunRequirement *requirement = &program->requirements[i];
    int64_t value = sizeIn(sizes, requirement->value);
    if (requirement->isEquality ? value != 0 : value < 0)
      status = fuseStatusCreate(requirement->check.code, requirement->check.message);
  }
  return status;
}

Extent byteExtentOf(const RunBuffer *buffer, const int64_t *sizes) {
  int64_t bytes = buffer->element.bits / 8;
  Extent extent = {0, bytes};
  for (int i = 0; i < buffer->rank; i++) {
    int64_t size = sizeIn(sizes, buffer->sizes[i]), reach;
    if (size <= 0) return (Extent){0, 0};
    int64_t *side = sizeIn(sizes, buffer->strides[i]) < 0 ? &extent.low : &extent.high;
    if (__builtin_mul_overflow(size - 1, sizeIn(sizes, buffer->strides[i]), &reach) ||
        __builtin_mul_overflow(reach, bytes, &reach) || __builtin_add_overflow(*side, reach, side))
      return (Extent){0, INT64_MAX};
  }
  return extent;
}

FuseLayout layoutOf(const RunBuffer *buffer, const int64_t *sizes) {
  FuseLayout layout = {
      .dtype = buffer->dtype, .rank = buffer->rank, .bytes = byteExtentOf(buffer, sizes).high};
  for (int i = 0; i < buffer->rank; i++) {
    layout.sizes[i] = sizeIn(sizes, buffer->sizes[i]);
    layout.strides[i] = sizeIn(sizes, buffer->strides[i]);
  }
  return layout;
}
