// Runs Python's signal handlers during a long call, so that Ctrl-C stops it.
#include "native.h"

#include <time.h>

/// Taking the GIL from a busy thread takes about five milliseconds.
enum { POLL_MILLISECONDS = 100 };

bool isInterrupted(void *user) {
  Host *host = user;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000;
  if (!host->lastPoll) host->lastPoll = now;
  if (now - host->lastPoll < POLL_MILLISECONDS) return false;
  host->lastPoll = now;
  PyEval_RestoreThread(host->thread);
  bool hasRaised = PyErr_CheckSignals() < 0;
  if (hasRaised) PyErr_Fetch(&host->errorType, &host->error, &host->traceback);
  host->thread = PyEval_SaveThread();
  return hasRaised;
}
