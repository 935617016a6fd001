// The memory in which an executable keeps what it computed from frozen inputs.
//
// A call that finds none fills a block of its own, and shares it only once it has succeeded. So no call waits
// for another, and a block that is in the list is never written.
#include "jit/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

struct KeptBlock {
  KeptBlock *next;
  const RunProgram *program;
  uint64_t weights;
  int holders; ///< The calls that use it, and the list.
  Pool memory;
  char *samples;     ///< After the rest of the memory; null if the call that filled it did not watch.
  void *addresses[]; ///< Of the frozen inputs.
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KeptBlock *blocks;

void lockKept(void) { pthread_mutex_lock(&lock); }
void unlockKept(void) { pthread_mutex_unlock(&lock); }

static void letGo(KeptBlock *block) {
  if (--block->holders) return;
  free(block->memory.bytes);
  free(block);
}

static void unlist(const RunProgram *program, const uint64_t *weights) {
  for (KeptBlock **link = &blocks, *block; (block = *link);) {
    bool isChosen = block->program == program && (!weights || block->weights == *weights);
    if (isChosen) *link = block->next;
    else link = &block->next;
    if (isChosen) letGo(block);
  }
}

void dropKept(const RunProgram *program, const uint64_t *weights) {
  lockKept();
  unlist(program, weights);
  unlockKept();
}

static bool serves(const KeptBlock *block, const Frame *frame) {
  const RunProgram *program = frame->program;
  if (block->program != program || block->weights != frame->options.weights) return false;
  for (int i = 0; i < program->frozen.count; i++)
    if (block->addresses[i] != frame->addresses[program->frozen.items[i]]) return false;
  return true;
}

/// Null if none is up to date; the stale one is then dropped.
static KeptBlock *holdBlock(const Frame *frame) {
  lockKept();
  KeptBlock *block = blocks;
  while (block && !serves(block, frame)) block = block->next;
  if (block) block->holders++;
  unlockKept();
  if (block && (!frame->options.watchesFrozen || (block->samples && matchesSamples(frame, block->samples))))
    return block;
  lockKept();
  if (block) letGo(block);
  unlist(frame->program, &frame->options.weights);
  unlockKept();
  return NULL;
}

static KeptBlock *createBlock(const Frame *frame) {
  const RunProgram *program = frame->program;
  size_t bytes = (size_t)program->keptBytes + (frame->options.watchesFrozen ? sampleBytes(frame) : 0);
  KeptBlock *block = calloc(1, sizeof *block + (size_t)program->frozen.count * sizeof *block->addresses);
  if (!block || !poolReserve(&block->memory, bytes)) {
    free(block);
    return NULL;
  }
  block->program = program;
  block->weights = frame->options.weights;
  block->holders = 1;
  for (int i = 0; i < program->frozen.count; i++)
    block->addresses[i] = frame->addresses[program->frozen.items[i]];
  if (frame->options.watchesFrozen)
    takeSamples(frame, block->samples = block->memory.bytes + program->keptBytes);
  return block;
}

FuseStatus *takeKept(Frame *frame) {
  if (!frame->program->keptBytes) return NULL;
  KeptBlock *block = holdBlock(frame);
  frame->isPrepared = block != NULL;
  if (!block && !(block = createBlock(frame)))
    return statusFormat(FUSE_ERROR_MEMORY, "cannot allocate %zu bytes for packed weights",
                        (size_t)frame->program->keptBytes);
  frame->keptBlock = block;
  frame->kept = block->memory.bytes;
  return NULL;
}

void returnKept(Frame *frame) {
  KeptBlock *block = frame->keptBlock;
  if (!block) return;
  lockKept();
  if (frame->isPrepared || frame->status) {
    letGo(block);
  } else {
    unlist(block->program, &block->weights);
    block->next = blocks;
    blocks = block;
  }
  unlockKept();
}
