#include "tensor.h"

#include "fail.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/// As PyTorch aligns tensors, so that times are comparable.
enum { CACHE_LINE = 64 };

size_t elementBytes(FuseDType dtype) { return fuseDTypeToDLPack(dtype).bits / 8; }

static bool startsWith(const char *text, const char *start) {
  return text && strncmp(text, start, strlen(start)) == 0;
}

Meaning meaningOf(const char *element) {
  if (startsWith(element, "ui") && strcmp(element, "ui8") != 0) return MEANING_UNSIGNED;
  return startsWith(element, "complex") ? MEANING_COMPLEX
         : startsWith(element, "f8")    ? MEANING_FLOAT8
                                        : MEANING_PLAIN;
}

const char *dtypeText(const Tensor *tensor) {
  FuseDType dtype = tensor->layout.dtype;
  if (tensor->meaning == MEANING_UNSIGNED && dtype >= FUSE_I16)
    return dtype == FUSE_I16 ? "u16" : dtype == FUSE_I32 ? "u32" : "u64";
  if (tensor->meaning == MEANING_COMPLEX && dtype >= FUSE_F32)
    return dtype == FUSE_F32 ? "complex f32" : "complex f64";
  return tensor->meaning == MEANING_FLOAT8 ? "bits of f8" : fuseDTypeGetName(dtype);
}

bool makeDense(FuseLayout *layout, bool isColumnMajor) {
  int64_t stride = 1;
  bool isEmpty = false;
  for (int i = 0; i < layout->rank; i++) {
    int dim = isColumnMajor ? i : layout->rank - 1 - i;
    layout->strides[dim] = stride;
    isEmpty |= layout->sizes[dim] == 0;
    if (layout->sizes[dim] && __builtin_mul_overflow(stride, layout->sizes[dim], &stride)) return false;
  }
  return !__builtin_mul_overflow(isEmpty ? 0 : stride, elementBytes(layout->dtype), &layout->bytes);
}

/// Finds the count, the bytes that the elements span, and how many of them come before the first element.
static bool measure(Tensor *tensor, int64_t *before) {
  FuseLayout *layout = &tensor->layout, dense = *layout;
  int64_t width = (int64_t)elementBytes(layout->dtype);
  if (!makeDense(&dense, false)) return false;
  tensor->count = dense.bytes / width;
  layout->bytes = tensor->count ? width : 0;
  for (int dim = 0; tensor->count && dim < layout->rank; dim++) {
    int64_t reach, direction = layout->strides[dim] < 0 ? -width : width;
    if (__builtin_mul_overflow(layout->sizes[dim] - 1, layout->strides[dim], &reach) ||
        __builtin_mul_overflow(reach, direction, &reach) ||
        __builtin_add_overflow(layout->bytes, reach, &layout->bytes))
      return false;
    if (direction < 0) *before += reach;
  }
  return true;
}

Tensor createTensor(FuseLayout layout, const char *name) {
  Tensor tensor = {.layout = layout};
  int64_t before = 0;
  if (!measure(&tensor, &before)) fail("%s: the size of a tensor overflows 64 bits", name);
  void *memory;
  if (posix_memalign(&memory, CACHE_LINE, tensor.layout.bytes ? (size_t)tensor.layout.bytes : 1))
    fail("%s: cannot allocate %" PRId64 " bytes for a tensor", name, tensor.layout.bytes);
  tensor.memory = memory;
  tensor.data = tensor.memory + before;
  return tensor;
}

void freeTensors(Tensor *tensors, int count) {
  for (int i = 0; i < count; i++) free(tensors[i].memory);
  free(tensors);
}

DLTensor *viewTensors(Tensor *tensors, int count) {
  DLTensor *views = allocate((size_t)count, sizeof *views);
  for (int i = 0; i < count; i++) {
    FuseLayout *layout = &tensors[i].layout;
    views[i] = (DLTensor){.data = tensors[i].data,
                          .device = {kDLCPU, 0},
                          .ndim = layout->rank,
                          .dtype = fuseDTypeToDLPack(layout->dtype),
                          .shape = layout->sizes,
                          .strides = layout->strides};
  }
  return views;
}

char *elementAt(const Tensor *tensor, int64_t position) {
  const FuseLayout *layout = &tensor->layout;
  int64_t offset = 0;
  for (int dim = layout->rank - 1; dim > 0; dim--) {
    offset += position % layout->sizes[dim] * layout->strides[dim];
    position /= layout->sizes[dim];
  }
  if (layout->rank) offset += position * layout->strides[0];
  return tensor->data + offset * (int64_t)elementBytes(layout->dtype);
}

int64_t loadInteger(const Tensor *tensor, int64_t position) {
  const void *element = elementAt(tensor, position);
  bool isUnsigned = tensor->meaning == MEANING_UNSIGNED;
  switch (tensor->layout.dtype) {
  case FUSE_BOOL:
  case FUSE_U8: return *(const uint8_t *)element;
  case FUSE_I8: return *(const int8_t *)element;
  case FUSE_I16: return isUnsigned ? (int64_t)*(const uint16_t *)element : *(const int16_t *)element;
  case FUSE_I32: return isUnsigned ? (int64_t)*(const uint32_t *)element : *(const int32_t *)element;
  default: return *(const int64_t *)element;
  }
}

typedef union {
  float value;
  uint32_t bits;
} FloatBits;

/// To the nearest, and to the even one in a tie.
static uint16_t roundToBF16(float value) {
  uint32_t bits = (FloatBits){.value = value}.bits;
  return isnan(value) ? 0x7FC0 : (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

double loadReal(const Tensor *tensor, int64_t position) {
  const void *element = elementAt(tensor, position);
  switch (tensor->layout.dtype) {
  case FUSE_F16: return *(const _Float16 *)element;
  case FUSE_BF16: return (FloatBits){.bits = (uint32_t)*(const uint16_t *)element << 16}.value;
  case FUSE_F32: return *(const float *)element;
  case FUSE_F64: return *(const double *)element;
  default: break;
  }
  int64_t value = loadInteger(tensor, position);
  return tensor->meaning == MEANING_UNSIGNED ? (double)(uint64_t)value : (double)value;
}

void storeReal(const Tensor *tensor, int64_t position, double value) {
  void *element = elementAt(tensor, position);
  switch (tensor->layout.dtype) {
  case FUSE_BOOL:
  case FUSE_U8: *(uint8_t *)element = (uint8_t)value; break;
  case FUSE_I8: *(int8_t *)element = (int8_t)value; break;
  case FUSE_I16: *(int16_t *)element = (int16_t)value; break;
  case FUSE_I32: *(int32_t *)element = (int32_t)value; break;
  case FUSE_I64:
  case FUSE_HANDLE: *(int64_t *)element = (int64_t)value; break;
  case FUSE_F16: *(_Float16 *)element = (_Float16)value; break;
  case FUSE_BF16: *(uint16_t *)element = roundToBF16((float)value); break;
  case FUSE_F32: *(float *)element = (float)value; break;
  case FUSE_F64: *(double *)element = value; break;
  }
}

void copyElements(const Tensor *target, const Tensor *source) {
  size_t width = elementBytes(source->layout.dtype);
  for (int64_t i = 0; i < source->count; i++) {
    if (elementBytes(target->layout.dtype) == width)
      memcpy(elementAt(target, i), elementAt(source, i), width);
    else storeReal(target, i, loadReal(source, i));
  }
}
