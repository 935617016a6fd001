// Shares the tasks of a phase among threads.
//
// Each thread starts on a fixed range, whose data it is likely to have in its own cache, and then takes what
// the others have not begun.
#include "jit/runtime/openmp.h"
#include "jit/runtime/runtime.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>
#include <time.h>

/// Less work than this, in the units of the vectorizer's costs, takes a few microseconds: about as long as
/// waking threads does. It is also the least that a thread claims at a time.
enum { PARALLEL_WORK = 240000 };
/// With less than this for each thread, claiming would cost more than it evens out.
enum { CLAIMED_WORK = 8 * PARALLEL_WORK };

typedef struct {
  alignas(64) _Atomic int64_t next;
  int64_t end;
} Range;

typedef struct {
  Frame *frame;
  KernelFunction function;
  int64_t tasks, work, scratchBytes, slices;
  int64_t least, most; ///< The tasks of one call. The latter lets the calling thread poll.
  Range *ranges;       ///< Null if each thread keeps to its own.
  int rangeCount;
  /// The time of a task, by two threads' clocks. The lesser is the one that was not interrupted.
  struct {
    alignas(64) double value;
  } paces[2];
} Job;

int64_t nanosecondsNow(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

/// The calling thread's range is never the shorter, so it is there to poll while the others work.
static int64_t startOf(const Job *job, int64_t member, int64_t team) {
  return (job->tasks * member + team - 1) / team;
}

static void runTasks(const Job *job, int64_t member, int64_t first, int64_t end) {
  Frame *frame = job->frame;
  uintptr_t scratch = (uintptr_t)frame->context->scratch.bytes + (size_t)(member * job->scratchBytes);
  for (; first < end && !atomic_load_explicit(&frame->isCancelled, memory_order_relaxed);
       first += job->most) {
    int64_t count = end - first < job->most ? end - first : job->most;
    job->function(frame->arguments, (char *)scratch, first, first + count);
    if (!member) countWork(frame, count < job->tasks ? job->work / job->tasks * count : job->work);
  }
}

/// Takes half of what is left each time, up to the end of a run of slices. Returns how many tasks it ran.
static int64_t drain(const Job *job, int64_t member, Range *range) {
  int64_t done = 0;
  for (int64_t next; (next = atomic_load_explicit(&range->next, memory_order_relaxed)) < range->end;) {
    int64_t half = (range->end - next) / 2, count = half > job->most    ? job->most
                                                    : half > job->least ? half
                                                                        : job->least;
    count += job->slices - 1 - (next + count - 1) % job->slices;
    int64_t first = atomic_fetch_add_explicit(&range->next, count, memory_order_relaxed);
    if (first >= range->end) break;
    count = count < range->end - first ? count : range->end - first;
    runTasks(job, member, first, first + count);
    done += count;
  }
  return done;
}

static int64_t runShare(const Job *job, int64_t member, int64_t team) {
  int64_t done = 0;
  for (int i = 0; job->ranges && i < job->rangeCount; i++)
    done += drain(job, member, &job->ranges[(member + i) % job->rangeCount]);
  if (job->ranges) return done;
  int64_t first = startOf(job, member, team), end = startOf(job, member + 1, team);
  runTasks(job, member, first, end);
  return end - first;
}

static void timeShare(void *data, int member, int team) {
  Job *job = data;
  int64_t begin = member < 2 ? nanosecondsNow() : 0, done = runShare(job, member, team);
  if (member < 2 && done) job->paces[member].value = (double)(nanosecondsNow() - begin) / (double)done;
}

static void runTeam(Job *job, int threads) {
  RunContext *context = job->frame->context;
  if (job->work / threads >= CLAIMED_WORK && poolReserve(&context->ranges, (size_t)threads * sizeof(Range))) {
    job->ranges = (Range *)context->ranges.bytes;
    job->rangeCount = threads;
    job->least = job->tasks / (job->work / PARALLEL_WORK) + 1;
    for (int i = 0; i < threads; i++)
      job->ranges[i] = (Range){startOf(job, i, threads), startOf(job, i + 1, threads)};
  }
  job->paces[0].value = job->paces[1].value = INFINITY;
  int64_t start = nanosecondsNow();
  if (job->frame->crew) {
    runOnCrew(job->frame->crew, timeShare, job, &job->frame->upcoming);
  } else {
#pragma omp parallel num_threads(threads)
    timeShare(job, omp_get_thread_num(), omp_get_num_threads());
  }
  TeamRun run = {threads, job->tasks, start, nanosecondsNow(),
                 fmin(job->paces[0].value, job->paces[1].value)};
  if (run.pace < INFINITY) judgeTeam(&context->team, &run);
}

static void rehearseTeam(const Job *job, int threads) {
  const FuseRunOptions *options = &job->frame->options;
  for (int member = 0; member < threads; member++) {
    options->observeShare(options->observer, member, false);
    runTasks(job, 0, startOf(job, member, threads), startOf(job, member + 1, threads));
    options->observeShare(options->observer, member, true);
  }
}

bool isParallel(const Frame *frame, const RunPhase *phase) {
  return sizeIn(frame->sizes, phase->work) >= PARALLEL_WORK && sizeIn(frame->sizes, phase->tasks) > 1;
}

int currentTeam(Frame *frame) {
  return teamSize(&frame->context->team, frame->options.threads, nanosecondsNow);
}

void runPhase(Frame *frame, const RunPhase *phase, size_t clearedBytes) {
  Job job = {frame,
             phase->function,
             sizeIn(frame->sizes, phase->tasks),
             sizeIn(frame->sizes, phase->work),
             sizeIn(frame->sizes, phase->scratchBytes),
             phase->slices > 1 ? phase->slices : 1,
             .least = 1};
  if (job.tasks <= 0) return;
  job.most = frame->options.shouldCancel && job.work > POLL_WORK ? job.tasks / (job.work / POLL_WORK) + 1
                                                                 : job.tasks;
  if (job.most > job.slices) job.most -= job.most % job.slices;
  // A team of another size would make OpenMP start or end threads, so a small phase takes one and not a few.
  int threads = isParallel(frame, phase) ? frame->options.threads : 1;
  bool rehearses = threads > 1 && frame->options.observeShare;
  if (threads > 1 && !rehearses) threads = frame->crew ? frame->crewSize : currentTeam(frame);
  if (!spaceReserve(&frame->context->scratch, (size_t)job.scratchBytes * (size_t)(rehearses ? 1 : threads),
                    frame->program)) {
    frame->status = statusOutOfMemory();
    return;
  }
  for (int i = 0; clearedBytes && i < (rehearses ? 1 : threads); i++)
    memset(frame->context->scratch.bytes + i * job.scratchBytes, 0, clearedBytes);
  if (rehearses) rehearseTeam(&job, threads);
  else if (threads == 1) runTasks(&job, 0, 0, job.tasks);
  else runTeam(&job, threads);
}
