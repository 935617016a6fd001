// Keeps OpenMP's threads for a run of kernels. Handing them a phase takes a fifth of the time of a parallel
// region.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Crew Crew;
typedef void (*Share)(void *data, int member, int team);

/// Memory that the next phase will read. Threads are assumed to divide it evenly, and in order.
typedef struct {
  int count;
  struct {
    const char *start;
    size_t bytes;
  } streams[4];
} Upcoming;

/// Calls `lead` on this thread, with a crew of up to `threads` that waits for its phases.
void withCrew(int threads, void (*lead)(Crew *crew, void *data), void *data);
/// Returns once every member has run its share. Those that have to wait start to fetch what is upcoming.
void runOnCrew(Crew *crew, Share share, void *data, const Upcoming *upcoming);
