#include "dialect/support/arena.h"

#include "dialect/support/text.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

// AddressSanitizer sees the ends only of what malloc gives, so under it each allocation is a chunk.
#ifdef FUSE_SANITIZE
enum { CHUNK_BYTES = 0 };
#else
enum { CHUNK_BYTES = 64 << 10 };
#endif

typedef struct Chunk {
  struct Chunk *previous;
  size_t used, capacity;
  alignas(max_align_t) char bytes[];
} Chunk;

struct Arena {
  Chunk *chunk;
  jmp_buf *guard;
};

Arena *arenaCreate(void) { return calloc(1, sizeof(Arena)); }

void arenaDestroy(Arena *arena) {
  if (!arena) return;
  for (Chunk *chunk = arena->chunk, *previous; chunk; chunk = previous) {
    previous = chunk->previous;
    free(chunk);
  }
  free(arena);
}

bool arenaGuard(Arena *arena, void (*work)(void *data), void *data) {
  jmp_buf guard;
  jmp_buf *outer = arena->guard;
  arena->guard = &guard;
  if (setjmp(guard)) {
    arena->guard = outer;
    return false;
  }
  work(data);
  arena->guard = outer;
  return true;
}

typedef struct {
  void (*work)(Arena *arena, void *data);
  Arena *arena;
  void *data;
} Job;

static void runJob(void *data) {
  Job *job = data;
  job->work(job->arena, job->data);
}

bool withArena(void (*work)(Arena *arena, void *data), void *data) {
  Job job = {work, arenaCreate(), data};
  bool finished = job.arena && arenaGuard(job.arena, runJob, &job);
  arenaDestroy(job.arena);
  return finished;
}

void *arenaAllocate(Arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > (size_t)-1 / 2) longjmp(*arena->guard, 1);
  bytes = (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
  Chunk *chunk = arena->chunk;
  if (!chunk || chunk->capacity - chunk->used < bytes) {
    size_t capacity = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
    chunk = malloc(sizeof(Chunk) + capacity);
    if (!chunk) longjmp(*arena->guard, 1);
    *chunk = (Chunk){arena->chunk, 0, capacity};
    arena->chunk = chunk;
  }
  chunk->used += bytes;
  return memset(chunk->bytes + chunk->used - bytes, 0, bytes);
}

void *arenaCopy(Arena *arena, const void *items, size_t count, size_t size) {
  void *copy = arenaAllocate(arena, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

char *arenaString(Arena *arena, const char *text, size_t length) {
  char *copy = NEW(arena, char, length + 1);
  return length ? memcpy(copy, text, length) : copy;
}

char *arenaFormat(Arena *arena, const char *format, ...) {
  Text text = {.arena = arena};
  va_list arguments;
  va_start(arguments, format);
  textFormatList(&text, format, arguments);
  va_end(arguments);
  return textString(&text);
}

void *listGrow(Arena *arena, void *items, int count, int *capacity, size_t size) {
  if (count < *capacity) return items;
  *capacity = 2 * count + 4;
  void *grown = arenaAllocate(arena, (size_t)*capacity, size);
  return count ? memcpy(grown, items, (size_t)count * size) : grown;
}
