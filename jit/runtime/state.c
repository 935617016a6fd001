#include "jit/runtime/state.h"

#include "jit/runtime/format.h"
#include "jit/runtime/weights.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// All that exist, for a forked child: the threads whose turn it was are not there to end it.
static State *states;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void lockStates(void) { pthread_mutex_lock(&lock); }
static void unlockStates(void) { pthread_mutex_unlock(&lock); }

static void clearTurn(State *state) {
  state->turn = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
}

static void clearTurns(void) {
  for (State *state = states; state; state = state->next) clearTurn(state);
  unlockStates();
}

__attribute__((constructor)) static void watchForks(void) {
  pthread_atfork(lockStates, unlockStates, clearTurns);
}

FuseStatus *createState(const RunProgram *program, State **result) {
  size_t count = 0, bytes = WEIGHT_ALIGNMENT; // So that empty tensors have addresses too.
  const RunBuffer *end = program->buffers + program->inputCount;
  for (const RunBuffer *buffer = program->buffers; buffer < end; buffer++) {
    count += buffer->isState;
    bytes += buffer->isState ? storedBytes(buffer) : 0;
  }
  State *state = *result = count ? calloc(1, sizeof *state + count * sizeof *state->tensors) : NULL;
  if (!state) return count ? statusOutOfMemory() : NULL;
  clearTurn(state);
  lockStates();
  if ((state->next = states)) states->link = &state->next;
  state->link = &states;
  states = state;
  unlockStates();
  if (!poolReserve(&state->memory, bytes))
    return statusFormat(FUSE_ERROR_MEMORY, "cannot allocate %zu bytes for the state", bytes);
  char *next = state->memory.bytes;
  for (const RunBuffer *buffer = program->buffers; buffer < end; buffer++) {
    if (!buffer->isState) continue;
    StateTensor *kept = &state->tensors[state->count++];
    *kept = (StateTensor){buffer, .layout = layoutOf(buffer, NULL)};
    (void)snprintf(kept->number, sizeof kept->number, "state%u", (unsigned)state->count - 1);
    kept->tensor = tensorWithLayout(next - byteExtentOf(buffer, NULL).low, &kept->layout);
    next += storedBytes(buffer);
  }
  return resetState(program, state);
}

void destroyState(State *state) {
  if (!state) return;
  lockStates();
  if (state->next) state->next->link = state->link;
  *state->link = state->next;
  unlockStates();
  free(state->memory.bytes);
  free(state);
}

FuseStatus *beginTurn(State *state) {
  if (!state || !pthread_mutex_lock(&state->turn)) return NULL;
  return statusFormat(FUSE_ERROR_STATE, "the state is in use by the run that this was called from");
}

void endTurn(State *state) {
  if (state) pthread_mutex_unlock(&state->turn);
}

FuseStatus *resetState(const RunProgram *program, State *state) {
  FuseStatus *status = beginTurn(state);
  if (status || !state) return status;
  uint64_t stamp = 0;
  state->isSpoiled = true;
  status = checkWeights(program->weights, &stamp);
  for (const StateTensor *kept = state->tensors; !status && kept < state->tensors + state->count; kept++) {
    const char *initial = kept->buffer->global;
    int64_t low = byteExtentOf(kept->buffer, NULL).low;
    if (initial) memcpy((char *)kept->tensor.data + low, initial + low, storedBytes(kept->buffer));
    else memset((char *)kept->tensor.data + low, 0, storedBytes(kept->buffer));
  }
  if (!status) status = checkWeightsStayed(program->weights, stamp);
  state->isSpoiled = status != NULL;
  endTurn(state);
  return status;
}
