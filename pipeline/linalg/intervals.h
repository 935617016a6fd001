// The values that a whole number can take.
#pragma once

#include "pipeline/linalg/analysis.h"

/// Of an integer that is read as signed, so that true is -1; or of a float that is always whole. Any other
/// float has infinite bounds.
typedef struct {
  double low, high;
} Interval;

Interval intervalOfType(MlirType type);
/// Of an integer dtype of 16 bits or fewer, signed or not.
Interval intervalOfDType(DType dtype);
Interval intervalOfConstant(MlirAttribute constant);
/// Of the result of an op of arith. `from` is the type of its first operand.
Interval applyInterval(const char *name, int predicate, MlirType from, MlirType to, const Interval *operands);

static inline bool isWithinInterval(Interval x, Interval outer) {
  return x.low >= outer.low && x.high <= outer.high;
}
/// Whether the values differ by less than 2^bits, and are not far from 0.
static inline bool spansBits(Interval x, int bits) {
  return isWithinInterval(x, (Interval){INT16_MIN, UINT16_MAX}) && x.high - x.low < (double)(1 << bits);
}

/// Of a scalar, in any iteration. It looks through the pointwise ops that give its tensors. `known` keeps the
/// answers.
Interval intervalOf(Analysis *a, Table *known, MlirValue value);
