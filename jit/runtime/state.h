// The state of one instance of an export: the inputs that it keeps from run to run.
#pragma once

#include "jit/runtime/runtime.h"

#include <pthread.h>

typedef struct {
  const RunBuffer *buffer;
  char number[sizeof "state" + 10]; ///< Stands for a name that it does not have.
  FuseLayout layout;
  DLTensor tensor;
} StateTensor;

struct State {
  State *next, **link;
  pthread_mutex_t turn; ///< Is held for the length of a run.
  bool isSpoiled;       ///< From when kernels start until they have all succeeded.
  Pool memory;
  int count;
  StateTensor tensors[]; ///< In the order of the inputs.
};

/// `*result` is null for a program that has none. The caller destroys it even after a failure.
FuseStatus *createState(const RunProgram *program, State **result);

// These take null too.

void destroyState(State *state);
FuseStatus *resetState(const RunProgram *program, State *state);
/// Waits for other threads. After a failure there is no turn to end.
FuseStatus *beginTurn(State *state);
void endTurn(State *state);
