// Unrolls short loops that only choose among values, so that what those values share is computed once.
#include "pipeline/vectorize/program.h"

enum { MAX_CHOICES = 8, MAX_STORES = 64 };

static bool onlyChooses(const Program *p, TermList terms, Expr loop) {
  Expr extent = extentOf(loop);
  bool chooses = false;
  if (!exprIsConstant(extent) || extent->value > MAX_CHOICES || extent->value * p->stores.count > MAX_STORES)
    return false;
  EACH(store, p->stores)
    if (isContiguous(store->offset, loop) || store->offset->hasOpaque) return false;
  EACH(item, terms) {
    Term term = *item;
    if (!term->expr || !(term->loops & bitOf(loop))) continue;
    if (term->kind != TERM_CONDITION || term->loops != bitOf(loop)) return false;
    chooses = true;
  }
  return chooses;
}

void unrollChoices(Program *p) {
  Terms *t = &p->kernel->terms;
  ExprList loops = isPointwise(p) ? p->shared : (ExprList){0};
  EACH(loop, loops) {
    if (!onlyChooses(p, programTerms(p), *loop)) continue;
    StoreList copies = {0};
    for (int i = 0; i < extentOf(*loop)->value; i++) {
      Rewriter *r = rewriterCreate(t);
      replaceLoop(r, *loop, exprConstant(t->exprs, i), 0, NULL);
      StoreList copy = rewriteStores(r, p->stores);
      EACH(store, copy) PUSH(t->arena, copies, *store);
    }
    p->stores = copies;
    p->shared = withoutLoops(t->arena, p->shared, bitOf(*loop));
  }
}
