// Runs a chain of kernels a piece at a time, so that what passes between them stays in each core's cache.
//
// A thread takes some tasks of the last kernel, and first runs those of the kernels before it that they need.
// These write to windows in its scratch space. A window keeps what the next piece needs too, so only the
// edges of the threads' shares are computed twice. The functions are the kernels' usual ones, so no bit
// changes.
#include "jit/runtime/runtime.h"

#include <string.h>

/// Kernels may load whole vectors around the elements that they use.
enum { MARGIN = 2048 };
/// The longest share may exceed an even one by an eighth, through what is computed twice or does not divide.
enum { TOLERATED_EXCESS = 8 };

typedef struct {
  int64_t first, end;
} Span;

typedef struct {
  const RunStep *step;
  int64_t tasks, work;
  size_t arguments, window; ///< Offsets in scratch space.
} Member;

typedef struct {
  Frame *frame;
  int count;
  Member members[MAX_LINKS]; ///< From the last to the first.
  int64_t unit, piece;
  size_t scratch; ///< The offset of that which the kernels use.
} Chain;

/// What a thread has of one kernel's result.
typedef struct {
  int64_t start, valid; ///< The place of its first byte in the result, and the first that it has.
  int64_t nextBand;
} Window;

typedef struct {
  bool hasArguments;
  Window windows[MAX_LINKS];
} Progress;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }
static int64_t ceilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }
static size_t inLines(size_t bytes) { return (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE; }

static int64_t shiftOf(const Reach *reach, int64_t band) { return band * reach->advance / reach->period; }

/// The first band that is moved by at least so much.
static int64_t bandAt(const Reach *reach, int64_t shift) {
  return ceilDivide(greatest(shift, 0) * reach->period, reach->advance);
}

static Span bytesRead(const Member *member, Span tasks) {
  const Reach *read = &member->step->link->read;
  return (Span){greatest(shiftOf(read, tasks.first / read->bandTasks) + read->low, 0),
                shiftOf(read, (tasks.end - 1) / read->bandTasks) + read->high};
}

static Span bandsWriting(const Member *member, Span bytes) {
  const Reach *write = &member->step->link->write;
  int64_t bands = ceilDivide(member->tasks, write->bandTasks);
  return (Span){least(bandAt(write, bytes.first - write->high + 1), bands),
                least(bandAt(write, bytes.end - write->low), bands)};
}

static Span tasksOf(const Member *member, Span bands) {
  int64_t each = member->step->link->write.bandTasks;
  return (Span){bands.first * each, least(bands.end * each, member->tasks)};
}

static Chain chainOf(const Frame *frame, const RunStep *step) {
  while (step->link->next) step += step->link->next;
  Chain chain = {.unit = step->link->unit, .piece = step->link->piece};
  for (;; step -= step->link->previous) {
    chain.members[chain.count++] = (Member){step, sizeIn(frame->sizes, step->phases->tasks),
                                            sizeIn(frame->sizes, step->phases->work), 0, 0};
    if (!step->link->previous) return chain;
  }
}

bool runsInPieces(const Frame *frame, const RunStep *step) {
  // An observer is told of each step as it runs.
  if (frame->options.observe) return false;
  Chain chain = chainOf(frame, step);
  int64_t all = chain.members[0].tasks, units = ceilDivide(all, chain.unit), threads = frame->options.threads;
  int64_t length = ceilDivide(units, threads) * chain.unit;
  if (length <= chain.piece) return false;
  // The second thread's share has an edge before it, and is cut short only if it is the last.
  Span tasks = units >= 2 * ceilDivide(units, threads) ? (Span){length, least(2 * length, all)}
                                                       : (Span){0, least(length, all)};
  double longest = 0, total = 0;
  for (const Member *member = chain.members; member < chain.members + chain.count; member++) {
    if (member->tasks <= 0 || tasks.end <= tasks.first) return false;
    if (member > chain.members) tasks = tasksOf(member, bandsWriting(member, bytesRead(member - 1, tasks)));
    longest += (double)member->work * (double)(tasks.end - tasks.first) / (double)member->tasks;
    total += (double)member->work;
  }
  return longest * (double)threads <= total * (1 + 1.0 / TOLERATED_EXCESS);
}

static void runMember(const Chain *chain, int position, char *scratch, Span tasks);

/// Has a member's window hold the bytes, and returns where byte 0 would be.
static char *fillWindow(const Chain *chain, int position, char *scratch, Span bytes) {
  const Member *member = &chain->members[position];
  const Reach *write = &member->step->link->write;
  Window *window = &((Progress *)scratch)->windows[position];
  Span bands = bandsWriting(member, bytes);
  bool continues = bands.first < window->nextBand && bytes.first >= window->valid;
  if (!continues) window->nextBand = bands.first;
  int64_t start = least(bytes.first, greatest(shiftOf(write, window->nextBand) + write->low, 0));
  start -= start % CACHE_LINE;
  char *memory = scratch + member->window;
  int64_t kept = continues ? shiftOf(write, window->nextBand - 1) + write->high - bytes.first : 0;
  if (kept > 0 && start != window->start)
    memmove(memory + (bytes.first - start), memory + (bytes.first - window->start), (size_t)kept);
  window->start = start;
  window->valid = bytes.first;
  char *origin = (char *)((uintptr_t)memory - (uintptr_t)start);
  if (bands.end <= window->nextBand) return origin;
  ((void **)(scratch + member->arguments))[1 + write->operand] = origin;
  runMember(chain, position, scratch, tasksOf(member, (Span){window->nextBand, bands.end}));
  window->nextBand = bands.end;
  return origin;
}

static void runMember(const Chain *chain, int position, char *scratch, Span tasks) {
  const Member *member = &chain->members[position];
  void **arguments = (void **)(scratch + member->arguments);
  if (position + 1 < chain->count)
    arguments[1 + member->step->link->read.operand] =
        fillWindow(chain, position + 1, scratch, bytesRead(member, tasks));
  member->step->phases->function(arguments, scratch + chain->scratch, tasks.first, tasks.end);
}

static void runUnits(void **arguments, char *scratch, int64_t first, int64_t end) {
  const Chain *chain = arguments[0];
  Progress *progress = (Progress *)scratch;
  for (int i = 0; !progress->hasArguments && i < chain->count; i++)
    gatherArguments(chain->frame, chain->members[i].step, (void **)(scratch + chain->members[i].arguments));
  progress->hasArguments = true;
  end = least(end * chain->unit, chain->members[0].tasks);
  for (first *= chain->unit; first < end; first += chain->piece)
    runMember(chain, 0, scratch, (Span){first, least(first + chain->piece, end)});
}

/// Gives each window room for a piece, wherever that starts. Returns the bytes of scratch space.
static size_t placeWindows(Chain *chain) {
  size_t end = inLines(sizeof(Progress)), scratchBytes = 0;
  int64_t tasks = chain->piece;
  for (Member *member = chain->members; member < chain->members + chain->count; member++) {
    member->arguments = end;
    end += inLines((1 + (size_t)member->step->operands.count) * sizeof(void *));
    size_t own = (size_t)sizeIn(chain->frame->sizes, member->step->phases->scratchBytes);
    scratchBytes = own > scratchBytes ? own : scratchBytes;
    if (member == chain->members) continue;
    const Reach *read = &member[-1].step->link->read, *write = &member->step->link->write;
    int64_t wanted = shiftOf(read, ceilDivide(tasks, read->bandTasks)) + 1 + read->high - read->low;
    int64_t bytes = wanted + 2 * (write->high - write->low);
    tasks = (bandAt(write, bytes) + 1) * write->bandTasks;
    member->window = end + MARGIN;
    end += inLines((size_t)bytes) + 2 * (size_t)MARGIN;
  }
  chain->scratch = end;
  return end + scratchBytes;
}

void runChain(Frame *frame, const RunStep *last) {
  Chain chain = chainOf(frame, last);
  chain.frame = frame;
  int64_t work = 0;
  for (int i = 0; i < chain.count; i++) work += chain.members[i].work;
  RunPhase phase = {runUnits,
                    {ceilDivide(chain.members[0].tasks, chain.unit), -1},
                    {work, -1},
                    {(int64_t)placeWindows(&chain), -1},
                    chain.piece / chain.unit};
  frame->arguments[0] = &chain;
  runPhase(frame, &phase, sizeof(Progress));
}
