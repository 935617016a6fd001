// The memory of calls.
//
// A thread keeps small blocks for itself. Large ones are lent for one call and then wait among the spares,
// which all threads share. So steady calls allocate nothing, and a size that is no longer needed is given
// back.
#include "jit/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };
/// The largest block that a thread keeps.
enum { OWN_BYTES = 4 << 20 };
/// A spare serves a need down to this fraction of it.
enum { MOST_WASTE = 4 };
/// A spare is freed after this many calls without it. Threads report their calls in batches.
enum { IDLE_CALLS = 512, CALLS_IN_BATCH = 64 };

struct Spare {
  Spare *next;
  Pool memory;
  const RunProgram *user; ///< The last.
  int idleCalls;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Spare *spares;

void lockSpares(void) { pthread_mutex_lock(&lock); }
void unlockSpares(void) { pthread_mutex_unlock(&lock); }

bool poolReserve(Pool *pool, size_t bytes) {
  if (bytes <= pool->capacity) return true;
  size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
  free(pool->bytes);
  *pool = (Pool){0};
  if (bytes > SIZE_MAX / 2) return false;
  bytes = (bytes + alignment - 1) / alignment * alignment;
  pool->bytes = aligned_alloc(alignment, bytes);
  if (!pool->bytes) return false;
  if (alignment == HUGE_PAGE) madvise(pool->bytes, bytes, MADV_HUGEPAGE);
  pool->capacity = bytes;
  return true;
}

static void freeSpares(Spare *list) {
  for (Spare *next; list; list = next) {
    next = list->next;
    free(list->memory.bytes);
    free(list);
  }
}

/// The smallest that fits, or else the largest that this need outgrows; null if none is of a like size.
static Spare *takeSpare(size_t bytes) {
  Spare **best = NULL;
  lockSpares();
  for (Spare **link = &spares; *link; link = &(*link)->next) {
    size_t capacity = (*link)->memory.capacity, rival = best ? (*best)->memory.capacity : 0;
    if (capacity / MOST_WASTE > bytes || capacity < bytes / MOST_WASTE) continue;
    if (rival < bytes ? capacity > rival : capacity >= bytes && capacity < rival) best = link;
  }
  Spare *taken = best ? *best : NULL;
  if (taken) *best = taken->next;
  unlockSpares();
  return taken;
}

void spaceRelease(Space *space, const RunProgram *user) {
  Spare *spare = space->borrowed;
  if (!spare) return;
  space->borrowed = NULL;
  spare->user = user;
  spare->idleCalls = 0;
  lockSpares();
  spare->next = spares;
  spares = spare;
  unlockSpares();
}

/// Frees those that `user` had last, and those that have now been idle for too long.
static void ageSpares(int calls, const RunProgram *user) {
  Spare *expired = NULL;
  lockSpares();
  for (Spare **link = &spares, *spare; (spare = *link);) {
    spare->idleCalls += calls;
    if (spare->idleCalls <= IDLE_CALLS && spare->user != user) {
      link = &spare->next;
      continue;
    }
    *link = spare->next;
    spare->next = expired;
    expired = spare;
  }
  unlockSpares();
  freeSpares(expired);
}

void dropSpares(const RunProgram *user) { ageSpares(0, user); }

void countCall(RunContext *context) {
  if (++context->calls % CALLS_IN_BATCH == 0) ageSpares(CALLS_IN_BATCH, NULL);
}

bool spaceReserve(Space *space, size_t bytes, const RunProgram *user) {
  if (bytes <= OWN_BYTES) {
    bool isReserved = poolReserve(&space->own, bytes);
    space->bytes = space->own.bytes;
    return isReserved;
  }
  if (space->borrowed && bytes > space->borrowed->memory.capacity) spaceRelease(space, user);
  if (!space->borrowed) space->borrowed = takeSpare(bytes);
  if (!space->borrowed) space->borrowed = calloc(1, sizeof(Spare));
  if (space->borrowed && poolReserve(&space->borrowed->memory, bytes)) {
    space->bytes = space->borrowed->memory.bytes;
    return true;
  }
  free(space->borrowed);
  space->borrowed = NULL;
  return false;
}
