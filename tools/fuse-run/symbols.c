#include "symbols.h"

#include "fail.h"

#include <stdlib.h>
#include <string.h>

static Symbol *findSymbol(const Symbols *symbols, const char *name, size_t length) {
  Symbol *symbol = symbols->first;
  while (symbol && (strncmp(symbol->name, name, length) != 0 || symbol->name[length])) symbol = symbol->next;
  return symbol;
}

/// Succeeds only for the name that `whole` is.
static bool readWhole(void *whole, const char *name, int64_t *value) {
  *value = 0;
  return strcmp(whole, name) == 0;
}

static bool succeeds(FuseStatus *status) {
  bool isSuccess = !status;
  fuseStatusDestroy(status);
  return isSuccess;
}

bool isUnboundSymbol(const Symbols *symbols, FuseSize size) {
  int64_t value;
  return size.expression && !findSymbol(symbols, size.expression, strlen(size.expression)) &&
         succeeds(fuseSizeEvaluate(size, readWhole, (void *)size.expression, &value));
}

void bindSymbol(Symbols *symbols, const char *name, size_t length, int64_t value) {
  Symbol *symbol = findSymbol(symbols, name, length);
  if (!symbol) {
    symbol = allocate(1, sizeof *symbol + length + 1);
    memcpy(symbol->name, name, length);
    symbol->next = symbols->first;
    symbols->first = symbol;
  }
  symbol->value = value;
}

void freeSymbols(Symbols *symbols) {
  while (symbols->first) {
    Symbol *next = symbols->first->next;
    free(symbols->first);
    symbols->first = next;
  }
}

static bool readSymbol(void *symbols, const char *name, int64_t *value) {
  Symbol *symbol = findSymbol(symbols, name, strlen(name));
  if (!symbol) return false;
  symbol->isUsed = true;
  *value = symbol->value;
  return true;
}

bool evaluateSize(Symbols *symbols, FuseSize size, int64_t *value) {
  return succeeds(fuseSizeEvaluate(size, readSymbol, symbols, value));
}
