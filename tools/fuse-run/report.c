#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/// A small output is shown whole, and a large one by its start and its statistics.
enum { SMALL_COUNT = 32, SHOWN_COUNT = 6 };

static void printOrigin(const FuseOrigin *origin) {
  putchar(' ');
  if (origin->frameCount) printf(" %s:%d", origin->frames[0].file, origin->frames[0].line);
  if (*origin->name) printf(" %s", origin->name);
  if (*origin->target) printf(" (%s)", origin->target);
  if (*origin->module) printf(" in %s", origin->module);
  putchar('\n');
}

void printKernels(const FuseExecutable *executable) {
  for (int i = 0; i < fuseExecutableGetStepCount(executable); i++) {
    const FuseStep *step = fuseExecutableGetStep(executable, i);
    printf("%s %d: %s", step->kind == FUSE_STEP_CALL_OUT ? "call-out" : "kernel", i, step->name);
    if (step->kind == FUSE_STEP_REFERENCE_KERNEL) printf(" (scalar loops: %s)", step->reason);
    putchar('\n');
    for (int origin = 0; origin < step->originCount; origin++) printOrigin(&step->origins[origin]);
  }
}

void warnOfScalarKernels(const FuseExecutable *executable) {
  for (int i = 0; i < fuseExecutableGetStepCount(executable); i++) {
    const FuseStep *step = fuseExecutableGetStep(executable, i);
    if (step->kind != FUSE_STEP_REFERENCE_KERNEL) continue;
    const FuseFrame *frame = step->originCount && step->origins->frameCount ? step->origins->frames : NULL;
    fprintf(stderr, "fuse-run: ");
    if (frame) fprintf(stderr, "%s:%d: ", frame->file, frame->line);
    fprintf(stderr, "warning: kernel %d runs as scalar loops, which is slow: %s\n", i, step->reason);
  }
}

void printElement(const Tensor *tensor, int64_t position, int digits) {
  double value = loadReal(tensor, position);
  if (tensor->meaning == MEANING_UNSIGNED) printf("%" PRIu64, (uint64_t)loadInteger(tensor, position));
  else if (!isFloat(tensor->layout.dtype)) printf("%" PRId64, loadInteger(tensor, position));
  else if (isnan(value)) printf("nan"); // Its sign means nothing, and depends on the CPU.
  else printf("%.*g", digits, value);
}

static void printStatistics(const Tensor *tensor) {
  double least = INFINITY, greatest = -INFINITY, sum = 0;
  int64_t numbers = 0;
  for (int64_t i = 0; i < tensor->count; i++) {
    double value = loadReal(tensor, i);
    if (isnan(value)) continue;
    least = fmin(least, value);
    greatest = fmax(greatest, value);
    sum += value;
    numbers++;
  }
  if (numbers) printf(", min %g, max %g, mean %g", least, greatest, sum / (double)numbers);
  if (numbers < tensor->count) printf(", %" PRId64 " NaN", tensor->count - numbers);
}

void printSummary(const char *name, const Tensor *output) {
  printf("%s: %s[", name, dtypeText(output));
  for (int dim = 0; dim < output->layout.rank; dim++)
    printf("%s%" PRId64, dim ? ", " : "", output->layout.sizes[dim]);
  printf("] = [");
  bool isSmall = output->count <= SMALL_COUNT;
  for (int64_t i = 0; i < (isSmall ? output->count : SHOWN_COUNT); i++) {
    if (i) printf(", ");
    printElement(output, i, FEW_DIGITS);
  }
  printf("%s]", isSmall ? "" : ", ...");
  if (!isSmall) printStatistics(output);
  putchar('\n');
}
