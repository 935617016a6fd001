// Shares the tasks of a phase among threads.
//
// Each thread starts on a fixed range, whose data it is likely to have in its own cache, and then takes what
// the others have not begun. OpenMP still waits for every thread at the end. If that costs more than the
// others give, as when another process has one of their cores, the calling thread works alone for a while.
#include "jit/runtime/openmp.h"
#include "jit/runtime/runtime.h"

#include <math.h>
#include <stdalign.h>
#include <time.h>

/// Less work than this, in the units of the vectorizer's costs, takes a few microseconds: about as long as
/// waking threads does. It is also the least that a thread claims at a time.
enum { PARALLEL_WORK = 240000 };
/// With less than this for each thread, claiming would cost more than it evens out.
enum { CLAIMED_WORK = 8 * PARALLEL_WORK };
/// In nanoseconds: the waiting that a team is forgiven at most, and after a pause; and the lengths of pauses.
enum { MOST_CREDIT = 20000000, FIRST_CREDIT = 2000000, SHORTEST_PAUSE = 20000000, LONGEST_PAUSE = 640000000 };

typedef struct {
  alignas(64) _Atomic int64_t next;
  int64_t end;
} Range;

typedef struct {
  Frame *frame;
  KernelFunction function;
  int64_t tasks, work, scratchBytes;
  int64_t least, most; ///< The tasks of one call. The latter lets the calling thread poll.
  Range *ranges;       ///< Null if each thread keeps to its own.
  int rangeCount;
} Job;

static int64_t now(void) {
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

/// Takes half of what is left each time. Returns how many tasks it ran.
static int64_t drain(const Job *job, int64_t member, Range *range) {
  int64_t done = 0;
  for (int64_t left; (left = range->end - atomic_load_explicit(&range->next, memory_order_relaxed)) > 0;) {
    int64_t count = left / 2 > job->most ? job->most : left / 2 > job->least ? left / 2 : job->least;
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

static bool isPaused(TeamRecord *record) {
  if (record->pauseEnd && now() >= record->pauseEnd) record->pauseEnd = 0;
  return record->pauseEnd;
}

/// `saved` is the time that the calling thread would have needed beyond what the phase took; it may be
/// negative.
static void judgeTeam(TeamRecord *record, int64_t saved, int64_t time) {
  record->debt = record->debt > saved ? record->debt - saved : 0;
  if (!record->debt) record->pause = 0;
  if (record->debt <= MOST_CREDIT) return;
  record->pause = !record->pause                  ? SHORTEST_PAUSE
                  : record->pause < LONGEST_PAUSE ? 2 * record->pause
                                                  : LONGEST_PAUSE;
  record->pauseEnd = time + record->pause;
  record->debt = MOST_CREDIT - FIRST_CREDIT;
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
  // The time of a task, by two threads' clocks. The lesser is the one that was not interrupted.
  double paces[] = {INFINITY, INFINITY};
  int64_t start = now();
#pragma omp parallel num_threads(threads)
  {
    int64_t member = omp_get_thread_num(), begin = member < 2 ? now() : 0;
    int64_t done = runShare(job, member, omp_get_num_threads());
    if (member < 2 && done) paces[member] = (double)(now() - begin) / (double)done;
  }
  int64_t end = now();
  double alone = (double)job->tasks * (paces[0] < paces[1] ? paces[0] : paces[1]);
  if (alone < INFINITY) judgeTeam(&context->team, (int64_t)alone - (end - start), end);
}

void runPhase(Frame *frame, const RunPhase *phase) {
  Job job = {frame,
             phase->function,
             sizeIn(frame->sizes, phase->tasks),
             sizeIn(frame->sizes, phase->work),
             sizeIn(frame->sizes, phase->scratchBytes),
             .least = 1};
  if (job.tasks <= 0) return;
  job.most = frame->options.shouldCancel && job.work > POLL_WORK ? job.tasks / (job.work / POLL_WORK) + 1
                                                                 : job.tasks;
  // A team of another size would make OpenMP start or end threads, so it is all of them or one.
  int threads = job.work < PARALLEL_WORK || job.tasks < 2 ? 1 : frame->options.threads;
  if (!spaceReserve(&frame->context->scratch, (size_t)job.scratchBytes * (size_t)threads, frame->program))
    frame->status = statusOutOfMemory();
  else if (threads == 1 || isPaused(&frame->context->team)) runTasks(&job, 0, 0, job.tasks);
  else runTeam(&job, threads);
}
