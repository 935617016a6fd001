#pragma once

#include <stdlib.h>

static inline int compareReals(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

/// Sorts `values`, of which there is at least one.
static inline double median(double *values, int count) {
  qsort(values, (size_t)count, sizeof *values, compareReals);
  return values[count / 2];
}
