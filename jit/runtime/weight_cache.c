// The memory in which an executable keeps what it computed from frozen inputs.
//
// A call that finds none fills a block of its own, and shares it only once it has succeeded. So no call waits
// for another, and a block that is in the list is never written.
#include "jit/runtime/shared_weights.h"

#include <pthread.h>
#include <stdlib.h>

/// A smaller buffer is not worth sharing.
enum { LEAST_SHARED_BYTES = 1 << 13 };

struct CachedWeights {
  CachedWeights *next;
  const RunProgram *program;
  uint64_t weights;
  int holders; ///< The calls that use it, and the list.
  Slab *slab;
  char **kept;    ///< By buffer.
  Piece **pieces; ///< By buffer, where it is shared.
  int bufferCount;
  char *samples; ///< After the rest of the memory; null if the call that filled it did not watch.
  size_t sampleBytes;
  void *addresses[]; ///< Of the frozen inputs.
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CachedWeights *blocks;

void lockWeightCache(void) { pthread_mutex_lock(&lock); }
void unlockWeightCache(void) { pthread_mutex_unlock(&lock); }

static void letGo(CachedWeights *block) {
  if (--block->holders) return;
  for (int i = 0; i < block->bufferCount; i++)
    if (block->pieces[i]) releasePiece(block->pieces[i]);
  releaseSlab(block->slab);
  free(block);
}

static void unlist(const RunProgram *program, const uint64_t *weights) {
  for (CachedWeights **link = &blocks, *block; (block = *link);) {
    bool isChosen = block->program == program && (!weights || block->weights == *weights);
    if (isChosen) *link = block->next;
    else link = &block->next;
    if (isChosen) letGo(block);
  }
}

void dropCachedWeights(const RunProgram *program, const uint64_t *weights) {
  lockWeightCache();
  unlist(program, weights);
  unlockWeightCache();
}

static bool serves(const CachedWeights *block, const Frame *frame) {
  const RunProgram *program = frame->program;
  if (block->program != program || block->weights != frame->options.weights) return false;
  for (int i = 0; i < program->frozen.count; i++)
    if (block->addresses[i] != frame->addresses[program->frozen.items[i]]) return false;
  return true;
}

/// Null if none is up to date; the stale one is then dropped.
static CachedWeights *holdBlock(Frame *frame) {
  lockWeightCache();
  CachedWeights *block = blocks;
  while (block && !serves(block, frame)) block = block->next;
  if (block) block->holders++;
  unlockWeightCache();
  if (block && (!frame->options.watchesFrozen ||
                (block->samples && matchesSamples(frame, block->samples, block->sampleBytes))))
    return block;
  lockWeightCache();
  if (block) letGo(block);
  unlist(frame->program, &frame->options.weights);
  unlockWeightCache();
  return NULL;
}

static CachedWeights *createBlock(const Frame *frame) {
  const RunProgram *program = frame->program;
  size_t bytes = (size_t)program->cachedBytes + (frame->options.watchesFrozen ? sampleBytes(frame) : 0);
  size_t words = (size_t)program->frozen.count + 2 * (size_t)program->bufferCount;
  CachedWeights *block = calloc(1, sizeof *block + words * sizeof(void *));
  Slab *slab = calloc(1, sizeof *slab);
  if (!block || !slab || !poolReserve(&slab->memory, bytes)) {
    free(block);
    free(slab);
    return NULL;
  }
  slab->holders = 1;
  block->slab = slab;
  block->sampleBytes = bytes - (size_t)program->cachedBytes;
  block->bufferCount = program->bufferCount;
  block->kept = (char **)(block->addresses + program->frozen.count);
  block->pieces = (Piece **)(block->kept + program->bufferCount);
  for (int i = 0; i < program->bufferCount; i++)
    if (program->buffers[i].kind == BUFFER_CACHED)
      block->kept[i] = slab->memory.bytes + program->buffers[i].value.value;
  block->program = program;
  block->weights = frame->options.weights;
  block->holders = 1;
  for (int i = 0; i < program->frozen.count; i++)
    block->addresses[i] = frame->addresses[program->frozen.items[i]];
  if (frame->options.watchesFrozen)
    takeSamples(frame, block->samples = slab->memory.bytes + program->cachedBytes);
  return block;
}

FuseStatus *takeCachedWeights(Frame *frame) {
  if (!frame->program->cachedBytes) return NULL;
  CachedWeights *block = holdBlock(frame);
  frame->isPrepared = block != NULL;
  if (!block && !(block = createBlock(frame)))
    return statusFormat(FUSE_ERROR_MEMORY, "cannot allocate %zu bytes for packed weights",
                        (size_t)frame->program->cachedBytes);
  frame->cachedWeights = block;
  frame->kept = block->kept;
  return NULL;
}

void shareResults(Frame *frame, const RunStep *step) {
  CachedWeights *block = frame->cachedWeights;
  for (int i = 0; i < step->operands.count && !frame->status; i++) {
    int number = step->operands.items[i];
    const RunBuffer *buffer = &frame->program->buffers[number];
    if (buffer->kind != BUFFER_CACHED || block->pieces[number]) continue;
    size_t length = (size_t)byteExtentOf(buffer, frame->sizes).high;
    if (length >= LEAST_SHARED_BYTES &&
        !(block->pieces[number] = sharePiece(block->slab, &block->kept[number], length)))
      frame->status = statusOutOfMemory();
  }
}

void returnCachedWeights(Frame *frame) {
  CachedWeights *block = frame->cachedWeights;
  if (!block) return;
  lockWeightCache();
  if (frame->isPrepared || frame->status) {
    letGo(block);
  } else {
    unlist(block->program, &block->weights);
    block->next = blocks;
    blocks = block;
  }
  unlockWeightCache();
}
