// The checksums of stored files. The runtime links no library that has a hash.
#include "jit/runtime/format.h"

#include <string.h>

/// A bijection of the state and of the word.
static uint64_t mix(uint64_t state, const void *bytes) {
  static const uint64_t ODD_MULTIPLIER = 0x9E3779B97F4A7C15;
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  state = (state ^ word) * ODD_MULTIPLIER;
  return state ^ state >> 32;
}

uint64_t weightsChecksum(const char *bytes, size_t length) {
  uint64_t state = length;
  for (size_t at = 0; at + sizeof state <= length; at += sizeof state) state = mix(state, bytes + at);
  return state;
}

/// The lanes do not wait for each other's multiplications.
uint64_t blockChecksum(const char *bytes, size_t length) {
  enum { LANES = WEIGHT_ALIGNMENT / sizeof(uint64_t) };
  uint64_t lanes[LANES];
  for (size_t i = 0; i < LANES; i++) lanes[i] = length + i;
  for (size_t at = 0; at < length; at += sizeof lanes)
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) lanes[i] = mix(lanes[i], bytes + at + i * sizeof *lanes);
  return weightsChecksum((const char *)lanes, sizeof lanes);
}
