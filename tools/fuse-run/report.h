// Describing kernels and outputs on the standard output.
#pragma once

#include "tensor.h"

/// Significant digits: for a glance, and to tell any two values apart.
enum { FEW_DIGITS = 6, ALL_DIGITS = 17 };

void printKernels(const FuseExecutable *executable);
void warnOfScalarKernels(const FuseExecutable *executable);
void printSummary(const char *name, const Tensor *output);
void printElement(const Tensor *tensor, int64_t position, int digits);
