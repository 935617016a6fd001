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

/// Such as `input 2 ('mask') has no data`.
__attribute__((format(printf, 4, 5))) static FuseStatus *
tensorError(const RunBuffer *buffer, const char *role, int position, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  FuseStatus *cause = statusFormatList(FUSE_ERROR_ARGUMENT, format, arguments);
  va_end(arguments);
  const char *problem = fuseStatusGetMessage(cause);
  FuseStatus *status = buffer->name ? statusFormat(FUSE_ERROR_ARGUMENT, "%s %d ('%s') %s", role, position,
                                                   buffer->name, problem)
                                    : statusFormat(FUSE_ERROR_ARGUMENT, "%s %d %s", role, position, problem);
  fuseStatusDestroy(cause);
  return status;
}

static inline FuseStatus *checkKind(const RunBuffer *buffer, const DLTensor *tensor, const char *role,
                                    int position) {
  if (tensor->device.device_type != kDLCPU) return tensorError(buffer, role, position, "is not on the CPU");
  if (memcmp(&tensor->dtype, &buffer->element, sizeof buffer->element) != 0)
    return tensorError(buffer, role, position, "is %s, but the graph has %s", nameOf(tensor->dtype),
                       fuseDTypeGetName(buffer->dtype));
  if (tensor->ndim != buffer->rank || (tensor->ndim && !tensor->shape))
    return tensorError(buffer, role, position, "has rank %d, but the graph has rank %d",
                       tensor->shape ? tensor->ndim : 0, buffer->rank);
  return NULL;
}

/// One tensor of a call, and what it is checked against.
typedef struct {
  const RunProgram *program;
  const int64_t *sizes;
  const RunBuffer *buffer;
  const DLTensor *tensor;
  const char *role;
  int position;
} Check;

static FuseStatus *mismatch(const Check *c, RunSize wanted, int64_t given, const char *what, int dim) {
  return tensorError(c->buffer, c->role, c->position,
                     "has %s %" PRId64 " in dimension %d, but the graph has %s%s%" PRId64, what, given, dim,
                     wanted.slot < 0 ? "" : c->program->sizeNames[wanted.slot], wanted.slot < 0 ? "" : " = ",
                     sizeIn(c->sizes, wanted));
}

static inline FuseStatus *checkPlacement(const Check *c, bool willBeCopied) {
  const RunBuffer *buffer = c->buffer;
  const DLTensor *tensor = c->tensor;
  if (!tensor->data) return tensorError(buffer, c->role, c->position, "has no data");
  if (willBeCopied && buffer->kind != BUFFER_SIZE && hasDistinctElements(buffer, c->sizes)) return NULL;
  for (int i = 0; i < buffer->rank; i++)
    if (tensor->shape[i] > 1 && strideAt(tensor, i) != sizeIn(c->sizes, buffer->strides[i]))
      return mismatch(c, buffer->strides[i], strideAt(tensor, i), "stride", i);
  // Kernels use no instruction that needs alignment, on any target; the runtime itself reads only sizes.
  bool mustAlign = !c->program->acceptsUnaligned || buffer->kind == BUFFER_SIZE;
  if (mustAlign && (uintptr_t)dataOf(tensor) & (tensor->dtype.bits / 8U - 1))
    return tensorError(buffer, c->role, c->position, "is not aligned to the size of an element");
  if (buffer->kind == BUFFER_SIZE && *(const int64_t *)dataOf(tensor) != sizeIn(c->sizes, buffer->value))
    return tensorError(buffer, c->role, c->position, "is %" PRId64 ", but the other inputs make it %" PRId64,
                       *(const int64_t *)dataOf(tensor), sizeIn(c->sizes, buffer->value));
  return NULL;
}

static inline FuseStatus *check(const Check *c, bool willBeCopied) {
  FuseStatus *status = checkKind(c->buffer, c->tensor, c->role, c->position);
  if (status) return status;
  bool isEmpty = false;
  for (int i = 0; i < c->buffer->rank; i++) {
    if (c->tensor->shape[i] != sizeIn(c->sizes, c->buffer->sizes[i]))
      return mismatch(c, c->buffer->sizes[i], c->tensor->shape[i], "size", i);
    isEmpty |= c->tensor->shape[i] == 0;
  }
  return isEmpty ? NULL : checkPlacement(c, willBeCopied);
}

FuseStatus *checkTensor(const RunProgram *program, const int64_t *sizes, const RunBuffer *buffer,
                        const DLTensor *tensor, const char *role, int position) {
  return check(&(Check){program, sizes, buffer, tensor, role, position}, false);
}

/// The first value wins; checkTensor then compares the others with it.
static FuseStatus *bind(const RunProgram *program, int64_t *sizes, RunSize size, int64_t value,
                        int position) {
  if (size.slot < 0 || size.slot >= program->symbolCount || sizes[size.slot] >= 0) return NULL;
  sizes[size.slot] = value;
  return value >= 0 ? NULL
                    : tensorError(&program->buffers[position], "input", position, "makes %s negative",
                                  program->sizeNames[size.slot]);
}

static FuseStatus *bindSymbols(const RunProgram *program, const DLTensor *inputs, int64_t *sizes,
                               bool willBeCopied) {
  FuseStatus *status = NULL;
  for (int i = 0; i < program->symbolCount; i++) sizes[i] = -1;
  for (int i = 0; !status && i < program->inputCount; i++) {
    const RunBuffer *buffer = &program->buffers[i];
    if (!isPassed(buffer)) continue;
    status = checkKind(buffer, &inputs[i], "input", i);
    if (!status && buffer->kind == BUFFER_SIZE && inputs[i].data)
      status = bind(program, sizes, buffer->value, *(const int64_t *)dataOf(&inputs[i]), i);
    for (int dim = 0; !status && dim < buffer->rank; dim++)
      status = bind(program, sizes, buffer->sizes[dim], inputs[i].shape[dim], i);
  }
  // Strides come second, because that of a dimension of size 1 can be anything.
  for (int i = 0; !status && i < program->inputCount; i++) {
    for (int dim = 0; !status && isPassed(&program->buffers[i]) && dim < program->buffers[i].rank; dim++) {
      int64_t stride = strideAt(&inputs[i], dim);
      if (willBeCopied && stride < 0 && stride > INT64_MIN) stride = -stride;
      status = bind(program, sizes, program->buffers[i].strides[dim], stride, i);
    }
  }
  return status;
}

static inline FuseStatus *bindAll(const RunProgram *program, const DLTensor *inputs, int64_t *sizes,
                                  bool willBeCopied) {
  FuseStatus *status = program->symbolCount ? bindSymbols(program, inputs, sizes, willBeCopied) : NULL;
  if (!status && program->sizeCount) program->evaluate(sizes);
  if (!status && program->symbolCount && sizes[0] == INT64_MIN)
    return statusFormat(FUSE_ERROR_ARGUMENT, "with these inputs, a size overflows 64 bits");
  for (int i = 0; !status && i < program->inputCount; i++)
    if (isPassed(&program->buffers[i]))
      status = check(&(Check){program, sizes, &program->buffers[i], &inputs[i], "input", i}, willBeCopied);
  for (int i = 0; !status && i < program->requirementCount; i++) {
    const RunRequirement *requirement = &program->requirements[i];
    int64_t value = sizeIn(sizes, requirement->value);
    if (requirement->isEquality ? value != 0 : value < 0)
      status = fuseStatusCreate(requirement->check.code, requirement->check.message);
  }
  return status;
}

FuseStatus *bindInputs(const RunProgram *program, const DLTensor *inputs, int64_t *sizes) {
  return bindAll(program, inputs, sizes, false);
}

FuseStatus *bindCopiedInputs(const RunProgram *program, const DLTensor *inputs, int64_t *sizes) {
  return bindAll(program, inputs, sizes, true);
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
