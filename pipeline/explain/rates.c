// How near each kernel comes to the machine's limits, and which kernels matter most.
#include "pipeline/explain/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/// A ranking has at most so many lines, and a report with few steps has none.
enum { MOST_RANKED = 10, FEW_STEPS = 2 };
static const double LEAST_RANKED_SHARE = 0.005;

double stepFlops(const ReportStep *step) {
  double flops = 0;
  EACH(product, step->products) flops += exprEstimate(product->count);
  return flops;
}

static double runsInCall(const Report *report, const ReportStep *step) {
  return report->calls ? (double)step->runs / (double)report->calls : !step->runsOnce;
}

double reportBytes(const Report *report) {
  double bytes = 0;
  EACH(step, report->steps) bytes += stepBytes(*step) * runsInCall(report, *step);
  return bytes;
}

/// For the largest measured size that is no more than `bytes`.
static double bandwidthFor(const Limits *limits, double bytes) {
  int size = 0;
  while (size + 1 < MEASURED_SIZES && limits->bytesPerSecond[size + 1] > 0 &&
         ldexp(LEAST_MEASURED_BYTES, 2 * (size + 1)) <= bytes)
    size++;
  return limits->bytesPerSecond[size];
}

/// What it reads that this call has not written.
static double outsideBytes(const ReportStep *step) {
  double bytes = 0;
  EACH(read, step->reads)
    if (!read->writer || read->writer->runsOnce) bytes += exprEstimate(read->bytes);
  return bytes;
}

// Weights and inputs are last read a whole call ago, so all the others have passed through the caches since.
double shareOfLimit(const Report *report, const ReportStep *step) {
  const Limits *limits = &report->limits;
  if (!limits->flops || !isKernelStep(step) || step->seconds <= 0) return 0;
  double computing = 0, outside = outsideBytes(step), allOutside = 0;
  EACH(product, step->products) computing += exprEstimate(product->count) * product->cost / limits->flops;
  EACH(other, report->steps)
    if ((*other)->runs) allOutside += outsideBytes(*other);
  double moving = outside / bandwidthFor(limits, fmax(allOutside, stepBytes(step))) +
                  (stepBytes(step) - outside) / bandwidthFor(limits, stepBytes(step));
  return fmax(computing, moving) * (double)step->runs / step->seconds;
}

static double estimatedWork(const ReportStep *step) {
  double total = 0;
  EACH(op, step->ops)
    EACH(work, op->work) total += exprEstimate(work->count) * work->cost;
  return total;
}

static int largestFirst(const void *a, const void *b) {
  const Ranked *x = a, *y = b;
  return x->share != y->share ? (x->share < y->share) - (x->share > y->share)
                              : x->first->position - y->first->position;
}

Ranking rankSteps(Arena *arena, const Report *report) {
  Ranking ranking = {0};
  Interner places = internerIn(arena);
  double total = 0;
  int steps = 0;
  EACH(item, report->steps) {
    const ReportStep *step = *item;
    if (step->kind == REPORT_REGION || !runsInCall(report, step)) continue;
    uintptr_t *place = (uintptr_t *)internerSlot(&places, step->name, strlen(step->name));
    if (!*place || !ranking.items) {
      PUSH(arena, ranking, (Ranked){.first = step, .sum = *step});
      *place = (uintptr_t)ranking.count;
    }
    Ranked *ranked = &ranking.items[*place - 1];
    double weight = report->calls ? step->seconds : estimatedWork(step);
    if (ranked->count++) {
      ranked->sum.runs += step->runs;
      ranked->sum.seconds += step->seconds;
    }
    ranked->share += weight;
    total += weight;
    steps++;
  }
  if (steps <= FEW_STEPS || total <= 0) return (Ranking){0};
  EACH(ranked, ranking) ranked->share /= total;
  qsort(ranking.items, (size_t)ranking.count, sizeof(Ranked), largestFirst);
  while (ranking.count > MOST_RANKED ||
         (ranking.count && ranking.items[ranking.count - 1].share < LEAST_RANKED_SHARE))
    ranking.count--;
  return ranking;
}
