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
  ChainLink link;
  RunPhase phase;
  int step;
  int64_t tasks, work, nanoseconds;
  size_t window; ///< Its offset in scratch space.
  void *arguments[1 + MAX_LINK_OPERANDS];
} Member;

typedef struct {
  int count;
  Member members[MAX_LINKS];
  size_t scratch; ///< The offset of that which the kernels use.
  Frame *frame;
} Chain;

/// What a thread has of one kernel's result.
typedef struct {
  int64_t start, valid; ///< The place of its first byte in the result, and the first that it has.
  int64_t nextBand;
} Window;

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
  const Reach *read = &member->link.read;
  return (Span){greatest(shiftOf(read, tasks.first / read->bandTasks) + read->low, 0),
                shiftOf(read, (tasks.end - 1) / read->bandTasks) + read->high};
}

static Span bandsWriting(const Member *member, Span bytes) {
  const Reach *write = &member->link.write;
  int64_t bands = ceilDivide(member->tasks, write->bandTasks);
  return (Span){least(bandAt(write, bytes.first - write->high + 1), bands),
                least(bandAt(write, bytes.end - write->low), bands)};
}

static Span tasksOf(const Member *member, Span bands) {
  int64_t each = member->link.write.bandTasks;
  return (Span){bands.first * each, least(bands.end * each, member->tasks)};
}

static bool suitsPieces(const Chain *chain) {
  const Member *last = &chain->members[chain->count - 1];
  int64_t units = ceilDivide(last->tasks, last->link.unit), threads = chain->frame->options.threads;
  int64_t own = ceilDivide(units, threads), length = own * last->link.unit;
  if (length <= last->link.piece) return false;
  // The second thread's share has an edge before it.
  int64_t start = units >= 2 * own ? length : 0;
  Span tasks = {start, least(start + length, last->tasks)};
  double longest = 0, total = 0;
  for (int i = chain->count - 1; i >= 0; i--) {
    const Member *member = &chain->members[i];
    if (member->tasks <= 0 || tasks.end <= tasks.first) return false;
    if (member < last) tasks = tasksOf(member, bandsWriting(member, bytesRead(member + 1, tasks)));
    longest += (double)member->work * (double)(tasks.end - tasks.first) / (double)member->tasks;
    total += (double)member->work;
  }
  return longest * (double)threads <= total * (1 + 1.0 / TOLERATED_EXCESS);
}

static void runMember(Chain *chain, Member *member, char *scratch, Span tasks, char *result);

/// Has a member's window hold the bytes, and returns where byte 0 would be.
static char *fillWindow(Chain *chain, Member *member, char *scratch, Span bytes) {
  const Reach *write = &member->link.write;
  Window *window = (Window *)scratch + (member - chain->members);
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
  runMember(chain, member, scratch, tasksOf(member, (Span){window->nextBand, bands.end}), origin);
  window->nextBand = bands.end;
  return origin;
}

/// `result` is null for the last, which writes where it always does.
static void runMember(Chain *chain, Member *member, char *scratch, Span tasks, char *result) {
  void *arguments[1 + MAX_LINK_OPERANDS];
  memcpy((void *)arguments, (void *)member->arguments, sizeof arguments);
  if (member->link.next) arguments[1 + member->link.write.operand] = result;
  if (member->link.previous)
    arguments[1 + member->link.read.operand] =
        fillWindow(chain, member - 1, scratch, bytesRead(member, tasks));
  bool isTimed = chain->frame->options.observeChain && scratch == chain->frame->context->scratch.bytes;
  int64_t start = isTimed ? nanosecondsNow() : 0;
  member->phase.function(arguments, scratch + chain->scratch, tasks.first, tasks.end);
  if (isTimed) member->nanoseconds += nanosecondsNow() - start;
}

static void runUnits(void **arguments, char *scratch, int64_t first, int64_t end) {
  Chain *chain = arguments[0];
  Member *last = &chain->members[chain->count - 1];
  end = least(end * last->link.unit, last->tasks);
  for (first *= last->link.unit; first < end; first += last->link.piece)
    runMember(chain, last, scratch, (Span){first, least(first + last->link.piece, end)}, NULL);
}

/// Gives each window room for a piece, wherever that starts. Returns the bytes of scratch space.
static int64_t placeWindows(Chain *chain) {
  size_t end = inLines(MAX_LINKS * sizeof(Window));
  int64_t tasks = chain->members[chain->count - 1].link.piece, scratchBytes = 0;
  for (int i = chain->count - 1; i >= 0; i--) {
    Member *member = &chain->members[i];
    scratchBytes = greatest(scratchBytes, sizeIn(chain->frame->sizes, member->phase.scratchBytes));
    if (!member->link.next) continue;
    const Reach *read = &member[1].link.read, *write = &member->link.write;
    int64_t wanted = shiftOf(read, ceilDivide(tasks, read->bandTasks)) + 1 + read->high - read->low;
    int64_t bytes = wanted + 2 * (write->high - write->low);
    tasks = (bandAt(write, bytes) + 1) * write->bandTasks;
    member->window = end + MARGIN;
    end += inLines((size_t)bytes) + 2 * (size_t)MARGIN;
  }
  chain->scratch = end;
  return (int64_t)end + scratchBytes;
}

static void runInPieces(Chain *chain) {
  const Member *last = &chain->members[chain->count - 1];
  int64_t work = 0;
  for (int i = 0; i < chain->count; i++) work += chain->members[i].work;
  RunPhase phase = {runUnits,
                    {ceilDivide(last->tasks, last->link.unit), -1},
                    {work, -1},
                    {placeWindows(chain), -1},
                    last->link.piece / last->link.unit};
  chain->frame->arguments[0] = chain;
  runPhase(chain->frame, &phase, MAX_LINKS * sizeof(Window));
}

static void runInTurn(Chain *chain) {
  Frame *frame = chain->frame;
  void **own = frame->arguments;
  for (Member *member = chain->members; member < chain->members + chain->count && !frame->status; member++) {
    int64_t start = frame->options.observeChain ? nanosecondsNow() : 0;
    frame->arguments = member->arguments;
    runPhase(frame, &member->phase, 0);
    if (start) member->nanoseconds = nanosecondsNow() - start;
  }
  frame->arguments = own;
}

void addToChain(Frame *frame, const ChainLink *link, const RunPhase *phase, int operands, int step) {
  if (!poolReserve(&frame->context->chain, sizeof(Chain))) {
    frame->status = statusOutOfMemory();
    return;
  }
  Chain *chain = (Chain *)frame->context->chain.bytes;
  if (!link->previous) chain->count = 0;
  chain->frame = frame;
  Member *member = &chain->members[chain->count++];
  *member = (Member){*link, *phase, step, sizeIn(frame->sizes, phase->tasks),
                     .work = sizeIn(frame->sizes, phase->work)};
  memcpy((void *)member->arguments, (void *)frame->arguments, (1 + (size_t)operands) * sizeof(void *));
  if (link->next) return;
  (suitsPieces(chain) ? runInPieces : runInTurn)(chain);
  for (const Member *earlier = chain->members; frame->options.observeChain && earlier < member; earlier++)
    frame->options.observeChain(frame->options.observer, earlier->step, 1e-9 * (double)earlier->nanoseconds);
}
