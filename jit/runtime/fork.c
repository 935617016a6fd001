// Lets a forked child run what its parent ran. Only the forking thread lives on in the child, so no lock may
// be held by another, and OpenMP must not count on that thread's team.
#include "jit/runtime/openmp.h"
#include "jit/runtime/runtime.h"

#include <pthread.h>

/// Each process starts a new team when it next needs one.
static void beforeFork(void) {
  omp_pause_resource_all(OMP_PAUSE_SOFT);
  lockWeightCache();
  lockSpares();
}

static void afterFork(void) {
  unlockSpares();
  unlockWeightCache();
}

/// At load time, since the host may have a team of its own before it first runs a graph.
__attribute__((constructor)) static void watchForks(void) {
  pthread_atfork(beforeFork, afterFork, afterFork);
}
