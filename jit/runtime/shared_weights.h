// Lets executables share what they have packed from the same weights.
//
// Each packs into a slab of its own. A finished buffer whose bytes another slab already has is then given
// back to the system. Only contents are compared, so a buffer can never be stale, wherever its weights lay.
#pragma once

#include "jit/runtime/runtime.h"

/// One allocation. It is freed with its last holder: its maker, or a piece of it.
typedef struct {
  Pool memory;
  int holders;
} Slab;

/// A finished buffer, which is never written again.
typedef struct Piece Piece;

/// Returns a held piece with these bytes, which lie in `slab`; and where it has them. Null if there is no
/// memory.
Piece *sharePiece(Slab *slab, char **bytes, size_t length);

// These need the lock of the weight cache.

void releasePiece(Piece *piece);
void releaseSlab(Slab *slab);
