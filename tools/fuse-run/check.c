// An element's error is its distance from the reference, over the reference's magnitude plus the typical
// magnitude in that output. Sums that cancel are thus judged by the size of their neighbours.
#include "check.h"

#include "report.h"
#include "statistics.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/// Room for reordered sums and, in 16 bits, for the roundings that fusion leaves out. Integers must be equal.
static const double TOLERANCES[FUSE_HANDLE + 1] = {
    [FUSE_F16] = 4e-3, [FUSE_BF16] = 3e-2, [FUSE_F32] = 1e-4, [FUSE_F64] = 1e-11};

enum { MAGNITUDE_SAMPLES = 1001 };

/// A median, since masks put huge values among ordinary ones.
static double typicalMagnitude(const Tensor *tensor) {
  double samples[MAGNITUDE_SAMPLES];
  int count = 0;
  for (int64_t i = 0; i < tensor->count; i += tensor->count / MAGNITUDE_SAMPLES + 1) {
    double value = loadReal(tensor, i);
    if (isfinite(value) && value != 0) samples[count++] = fabs(value);
  }
  return count ? median(samples, count) : 1;
}

static double errorAt(const Tensor *actual, const Tensor *expected, int64_t position, double magnitude) {
  if (!isFloat(actual->layout.dtype))
    return loadInteger(actual, position) == loadInteger(expected, position) ? 0 : INFINITY;
  double value = loadReal(actual, position), wanted = loadReal(expected, position);
  if (value == wanted || (isnan(value) && isnan(wanted))) return 0;
  return isfinite(value) && isfinite(wanted) ? fabs(value - wanted) / (fabs(wanted) + magnitude) : INFINITY;
}

static void printIndex(const FuseLayout *layout, int64_t position) {
  FuseLayout dense = *layout;
  makeDense(&dense, false);
  putchar('[');
  for (int dim = 0; dim < dense.rank; dim++)
    printf("%s%" PRId64, dim ? ", " : "", position / dense.strides[dim] % dense.sizes[dim]);
  putchar(']');
}

static bool checkOutput(const char *name, const Tensor *actual, const Tensor *expected, double tolerance) {
  double magnitude = typicalMagnitude(expected), largest = 0;
  int64_t worst = 0, mismatches = 0;
  for (int64_t i = 0; i < actual->count; i++) {
    double error = errorAt(actual, expected, i, magnitude);
    mismatches += error > tolerance;
    if (error <= largest) continue;
    largest = error;
    worst = i;
  }
  printf("%s %s the reference: largest error %.2g, tolerance %g\n", name,
         mismatches ? "differs from" : "agrees with", largest, tolerance);
  if (!mismatches) return true;
  printf("  %" PRId64 " of %" PRId64 " elements differ; the worst, at ", mismatches, actual->count);
  printIndex(&actual->layout, worst);
  printf(", is ");
  printElement(actual, worst, ALL_DIGITS);
  printf(" and should be ");
  printElement(expected, worst, ALL_DIGITS);
  putchar('\n');
  return false;
}

bool checkOutputs(const Program *program, const Program *reference) {
  bool agrees = true;
  for (int i = 0; i < program->resultCount; i++) {
    FuseDType dtype = program->results[i].layout.dtype;
    double chosen = program->options->tolerance;
    double tolerance = chosen >= 0 && isFloat(dtype) ? chosen : TOLERANCES[dtype];
    agrees &= checkOutput(resultName(program, i), &program->results[i], &reference->results[i], tolerance);
  }
  return agrees;
}
