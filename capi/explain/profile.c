// Adds measured times to an explanation.
#include "capi/explain/explanation.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  Tally *tallies;
  FuseRunOptions given;
  struct timespec start;
} Stopwatch;

/// The caller's own observer is left out of the time.
static void timeStep(void *observer, int step, bool hasEnded) {
  Stopwatch *watch = observer;
  struct timespec now;
  if (!hasEnded && watch->given.observe) watch->given.observe(watch->given.observer, step, false);
  clock_gettime(CLOCK_MONOTONIC, hasEnded ? &now : &watch->start);
  if (!hasEnded) return;
  watch->tallies[step].runs++;
  watch->tallies[step].seconds +=
      (double)(now.tv_sec - watch->start.tv_sec) + 1e-9 * (double)(now.tv_nsec - watch->start.tv_nsec);
  if (watch->given.observe) watch->given.observe(watch->given.observer, step, true);
}

static bool describes(const Report *report, const FuseExecutable *executable) {
  if (report->stepCount != fuseExecutableGetStepCount(executable) || executable->program.weights)
    return false;
  EACH(step, report->steps) {
    const FuseStep *compiled = fuseExecutableGetStep(executable, (*step)->number);
    if (isKernelStep(*step) && strcmp((*step)->name, compiled->name) != 0) return false;
  }
  return true;
}

/// A region has the time of all that is in it, and has run as often as the step in it that ran most.
static void addTallies(FuseExplanation *e) {
  Report *report = e->report;
  report->calls++;
  EACH(item, report->steps) {
    ReportStep *step = *item;
    if (step->kind == REPORT_REGION) continue;
    step->runs += e->tallies[step->number].runs;
    for (const ReportStep *holder = step; holder; holder = holder->region)
      report->steps.items[holder->position]->seconds += e->tallies[step->number].seconds;
    if (step->region && step->region->runs < step->runs)
      report->steps.items[step->region->position]->runs = step->runs;
  }
}

static FuseStatus *takeSizesOfCall(FuseExplanation *e, const RunProgram *program, const DLTensor *inputs) {
  int64_t *sizes = calloc((size_t)program->sizeCount + 1, sizeof *sizes);
  FuseStatus *status = sizes ? bindInputs(program, inputs, sizes) : statusOutOfMemory();
  for (int i = 0; !status && i < program->symbolCount; i++)
    if (symbolNamed(e->report, program->sizeNames[i]))
      status = fuseExplanationSetSize(e, program->sizeNames[i], sizes[i]);
  free(sizes);
  return status;
}

FuseStatus *fuseExplanationRun(FuseExplanation *explanation, const FuseExecutable *executable,
                               const DLTensor *inputs, int inputCount, const DLTensor *outputs,
                               int outputCount, const FuseRunOptions *options) {
  if (!explanation || !executable) return nullArgument(__func__);
  if (!describes(explanation->report, executable))
    return statusFormat(FUSE_ERROR_ARGUMENT,
                        "the executable is not from the graph and options that were explained");
  Stopwatch watch = {.tallies = explanation->tallies};
  FuseStatus *status = readOptions(options, &watch.given, sizeof watch.given);
  if (status) return status;
  FuseRunOptions observed = watch.given;
  observed.structSize = sizeof observed;
  observed.observe = timeStep;
  observed.observer = &watch;
  memset(watch.tallies, 0, (size_t)explanation->report->stepCount * sizeof(Tally));
  status = fuseRun(executable, inputs, inputCount, outputs, outputCount, &observed);
  if (!status) status = takeSizesOfCall(explanation, &executable->program, inputs);
  if (!status) addTallies(explanation);
  return status;
}

void fuseExplanationClearTimes(FuseExplanation *explanation) {
  if (!explanation) return;
  explanation->report->calls = 0;
  EACH(step, explanation->report->steps) {
    (*step)->runs = 0;
    (*step)->seconds = 0;
  }
}
