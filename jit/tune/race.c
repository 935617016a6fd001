// Trials take turns, and each time counts as a ratio to that of the first trial in the same round. Each heat
// drops the slower ones. The last has fresh times, since the least of many noisy ones is too low.
#include "jit/tune/race.h"

#include <math.h>
#include <stdlib.h>

/// A sample is long enough that reading the clock and waking threads do not show.
static const double SAMPLE_SECONDS = 4e-4;
/// A smaller gain may be chance, or be lost in the program.
static const double LEAST_GAIN = 1.03;
enum { MOST_ROUNDS = 15 };

static const struct {
  int rounds, survivors;
  double slowest; ///< The greatest ratio that survives.
} HEATS[] = {{1, INT32_MAX, 1.3}, {3, 5, 1.01}, {7, 1, 0.985}, {MOST_ROUNDS, 1, 1 / LEAST_GAIN}};

typedef struct {
  const Trial *trial;
  double ratios[MOST_ROUNDS], ratio;
} Runner;

static int leastFirst(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static int quickestFirst(const void *a, const void *b) {
  return leastFirst(&((const Runner *)a)->ratio, &((const Runner *)b)->ratio);
}

/// A short kernel first gets its code and its data back into the caches.
static double sample(Bench *bench, const Trial *trial, int runs) {
  if (runs > 1) timeTrial(bench, trial, 1);
  double seconds = timeTrial(bench, trial, runs);
  return seconds > 0 ? seconds : INFINITY;
}

Race race(Bench *bench, Trials trials, int64_t deadline) {
  const Trial *first = trials.items;
  int count = trials.count - 1, runs = (int)ceil(SAMPLE_SECONDS / fmax(sample(bench, first, 2), 1e-7));
  Runner *runners = NEW(bench->pool->arena, Runner, trials.count);
  for (int i = 0; i < count; i++) runners[i].trial = &trials.items[i + 1];
  for (int heat = 0; heat < LENGTH(HEATS) && count && runs; heat++) {
    int rounds = HEATS[heat].rounds;
    for (int round = 0; round < rounds; round++) {
      double own = 0;
      for (int i = 0; i < count; i++) {
        if (nanosecondsNow() > deadline) return (Race){0};
        if (i % 4 == 0) own = sample(bench, first, runs);
        runners[i].ratios[round] = sample(bench, runners[i].trial, runs) / fmin(own, 1e9);
      }
    }
    for (int i = 0; i < count; i++) {
      qsort(runners[i].ratios, (size_t)rounds, sizeof(double), leastFirst);
      runners[i].ratio = runners[i].ratios[rounds / 2];
    }
    qsort(runners, (size_t)count, sizeof *runners, quickestFirst);
    if (count > HEATS[heat].survivors) count = HEATS[heat].survivors;
    while (count && runners[count - 1].ratio > HEATS[heat].slowest) count--;
  }
  return count && runs ? (Race){runners[0].trial, 1 / runners[0].ratio} : (Race){first, 1};
}
