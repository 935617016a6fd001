#include "jit/runtime/shared_weights.h"

#include "jit/runtime/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FINGERPRINT_BYTES = 1024 };

struct Piece {
  Piece *next, **link;
  Slab *slab;
  char *bytes;
  size_t length;
  uint64_t fingerprint;
  int holders;
};

static Piece *pieces;

static void discard(char *bytes, size_t length) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes % page;
  if (length >= skipped + page) madvise(bytes + skipped, (length - skipped) / page * page, MADV_DONTNEED);
}

void releaseSlab(Slab *slab) {
  if (--slab->holders) return;
  free(slab->memory.bytes);
  free(slab);
}

void releasePiece(Piece *piece) {
  if (--piece->holders) return;
  if (piece->next) piece->next->link = piece->link;
  *piece->link = piece->next;
  if (piece->slab->holders > 1) discard(piece->bytes, piece->length);
  releaseSlab(piece->slab);
  free(piece);
}

static uint64_t fingerprintOf(const char *bytes, size_t length) {
  size_t part = length < FINGERPRINT_BYTES ? length / WEIGHT_ALIGNMENT * WEIGHT_ALIGNMENT : FINGERPRINT_BYTES;
  return weightsChecksum(bytes, part) ^ 3 * weightsChecksum(bytes + (length - part) / 2, part);
}

Piece *sharePiece(Slab *slab, char **bytes, size_t length) {
  uint64_t fingerprint = fingerprintOf(*bytes, length);
  lockWeightCache();
  Piece *piece = pieces;
  while (piece && (piece->length != length || piece->fingerprint != fingerprint)) piece = piece->next;
  if (piece) piece->holders++;
  unlockWeightCache();
  if (piece && memcmp(piece->bytes, *bytes, length) == 0) {
    discard(*bytes, length);
    *bytes = piece->bytes;
    return piece;
  }
  Piece *own = malloc(sizeof *own);
  lockWeightCache();
  if (piece) releasePiece(piece);
  if (own) {
    *own = (Piece){pieces, &pieces, slab, *bytes, length, fingerprint, 1};
    if (pieces) pieces->link = &own->next;
    pieces = own;
    slab->holders++;
  }
  unlockWeightCache();
  return own;
}
