#include "pipeline/schedule/contraction.h"

#include "pipeline/linalg/scalar_ops.h"

/// With `mayNest`, it may have one other inside it, which is then `*inner`.
static Term onlyReduction(const Program *p, bool mayNest, Term *inner) {
  TermList terms = programTerms(p);
  Term found = NULL;
  EACH(store, p->stores)
    if (store->loops.count) return NULL;
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    if (found &&
        !(mayNest && found == *inner && (found->loops & bitsOf((*term)->over)) && (*term)->level > 1))
      return NULL;
    if (!found) *inner = *term;
    found = *term;
  }
  return found;
}

static const char *findStreams(const Program *p, bool mayNest, Contraction *c) {
  Term inner = NULL;
  c->sum = p->isOrdered ? NULL : onlyReduction(p, mayNest, &inner);
  if (!c->sum || !p->shared.count || c->sum->loops != bitsOf(p->shared))
    return "it is not one reduction for each element of its results";
  static const char NO_STREAMS[] = "its reduction does not combine two operands";
  // The streams meet in a product, or in a difference that is then squared, and so on.
  Term meeting = inner->operands[0];
  while (meeting->kind == TERM_OP && (meeting->count == 1 || meeting->operands[0] == meeting->operands[1]))
    meeting = meeting->operands[0];
  if (meeting->kind != TERM_OP || meeting->count != 2) return NO_STREAMS;
  bool swaps = !(meeting->operands[1]->loops & bitOf(p->shared.items[p->shared.count - 1]));
  c->left = meeting->operands[swaps];
  c->right = meeting->operands[!swaps];
  LoopSet k = bitsOf(inner->over);
  return (c->left->loops & k) && (c->right->loops & k) ? NULL : NO_STREAMS;
}

const char *findContraction(const Program *p, Contraction *c) { return findStreams(p, false, c); }
const char *findGroupedContraction(const Program *p, Contraction *c) { return findStreams(p, true, c); }

const char *findTileable(const Program *p, int neededLoops, Contraction *c) {
  const char *refusal = findContraction(p, c);
  if (refusal) return refusal;
  if (!hasSpareLoops(p, neededLoops)) return "it has too many loops";
  if (boundingLoops(programLoops(p))) return "the extent of one of its loops depends on another";
  return mlirTypeEqual(c->sum->type, p->kernel->terms.always->type) ? "it reduces truth values" : NULL;
}

bool isSumOfProducts(const Contraction *c) {
  Term product = c->sum->operands[0];
  bool isReal = termIs(c->sum, "arith.addf") && termIs(product, "arith.mulf");
  bool isWhole =
      termIs(c->sum, "arith.addi") && (termIs(product, "arith.muli") || termIs(product, DOT_PRODUCT));
  return (isReal || isWhole) && product->operands[0] != product->operands[1];
}
