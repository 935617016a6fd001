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
  void *addresses[]; ///< Of the frozen inputs.
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KeptBlock *blocks;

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
  pthread_mutex_lock(&lock);
  unlist(program, weights);
  pthread_mutex_unlock(&lock);
}

static bool serves(const KeptBlock *block, const Frame *frame) {
  const RunProgram *program = frame->program;
  if (block->program != program || block->weights != frame->options.weights) return false;
  for (int i = 0; i < program->frozen.count; i++)
    if (block->addresses[i] != frame->addresses[program->frozen.items[i]]) return false;
  return true;
}

FuseStatus *takeKept(Frame *frame) {
  const RunProgram *program = frame->program;
  if (!program->keptBytes) return NULL;
  pthread_mutex_lock(&lock);
  KeptBlock *block = blocks;
  while (block && !serves(block, frame)) block = block->next;
  if (block) block->holders++;
  else unlist(program, &frame->options.weights);
  pthread_mutex_unlock(&lock);
  frame->isPrepared = block != NULL;
  if (!block) {
    block = calloc(1, sizeof *block + (size_t)program->frozen.count * sizeof *block->addresses);
    if (!block || !poolReserve(&block->memory, (size_t)program->keptBytes)) {
      free(block);
      return statusFormat(FUSE_ERROR_MEMORY, "cannot allocate %zu bytes for packed weights",
                          (size_t)program->keptBytes);
    }
    block->program = program;
    block->weights = frame->options.weights;
    block->holders = 1;
    for (int i = 0; i < program->frozen.count; i++)
      block->addresses[i] = frame->addresses[program->frozen.items[i]];
  }
  frame->keptBlock = block;
  frame->kept = block->memory.bytes;
  return NULL;
}

void returnKept(Frame *frame) {
  KeptBlock *block = frame->keptBlock;
  if (!block) return;
  pthread_mutex_lock(&lock);
  if (frame->isPrepared || frame->status) {
    letGo(block);
  } else {
    unlist(block->program, &block->weights);
    block->next = blocks;
    blocks = block;
  }
  pthread_mutex_unlock(&lock);
}
