#include "pipeline/schedule/contraction.h"

static Term onlyReduction(const Program *p) {
  TermList terms = programTerms(p);
  Term found = NULL;
  EACH(store, p->stores)
    if (store->loops.count) return NULL;
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    if (found) return NULL;
    found = *term;
  }
  return found;
}

const char *findContraction(const Program *p, Contraction *c) {
  c->sum = p->isOrdered ? NULL : onlyReduction(p);
  if (!c->sum || !p->shared.count || c->sum->loops != bitsOf(p->shared))
    return "it is not one reduction for each element of its results";
  static const char NO_STREAMS[] = "its reduction does not combine two operands";
  // The streams meet in a product, or in a difference that is then squared, and so on.
  Term meeting = c->sum->operands[0];
  while (meeting->kind == TERM_OP && (meeting->count == 1 || meeting->operands[0] == meeting->operands[1]))
    meeting = meeting->operands[0];
  if (meeting->kind != TERM_OP || meeting->count != 2) return NO_STREAMS;
  bool swaps = !(meeting->operands[1]->loops & bitOf(p->shared.items[p->shared.count - 1]));
  c->left = meeting->operands[swaps];
  c->right = meeting->operands[!swaps];
  LoopSet k = bitsOf(c->sum->over);
  return (c->left->loops & k) && (c->right->loops & k) ? NULL : NO_STREAMS;
}

const char *findTileable(const Program *p, int neededLoops, Contraction *c) {
  const char *refusal = findContraction(p, c);
  if (refusal) return refusal;
  if (!hasSpareLoops(p, neededLoops)) return "it has too many loops";
  if (boundingLoops(programLoops(p))) return "the extent of one of its loops depends on another";
  return mlirTypeEqual(c->sum->type, p->kernel->terms.always->type) ? "it reduces truth values" : NULL;
}
