// NumPy's `.npy` files. NumPy has no bf16: it is read from `V2`, as ml_dtypes saves it, and written as f32.
#pragma once

#include "tensor.h"

#include <stdio.h>

/// Reads versions 1 to 3, in either order of dimensions and of bytes. Errors name `path`.
Tensor readNpy(FILE *file, const char *path);

/// Writes version 1, in row-major order. The caller checks the stream for errors.
void writeNpy(FILE *file, const Tensor *tensor);
