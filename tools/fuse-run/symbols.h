// The values of a graph's symbols, and of the size expressions in its input types.
#pragma once

#include <fuse-mlir/graph.h>

typedef struct Symbol {
  struct Symbol *next;
  int64_t value;
  bool isUsed; ///< Whether some size has been evaluated with it.
  char name[];
} Symbol;

typedef struct {
  Symbol *first;
} Symbols;

/// Whether `size` is one symbol alone, and that has no value yet.
bool isUnboundSymbol(const Symbols *symbols, FuseSize size);

/// Hides any earlier value of the name.
void bindSymbol(Symbols *symbols, const char *name, size_t length, int64_t value);

/// False if a symbol has no value, or the arithmetic overflows.
bool evaluateSize(Symbols *symbols, FuseSize size, int64_t *value);

void freeSymbols(Symbols *symbols);
