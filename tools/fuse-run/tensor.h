// Tensors that own their memory, and access to their elements.
#pragma once

#include <fuse-mlir/executable.h>

/// What the elements of a dtype stand for. Linalg has more types than a run can pass.
typedef enum {
  MEANING_PLAIN,
  MEANING_UNSIGNED,
  MEANING_COMPLEX, ///< The last dimension has the two parts.
  MEANING_FLOAT8,
} Meaning;

/// For a name from fuseGraphGetInputElement, or null.
Meaning meaningOf(const char *element);

typedef struct {
  FuseLayout layout;
  Meaning meaning;
  int64_t count; ///< Of elements.
  char *memory;
  char *data; ///< Where the first element is; strides may be negative.
} Tensor;

/// Such as `f32`, `u16` or `complex f32`.
const char *dtypeText(const Tensor *tensor);

size_t elementBytes(FuseDType dtype);
static inline bool isFloat(FuseDType dtype) { return dtype >= FUSE_F16 && dtype <= FUSE_F64; }

/// Sets row-major or column-major strides, and `bytes`. False if they overflow.
bool makeDense(FuseLayout *layout, bool isColumnMajor);

/// The elements are not initialized. `name` is for the message if the tensor is too large.
Tensor createTensor(FuseLayout layout, const char *name);
/// Frees the array too.
void freeTensors(Tensor *tensors, int count);

/// Views, which the caller frees.
DLTensor *viewTensors(Tensor *tensors, int count);

/// `position` counts in row-major order, whatever the strides are.
char *elementAt(const Tensor *tensor, int64_t position);

int64_t loadInteger(const Tensor *tensor, int64_t position);
/// Of any dtype.
double loadReal(const Tensor *tensor, int64_t position);
/// Converts to the tensor's dtype, whose range must hold `value` if it is an integer type.
void storeReal(const Tensor *tensor, int64_t position, double value);

/// The sizes must be equal. Floats of different widths are converted.
void copyElements(const Tensor *target, const Tensor *source);
