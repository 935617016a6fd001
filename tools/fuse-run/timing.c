#include "timing.h"

#include "fail.h"
#include "statistics.h"

#include <stdio.h>
#include <time.h>

enum { MIN_SAMPLES = 3, MAX_SAMPLES = 101 };

/// Long enough that reading the clock does not show.
static const double SAMPLE_SECONDS = 0.002;
/// Slow programs get fewer samples.
static const double TOTAL_SECONDS = 1;

double secondsNow(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double timeRuns(const Program *program, int runs) {
  double start = secondsNow();
  for (int i = 0; i < runs; i++) runProgram(program);
  return secondsNow() - start;
}

static double medianSeconds(const Program *program) {
  runProgram(program); // The first run starts threads and touches pages.
  int runs = 1, count = 0;
  while (timeRuns(program, runs) < SAMPLE_SECONDS) runs *= 2;
  double samples[MAX_SAMPLES], end = secondsNow() + TOTAL_SECONDS;
  while (count < MIN_SAMPLES || (count < MAX_SAMPLES && secondsNow() < end))
    samples[count++] = timeRuns(program, runs) / runs;
  return median(samples, count);
}

void printTimes(const Program programs[MODE_COUNT], const bool isTimed[MODE_COUNT]) {
  const Program *first = NULL;
  double firstSeconds = 0;
  for (const Program *program = programs; program < programs + MODE_COUNT; program++) {
    if (!isTimed[program - programs]) continue;
    double seconds = medianSeconds(program);
    int kernels = fuseExecutableGetStepCount(program->executable);
    bool isShort = seconds < 1e-3;
    printf("%-9s %8.2f %s a run, %d kernel%s, %s in %.0f ms", modeName(program->mode),
           seconds * (isShort ? 1e6 : 1e3), isShort ? "us" : "ms", kernels, plural(kernels),
           fuseExecutableIsFromCache(program->executable) ? "loaded from the cache" : "compiled",
           program->compileSeconds * 1e3);
    if (first) {
      printf(", %.2f times as long as %s", seconds / firstSeconds, modeName(first->mode));
    } else {
      first = program;
      firstSeconds = seconds;
    }
    putchar('\n');
  }
}
