// Writing outputs so that no file is ever partly written.
#pragma once

#include "options.h"
#include "tensor.h"

/// Writes each tensor to a temporary file, and gives the files their names once all are complete.
void writeOutputs(Paths paths, const Tensor *tensors);
