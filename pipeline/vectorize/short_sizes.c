// Finds the symbols that are worth a version of a kernel of their own.
//
// A short innermost dimension is unrolled, shuffled or left without a loop, but only if its size is a
// constant. Such sizes are channels and coordinates, which seldom change between calls.
#include "pipeline/vectorize/program.h"

#include <math.h>

/// A block of memory up to this many elements is short. A kernel with fewer iterations takes no time anyway.
static const double SHORT_BLOCK = 64, MIN_ITERATIONS = 1 << 12;

static void addShortSymbols(Expr offset, ExprList loops, ExprList *symbols) {
  EACH(loop, loops) {
    Expr step = offset->loops & bitOf(*loop) ? exprStride(offset, *loop) : NULL;
    double stride = step ? fabs(exprEstimate(step)) : INFINITY;
    if (stride * exprEstimate(extentOf(*loop)) <= SHORT_BLOCK)
      exprCollect(extentOf(*loop), EXPR_SYMBOL, symbols);
    if (stride <= MAX_SHUFFLED_STRIDE) exprCollect(step, EXPR_SYMBOL, symbols);
  }
}

ExprList findShortSymbols(Program p) {
  ExprList symbols = {0}, hinted = {0};
  if (!p.kernel->terms.exprs->hints.count) return hinted;
  simplifyLoops(&p);
  ExprList loops = programLoops(&p);
  TermList terms = programTerms(&p);
  double iterations = 0;
  EACH(store, p.stores) {
    addShortSymbols(store->offset, loops, &symbols);
    iterations = fmax(iterations, tripsOver(loops, store->offset->loops));
  }
  EACH(term, terms) {
    if ((*term)->kind == TERM_LOAD) addShortSymbols((*term)->expr, loops, &symbols);
    iterations = fmax(iterations, tripsOver(loops, (*term)->loops));
  }
  EACH(symbol, symbols)
    if (iterations >= MIN_ITERATIONS && exprHint(*symbol)) PUSH(p.kernel->terms.arena, hinted, *symbol);
  return hinted;
}
