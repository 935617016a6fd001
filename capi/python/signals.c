// Runs Python's signal handlers during a long call, so that Ctrl-C stops it.
#include "common.h"

#include <time.h>

/// Taking the GIL from a busy thread takes about five milliseconds.
enum { POLL_MILLISECONDS = 100 };

bool isInterrupted(void *user) {
  Caller *caller = user;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000;
  if (!caller->lastPoll) caller->lastPoll = now;
  if (now - caller->lastPoll < POLL_MILLISECONDS) return false;
  caller->lastPoll = now;
  PyEval_RestoreThread(caller->thread);
  bool hasRaised = PyErr_CheckSignals() < 0;
  if (hasRaised) PyErr_Fetch(&caller->errorType, &caller->error, &caller->traceback);
  caller->thread = PyEval_SaveThread();
  return hasRaised;
}

void resumeCaller(Caller *caller) {
  PyEval_RestoreThread(caller->thread);
  if (caller->errorType) PyErr_Restore(caller->errorType, caller->error, caller->traceback);
}
