// The expressions come from the library, so their syntax is right and their depth is bounded.
#include "symbols.h"

#include "fail.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static size_t nameLength(const char *text) {
  size_t length = 0;
  while (isalnum((unsigned char)text[length]) || text[length] == '_') length++;
  return length;
}

static Symbol *findSymbol(const Symbols *symbols, const char *name, size_t length) {
  Symbol *symbol = symbols->first;
  while (symbol && (strncmp(symbol->name, name, length) != 0 || symbol->name[length])) symbol = symbol->next;
  return symbol;
}

bool isUnboundSymbol(const Symbols *symbols, FuseSize size) {
  if (!size.expression || isdigit((unsigned char)*size.expression)) return false;
  size_t length = nameLength(size.expression);
  return !size.expression[length] && !findSymbol(symbols, size.expression, length);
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

typedef struct {
  Symbols *symbols;
  const char *at;
  bool failed;
} Evaluator;

static bool take(Evaluator *e, const char *token) {
  e->at += strspn(e->at, " ");
  if (strncmp(e->at, token, strlen(token)) != 0) return false;
  e->at += strlen(token);
  return true;
}

static int64_t evaluateSum(Evaluator *e);

static int64_t evaluateWord(Evaluator *e) {
  const char *word = e->at;
  size_t length = nameLength(word);
  e->at += length;
  if (isdigit((unsigned char)*word)) return strtoll(word, NULL, 10);
  Symbol *symbol = findSymbol(e->symbols, word, length);
  e->failed |= !symbol;
  if (symbol) symbol->isUsed = true;
  return symbol ? symbol->value : 0;
}

static int64_t evaluateFactor(Evaluator *e) {
  if (take(e, "-")) {
    int64_t negated = evaluateFactor(e);
    e->failed |= __builtin_sub_overflow(0, negated, &negated);
    return negated;
  }
  bool isMinimum = take(e, "min(");
  if (!isMinimum && !take(e, "max(") && !take(e, "(")) return evaluateWord(e);
  int64_t value = evaluateSum(e);
  if (take(e, ",")) {
    int64_t other = evaluateSum(e);
    if ((other < value) == isMinimum) value = other;
  }
  e->failed |= !take(e, ")");
  return value;
}

/// The library prints remainders in terms of `//`.
static int64_t evaluateProduct(Evaluator *e) {
  int64_t value = evaluateFactor(e);
  for (;;) {
    bool multiplies = take(e, "*");
    if (!multiplies && !take(e, "//")) return value;
    int64_t operand = evaluateFactor(e);
    if (multiplies) e->failed |= __builtin_mul_overflow(value, operand, &value);
    else if (operand <= 0) e->failed = true;
    else value = value / operand - (value % operand < 0);
  }
}

static int64_t evaluateSum(Evaluator *e) {
  int64_t value = evaluateProduct(e);
  for (;;) {
    bool adds = take(e, "+");
    if (!adds && !take(e, "-")) return value;
    int64_t operand = evaluateProduct(e);
    e->failed |= adds ? __builtin_add_overflow(value, operand, &value)
                      : __builtin_sub_overflow(value, operand, &value);
  }
}

bool evaluateSize(Symbols *symbols, FuseSize size, int64_t *value) {
  Evaluator evaluator = {symbols, size.expression, false};
  *value = size.expression ? evaluateSum(&evaluator) : size.value;
  return !evaluator.failed && (!size.expression || !*evaluator.at);
}
