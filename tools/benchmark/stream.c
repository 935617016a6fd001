// The time that merely moving some bytes takes: the limit for a kernel that reads and writes as many.
// bandwidth.py compiles this for the CPU at hand.
#include <stdint.h>

typedef uint64_t Line __attribute__((vector_size(64), aligned(64)));

/// Reads and writes take turns in this many pieces for each thread, so that both streams are under way at
/// once.
enum { PIECES = 256 };

void moveLines(const Line *source, int64_t reads, Line *target, int64_t writes, int threads) {
  int64_t pieces = (int64_t)threads * PIECES;
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int64_t piece = 0; piece < pieces; piece++) {
    const Line *from = source + reads * piece / pieces, *lastRead = source + reads * (piece + 1) / pieces;
    Line *to = target + writes * piece / pieces, *lastWritten = target + writes * (piece + 1) / pieces;
    Line total = {0};
    while (from < lastRead && to < lastWritten) *to++ = total ^= *from++;
    while (from < lastRead) total ^= *from++;
    while (to < lastWritten) *to++ = total;
    __asm__ volatile("" : : "m"(total)); // So that the reads are not dropped.
  }
}
