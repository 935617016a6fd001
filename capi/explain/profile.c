// Adds measured times to an explanation.
#include "capi/explain/explanation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/// For the model: starting a team and waiting for it takes this long for each doubling of its size.
static const double BARRIER_SECONDS = 2e-6;

typedef struct {
  Tally *tallies;
  FuseRunOptions given;
  int cores;
  int64_t start, shareStart;
  double longestShare, saved; ///< The latter by shares that would have run side by side, or for other steps.
} Stopwatch;

static double secondsSince(int64_t start) { return 1e-9 * (double)(nanosecondsNow() - start); }

/// The caller's own observer is left out of the time.
static void timeStep(void *observer, int step, bool hasEnded) {
  Stopwatch *watch = observer;
  if (hasEnded) {
    watch->tallies[step].runs++;
    watch->tallies[step].seconds += secondsSince(watch->start) - watch->saved;
  }
  if (watch->given.observe) watch->given.observe(watch->given.observer, step, hasEnded);
  watch->saved = 0;
  watch->start = nanosecondsNow();
}

static void timeChain(void *observer, int step, double seconds) {
  Stopwatch *watch = observer;
  watch->tallies[step].seconds += seconds;
  watch->saved += seconds;
}

static void timeShare(void *observer, int thread, bool hasEnded) {
  Stopwatch *watch = observer;
  if (!hasEnded && thread == 0) {
    watch->longestShare = 0;
    watch->shareStart = nanosecondsNow();
  }
  if (!hasEnded) return;
  int64_t now = nanosecondsNow();
  double seconds = 1e-9 * (double)(now - watch->shareStart);
  watch->shareStart = now;
  watch->saved += seconds;
  watch->longestShare = fmax(watch->longestShare, seconds);
  if (thread + 1 == watch->cores) watch->saved -= watch->longestShare + BARRIER_SECONDS * log2(watch->cores);
}

static bool describes(const Report *report, const FuseExecutable *executable) {
  if (report->stepCount != fuseExecutableGetStepCount(executable) || executable->shared->program.weights)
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
  Stopwatch watch = {.tallies = explanation->tallies, .cores = explanation->report->modelledCores};
  FuseStatus *status = readOptions(options, &watch.given, sizeof watch.given);
  if (status) return status;
  FuseRunOptions observed = watch.given;
  observed.structSize = sizeof observed;
  observed.observe = timeStep;
  observed.observeChain = watch.given.observe ? NULL : timeChain;
  observed.observer = &watch;
  observed.observeShare = watch.cores ? timeShare : NULL;
  if (watch.cores) observed.threads = watch.cores;
  explanation->threads = threadCount(observed.threads);
  memset(watch.tallies, 0, (size_t)explanation->report->stepCount * sizeof(Tally));
  status = fuseRun(executable, inputs, inputCount, outputs, outputCount, &observed);
  if (!status) status = takeSizesOfCall(explanation, &executable->shared->program, inputs);
  if (!status) addTallies(explanation);
  return status;
}

FuseStatus *fuseExplanationModelCores(FuseExplanation *explanation, int cores) {
  if (!explanation) return nullArgument(__func__);
  if (cores < 0) return statusFormat(FUSE_ERROR_ARGUMENT, "a machine cannot have %d cores", cores);
  fuseExplanationClearTimes(explanation);
  explanation->report->modelledCores = cores;
  return NULL;
}

void fuseExplanationClearTimes(FuseExplanation *explanation) {
  if (!explanation) return;
  explanation->report->calls = 0;
  explanation->report->limits = (Limits){0};
  EACH(step, explanation->report->steps) {
    (*step)->runs = 0;
    (*step)->seconds = 0;
  }
}
