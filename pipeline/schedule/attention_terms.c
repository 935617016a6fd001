#include "pipeline/schedule/attention_terms.h"

enum { NEEDED_LOOPS = 28 };

static bool matchWeighted(AttentionTerms *a, Term sum) {
  Terms *t = &a->p->kernel->terms;
  Term element = sum->operands[0];
  if (!termIs(sum, SUM) || !termIs(element, "arith.mulf") || !termIs(element->operands[0], "math.exp"))
    return false;
  Term weight = element->operands[0], shifted = weight->operands[0];
  if (!termIs(shifted, "arith.subf")) return false;
  a->weighted = sum;
  a->keys = sum->over;
  a->value = element->operands[1];
  a->score = shifted->operands[0];
  a->shift = shifted->operands[1];
  a->total = termReduce(t, SUM, weight, a->keys);
  a->greatest = termReduce(t, MAXIMUM, a->score, a->keys);
  Term isHidden = termOp(t, "arith.cmpf", t->always->type, FLOAT_OEQ, 2,
                         (Term[]){a->greatest, termIdentity(t, MAXIMUM, sum->type)});
  return a->shift == termSelect(t, isHidden, termZero(t, sum->type), a->greatest) && !a->value->level;
}

static bool matchProduct(AttentionTerms *a, TermList terms) {
  EACH(item, terms) {
    Term term = *item;
    if (term->kind != TERM_REDUCE || term == a->weighted || term == a->total || term == a->greatest) continue;
    if (a->product || term->level != 1 || !termIs(term, SUM) || !termIs(term->operands[0], "arith.mulf"))
      return false;
    a->product = term;
    a->query = term->operands[0]->operands[0];
    a->key = term->operands[0]->operands[1];
  }
  return a->product && (a->product->loops & bitsOf(a->keys)) && !(a->query->loops & bitsOf(a->keys));
}

/// As the loop over queries. One that surely fills the vectors beats a size that only might.
static double fitnessOf(Expr extent) {
  enum { ENOUGH_QUERIES = 64 };
  return extent->low >= ENOUGH_QUERIES ? exprEstimate(extent) + INT32_MAX : exprEstimate(extent);
}

bool findAttention(Program *p, AttentionTerms *a) {
  *a = (AttentionTerms){.p = p};
  if (p->isOrdered || isPointwise(p)) return false;
  Terms *t = &p->kernel->terms;
  TermList terms = programTerms(p);
  bool found = false;
  EACH(term, terms)
    found = found || ((*term)->kind == TERM_REDUCE && (*term)->level == 3 && matchWeighted(a, *term));
  ExprList loops = programLoops(p);
  if (!found || !matchProduct(a, terms) || !hasSpareLoops(p, NEEDED_LOOPS) || boundingLoops(loops))
    return false;
  LoopSet reduced = bitsOf(a->keys) | bitsOf(a->product->over), written = 0;
  EACH(store, p->stores) written |= store->offset->loops;
  if (reduced & written) return false;
  EACH(store, p->stores) {
    // The features are the innermost loops of a store, unless they are its own.
    ExprList own = store->loops.count ? store->loops : withoutLoops(t->arena, p->shared, a->total->loops);
    if (!(store->value->loops & bitsOf(own))) continue;
    if (a->features.count && bitsOf(own) != bitsOf(a->features)) return false;
    a->features = own;
  }
  if (!a->features.count || (a->score->loops & bitsOf(a->features))) return false;
  a->outer = withoutLoops(t->arena, p->shared, bitsOf(a->features));
  a->row = exprConstant(t->exprs, 0);
  EACH(loop, a->outer) {
    bool isQuery = *loop != p->keyChunk && !((a->key->loops | a->value->loops) & bitOf(*loop));
    if (isQuery && fitnessOf(extentOf(*loop)) >= fitnessOf(iterationsOf(a->row))) a->row = *loop;
  }
  return true;
}
