#include "pipeline/terms/unroll.h"

#include "pipeline/terms/access.h"
#include "pipeline/terms/tiling.h"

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

/// Gives each position of the loop stores of its own.
static void unrollLoop(Program *p, Expr loop) {
  Terms *t = &p->kernel->terms;
  StoreList copies = {0};
  for (int i = 0; i < extentOf(loop)->value; i++) {
    Rewriter *r = rewriterCreate(t);
    replaceLoop(r, loop, exprConstant(t->exprs, i), 0, NULL);
    StoreList copy = rewriteStores(r, p->stores);
    for (int j = 0; j < copy.count; j++)
      if (!i || containsLoop(p->shared, loop) || containsLoop(p->stores.items[j].loops, loop))
        PUSH(t->arena, copies, copy.items[j]);
  }
  p->stores = copies;
  p->shared = withoutLoops(t->arena, p->shared, bitOf(loop));
}

void unrollChoices(Program *p) {
  ExprList loops = isPointwise(p) ? p->shared : (ExprList){0};
  EACH(loop, loops)
    if (onlyChooses(p, programTerms(p), *loop)) unrollLoop(p, *loop);
}

bool fillsGaps(Expr offset, Expr loop, Expr vector) {
  Expr gap = exprStride(offset, vector), step = exprStride(offset, loop);
  return extentOf(loop)->high <= MAX_SHUFFLED_STRIDE && exprIsConstant(extentOf(loop)) && gap && step &&
         exprIsConstant(gap) && exprIsConstant(step) && gap->value <= MAX_SHUFFLED_STRIDE &&
         step->value > 0 && step->value < gap->value;
}

ExprList unrollableLoops(const Program *p) {
  EACH(store, p->stores)
    if (store->value->level || p->isOrdered) return (ExprList){0};
  ExprList loops = programLoops(p);
  return withoutLoops(p->kernel->terms.arena, loops, boundingLoops(loops));
}

void unrollInterleaved(Program *p, Expr vector) {
  ExprList loops = unrollableLoops(p);
  EACH(loop, loops) {
    bool fills = false;
    TermList terms = programTerms(p);
    EACH(store, p->stores) fills |= fillsGaps(store->offset, *loop, vector);
    EACH(term, terms) fills |= (*term)->kind == TERM_LOAD && fillsGaps((*term)->expr, *loop, vector);
    if (fills && extentOf(*loop)->value * p->stores.count <= MAX_STORES) unrollLoop(p, *loop);
  }
}

Term unrollSum(Program *p, Term sum, int count, Rewriter *unrolled) {
  Terms *t = &p->kernel->terms;
  Expr last = sum->over.items[sum->over.count - 1];
  Expr fewer = exprLoop((int)last->value, exprExactQuotient(extentOf(last), exprConstant(t->exprs, count)));
  Term element = NULL;
  replaceLoop(unrolled, last, exprScale(fewer, count), 1, &fewer);
  for (int i = 0; i < count; i++) {
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, last, exprOffset(exprScale(fewer, count), i));
    Term step = rewriteTerm(r, sum->operands[0]);
    t->origin = sum->origin;
    element = element ? termCombine(t, sum->name, element, step) : step;
  }
  return termReduce(t, sum->name, element, rewriteLoops(unrolled, sum->over));
}
