// Reads an export's file of weights. It is not mapped, since a mapped file that is cut short kills the
// process.
#include "jit/runtime/format.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/// The runtime links no library that has a hash. Each step is a bijection of the state and of the word.
uint64_t weightsChecksum(const char *bytes, size_t length) {
  static const uint64_t ODD_MULTIPLIER = 0x9E3779B97F4A7C15;
  uint64_t state = length, word;
  for (size_t at = 0; at + sizeof word <= length; at += sizeof word) {
    memcpy(&word, bytes + at, sizeof word);
    state = (state ^ word) * ODD_MULTIPLIER;
    state ^= state >> 32;
  }
  return state;
}

FuseStatus *readWeights(const char *path, size_t length, uint64_t checksum, Pool *pool) {
  if (!poolReserve(pool, length))
    return statusFormat(FUSE_ERROR_MEMORY, "%s: cannot allocate %zu bytes for the weights", path, length);
  FILE *file = fopen(path, "rbe");
  if (!file) return statusFormat(FUSE_ERROR_FILE, "%s: %s", path, strerror(errno));
  size_t count = fread(pool->bytes, 1, length, file);
  bool isLonger = count == length && fgetc(file) != EOF;
  FuseStatus *status = ferror(file) ? statusFormat(FUSE_ERROR_FILE, "%s: %s", path, strerror(errno)) : NULL;
  (void)fclose(file);
  if (status) return status;
  if (count < strlen(WEIGHTS_MAGIC) || memcmp(pool->bytes, WEIGHTS_MAGIC, strlen(WEIGHTS_MAGIC)) != 0)
    return statusFormat(FUSE_ERROR_FILE, "%s: this is not a file of weights", path);
  if (count < length || isLonger || weightsChecksum(pool->bytes, length) != checksum)
    return statusFormat(FUSE_ERROR_FILE, "%s: the weights are damaged, or were not exported with this code",
                        path);
  return NULL;
}
