#include "jit/runtime/crew.h"

#include "jit/runtime/abi.h"
#include "jit/runtime/openmp.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/// A thread spins for some hundreds of microseconds, and then leaves its core to others.
enum { SPINS = 1 << 13 };
/// A waiting thread fetches its share in so many rounds, of which each takes about as long as a miss.
enum { FETCH_ROUNDS = 128, ROUND_BYTES = 1024 };

/// A number that threads wait on. It only rises.
typedef struct {
  atomic_uint value;
  atomic_int sleepers;
} Counter;

struct Crew {
  alignas(CACHE_LINE) Counter started; ///< Phases.
  Share share;                         ///< Null to dismiss the crew.
  void *data;
  Upcoming upcoming;
  alignas(CACHE_LINE) Counter finished; ///< Shares of the other members.
  alignas(CACHE_LINE) int size;
  unsigned awaited;
};

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

static void advance(Counter *counter) {
  atomic_fetch_add(&counter->value, 1);
  if (atomic_load(&counter->sleepers))
    syscall(SYS_futex, &counter->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/// The streams advance in proportion, as those of codes and of their scales do.
static void fetch(const Upcoming *upcoming, int member, int team, size_t round) {
  size_t total = 0;
  for (int i = 0; i < upcoming->count; i++) total += upcoming->streams[i].bytes;
  for (int i = 0; i < upcoming->count; i++) {
    size_t bytes = upcoming->streams[i].bytes, own = bytes / (size_t)team;
    size_t step = (bytes * ROUND_BYTES / total / CACHE_LINE + 1) * CACHE_LINE;
    for (size_t at = round * step; at < (round + 1) * step && at < own; at += CACHE_LINE)
      __builtin_prefetch(upcoming->streams[i].start + own * (size_t)member + at, 0, 2);
  }
}

static void waitFor(Counter *counter, unsigned wanted, const Upcoming *upcoming, int member, int team) {
  unsigned seen;
  fetch(upcoming, member, team, 0);
  for (size_t spins = 1; (seen = atomic_load_explicit(&counter->value, memory_order_acquire)) != wanted;
       spins++) {
    if (spins < FETCH_ROUNDS && upcoming->count) {
      fetch(upcoming, member, team, spins);
    } else if (spins < SPINS) {
      relax();
    } else {
      atomic_fetch_add(&counter->sleepers, 1);
      syscall(SYS_futex, &counter->value, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
      atomic_fetch_sub(&counter->sleepers, 1);
    }
  }
}

static void serve(Crew *crew, int member, int team) {
  Upcoming upcoming = {0};
  for (unsigned phase = 1;; phase++) {
    waitFor(&crew->started, phase, &upcoming, member, team);
    if (!crew->share) return;
    upcoming = crew->upcoming;
    crew->share(crew->data, member, team);
    advance(&crew->finished);
  }
}

void runOnCrew(Crew *crew, Share share, void *data, const Upcoming *upcoming) {
  crew->share = share;
  crew->data = data;
  crew->upcoming = *upcoming;
  advance(&crew->started);
  share(data, 0, crew->size);
  waitFor(&crew->finished, crew->awaited += (unsigned)crew->size - 1, upcoming, 0, crew->size);
}

void withCrew(int threads, void (*lead)(Crew *crew, void *data), void *data) {
  Crew crew = {0};
#pragma omp parallel num_threads(threads)
  {
    if (omp_get_thread_num()) {
      serve(&crew, omp_get_thread_num(), omp_get_num_threads());
    } else {
      crew.size = omp_get_num_threads();
      lead(&crew, data);
      crew.share = NULL;
      advance(&crew.started);
    }
  }
}
