#include "jit/tune/tune.h"

#include "dialect/origins.h"
#include "jit/cache.h"
#include "jit/tune/race.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/candidates.h"
#include "pipeline/schedule/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double DEFAULT_SECONDS = 20;
/// A kernel with less than this share of its function's work is left as it is.
static const double LEAST_SHARE = 0.002;
/// Each move starts from the winner of the one before.
enum { MOST_MOVES = 4 };

/// Equal kernels.
typedef struct {
  NamedKernel kernel;
  double work; ///< Of them all.
  Digest digest;
} Subject;
typedef LIST(Subject) Subjects;

typedef struct {
  Arena *arena;
  const FuseCompileOptions *options;
  const DiskStore *store;
  MlirOperation module, function;
  Machine machine;
  double outsideBytes;
  int64_t deadline;
  FuseTuningProgress progress;
  LIST(Field) winners;
} Tuner;

const char *tuningSettings(Arena *arena, MlirOperation module, const FuseCompileOptions *options) {
  Target target = {.cpu = "", .features = ""};
  readTarget(arena, module, &target);
  return arenaFormat(arena, "tuned %d %d %s %s", options->tuning, threadCount(options->tuningThreads),
                     target.cpu, target.features);
}

MlirAttribute recallAttribute(Arena *arena, const DiskStore *store, const Digest *key, MlirContext context) {
  MlirStringRef text;
  if (!store->folder || !storeRead(arena, store, key, &text)) return (MlirAttribute){0};
  return mlirAttributeParseGet(context, stringRef(refString(arena, text)));
}

void storeAttribute(Arena *arena, const DiskStore *store, const Digest *key, MlirAttribute attribute) {
  Text text = {.arena = arena};
  mlirAttributePrint(attribute, textCollect, &text);
  if (store->folder) storeWrite(arena, store, key, mlirStringRefCreate(text.bytes, text.length));
}

// One kernel.

typedef struct {
  Tuner *tuner;
  Bench bench;
  MlirAttribute best; ///< An empty list stands for the default.
  bool isCutShort;
  FuseStatus *status;
} Search;

/// The kernel's own schedules, and then their candidates.
static AttributeList listTrials(const Search *search) {
  const Bench *bench = &search->bench;
  Builder b = builderBefore(bench->pool->arena, bench->kernel);
  Analysis a = analysisOf(bench->pool, bench->function);
  ScheduledKernel scheduled;
  AttributeList all = {0};
  setAttribute(bench->kernel, SCHEDULES_ATTRIBUTE, search->best);
  if (!scheduleKernel(&a, &search->tuner->machine, bench->kernel, &scheduled)) return all;
  AttributeList others = listCandidates(&b, &scheduled, search->tuner->options->tuning == FUSE_TUNE_ROUNDING);
  PUSH(b.arena, all, writeSchedules(&b, &scheduled.selection));
  EACH(other, others) PUSH(b.arena, all, *other);
  return all;
}

/// Drops the trials that fail or whose results differ. A default that fails on made-up data leaves none.
static void checkTrials(Search *search, Trials *trials, bool isFirstMove) {
  Bench *bench = &search->bench;
  FuseTuningProgress *progress = &search->tuner->progress;
  int kept = 0;
  EACH(trial, *trials) {
    bool isOwn = trial == trials->items;
    resetOutputs(&bench->operands);
    bool hasRun =
        (isOwn || kept) && nanosecondsNow() <= search->tuner->deadline && timeTrial(bench, trial, 1) >= 0;
    if (hasRun && isOwn && isFirstMove) expectOutputs(&bench->operands);
    bool isRight =
        hasRun && areOutputsExpected(&bench->operands, search->tuner->options->tuning == FUSE_TUNE_EXACT);
    progress->tried += hasRun && !isOwn;
    progress->refused += hasRun && !isRight;
    if (isRight) trials->items[kept++] = *trial;
  }
  trials->count = kept;
}

static void searchKernel(Arena *arena, void *data) {
  Search *search = data;
  Tuner *tuner = search->tuner;
  Bench *bench = &search->bench;
  bench->pool = poolFor(arena, bench->function);
  bench->codes = internerIn(arena);
  if (!makeOperands(bench->pool, bench->kernel, tuner->outsideBytes, &bench->operands)) return;
  for (int move = 0; move < MOST_MOVES; move++) {
    Trials trials;
    if ((search->status = compileTrials(bench, listTrials(search), &trials)) || trials.count < 2) return;
    checkTrials(search, &trials, move == 0);
    Race result = trials.count ? race(bench, trials, tuner->deadline) : (Race){0};
    search->isCutShort = nanosecondsNow() > tuner->deadline;
    if (!result.winner || result.winner == trials.items) return;
    search->best = result.winner->schedules;
    tuner->progress.speedup *= result.speedup;
    if (search->isCutShort) return;
  }
}

static void addWinner(Tuner *tuner, const Subject *subject, MlirAttribute schedules) {
  if (elementCount(schedules)) PUSH(tuner->arena, tuner->winners, (Field){subject->kernel.key, schedules});
}

static FuseStatus *showProgress(const Tuner *tuner) {
  const FuseCompileOptions *options = tuner->options;
  bool stops = options->showTuning && options->showTuning(options->user, &tuner->progress);
  return stops ? statusFormat(FUSE_ERROR_CANCELLED, "tuning was cancelled") : NULL;
}

/// A kernel for whose operands there is no memory keeps its default. One that is cut short is stored only if
/// it has gained, or it would never be tuned.
static FuseStatus *tuneKernel(Tuner *tuner, const Subject *subject) {
  MlirOperation kernel = subject->kernel.op;
  FuseTuningProgress *progress = &tuner->progress;
  Search search = {tuner,
                   {.module = tuner->module,
                    .function = tuner->function,
                    .kernel = kernel,
                    .threads = threadCount(tuner->options->tuningThreads)},
                   .best = mlirArrayAttrGet(mlirOperationGetContext(kernel), 0, NULL)};
  *progress = (FuseTuningProgress){progress->done, progress->total, .speedup = 1};
  withArena(searchKernel, &search);
  closeBench(&search.bench);
  if (search.status || (search.isCutShort && !elementCount(search.best))) return search.status;
  storeAttribute(tuner->arena, tuner->store, &subject->digest, search.best);
  addWinner(tuner, subject, search.best);
  progress->done++;
  progress->origin = originString(tuner->arena, locationOf(kernel));
  progress->schedules = elementCount(search.best) ? schedulesString(tuner->arena, search.best) : "default";
  return showProgress(tuner);
}

// The function.

/// A kernel may read outside its operands at sizes that a call would refuse.
static bool meetsRequirements(ExprPool *pool, MlirOperation function) {
  MlirAttribute all = attributeOf(function, REQUIREMENTS_ATTRIBUTE);
  for (int i = 0; i < elementCount(all); i++) {
    int64_t value = hintedSize(readSize(pool, fieldOf(elementAt(all, i), "value")));
    if (value < 0 || (value && integerOf(fieldOf(elementAt(all, i), "is_equality")))) return false;
  }
  return true;
}

/// 0 if there is nothing to tune.
static double tunableWork(Tuner *tuner, Analysis *a, MlirOperation kernel) {
  ScheduledKernel scheduled;
  double work = 0;
  if (attributeOf(kernel, ONCE_ATTRIBUTE).ptr || attributeOf(kernel, SCHEDULES_ATTRIBUTE).ptr ||
      !scheduleKernel(a, &tuner->machine, kernel, &scheduled) || !scheduled.versions.count)
    return 0;
  for (int i = 0; i < scheduled.versions.items[0]->phaseEnd; i++)
    work += fmax((double)hintedSize(scheduled.selection.phases.items[i].work), 0);
  return work;
}

static int largestFirst(const void *a, const void *b) {
  const Subject *x = a, *y = b;
  return x->work != y->work ? (x->work < y->work) - (x->work > y->work) : x->kernel.number - y->kernel.number;
}

/// Takes the winners that the store has, and returns the kernels that are left.
static Subjects findSubjects(Tuner *tuner, ExprPool *pool, NamedKernels kernels) {
  Arena *arena = tuner->arena;
  Analysis a = analysisOf(pool, tuner->function);
  const char *settings = tuningSettings(arena, tuner->module, tuner->options);
  Subjects all = {0}, left = {0};
  double total = 0;
  EACH(kernel, kernels) {
    double work = tunableWork(tuner, &a, kernel->op);
    Subject *same = NULL;
    EACH(subject, all)
      if (strcmp(subject->kernel.key, kernel->key) == 0) same = subject;
    total += work;
    if (same) same->work += work;
    else if (work > 0) PUSH(arena, all, (Subject){*kernel, work, {{0}}});
  }
  EACH(subject, all) {
    subject->digest =
        digestOf(arenaFormat(arena, "%s %s", settings, subject->kernel.key), (MlirOperation){0});
    MlirAttribute known =
        recallAttribute(arena, tuner->store, &subject->digest, mlirOperationGetContext(tuner->module));
    if (known.ptr) addWinner(tuner, subject, known);
    else if (subject->work >= LEAST_SHARE * total) PUSH(arena, left, *subject);
  }
  if (left.count) qsort(left.items, (size_t)left.count, sizeof(Subject), largestFirst);
  return left;
}

FuseStatus *tuneModule(Arena *arena, MlirOperation module, const FuseCompileOptions *options,
                       const DiskStore *store, Tuned *tuned) {
  double seconds = options->tuningSeconds ? fmin(options->tuningSeconds, 1e9) : DEFAULT_SECONDS;
  Tuner tuner = {arena, options, store, module, .deadline = nanosecondsNow() + (int64_t)(1e9 * seconds)};
  NamedKernels kernels = {0};
  bool isLowered = readMachine(arena, module, &tuner.machine);
  for (Stage stage = 0; isLowered && stage <= STAGE_BUFFERS; stage++)
    isLowered = runPipeline(arena, module, stagePasses(stage, options->mode));
  OpList functions = isLowered ? compiledFunctions(arena, module) : (OpList){0};
  tuner.function = functions.count ? functions.items[0] : (MlirOperation){0};
  if (!functions.count || !applyScheduleTable(arena, module) ||
      !nameKernels(arena, module, tuner.function, &kernels))
    return statusFormat(FUSE_ERROR_GRAPH, "there is no graph or function on tensors to tune");
  ExprPool *pool = poolFor(arena, tuner.function);
  Subjects subjects =
      meetsRequirements(pool, tuner.function) ? findSubjects(&tuner, pool, kernels) : (Subjects){0};
  tuner.outsideBytes = outsideBytes(pool, tuner.function);
  tuner.progress = (FuseTuningProgress){0, subjects.count, "", "", .speedup = 1};
  FuseStatus *status = subjects.count ? showProgress(&tuner) : NULL;
  EACH(subject, subjects)
    if (!status && nanosecondsNow() <= tuner.deadline) status = tuneKernel(&tuner, subject);
  Builder b = builderBefore(arena, tuner.function);
  *tuned =
      (Tuned){dictionaryAttribute(&b, (Fields)ALL(tuner.winners)), tuner.progress.done == subjects.count};
  return status;
}
