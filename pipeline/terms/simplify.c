#include "pipeline/terms/simplify.h"

#include "pipeline/linalg/analysis.h"
#include "pipeline/terms/access.h"
#include "pipeline/terms/tiling.h"

#include <math.h>

static ExprList programExprs(const Program *p, TermList terms) {
  ExprList exprs = {0};
  EACH(store, p->stores) PUSH(p->kernel->terms.arena, exprs, store->offset);
  EACH(term, terms)
    if ((*term)->expr) PUSH(p->kernel->terms.arena, exprs, (*term)->expr);
  return exprs;
}

static bool splitOnce(Program *p) {
  ExprList exprs = programExprs(p, programTerms(p));
  Expr loop, factor;
  EACH(e, exprs) {
    if (!hasSpareLoops(p, 1) || !findSplit(*e, &loop, &factor)) continue;
    Rewriter *r = rewriterCreate(&p->kernel->terms);
    tileLoop(p, r, loop, factor);
    rewriteProgram(p, r);
    return true;
  }
  return false;
}

static Expr forgetLoops(Expr atom, void *data) {
  (void)data;
  return atom->kind == EXPR_OPAQUE ? exprOpaque(atom->pool, atom->source, 0) : NULL;
}

static bool goTogether(ExprList loops, Expr a, Expr b) {
  return containsLoop(loops, a) == containsLoop(loops, b);
}

/// The indices inside an opaque atom are among `exprs` themselves, so the atom can be taken as fixed.
static bool canMerge(const Program *p, TermList terms, ExprList exprs, Expr outer, Expr inner) {
  if (outer == inner || extentOf(outer)->loops || extentOf(inner)->loops ||
      !goTogether(p->shared, outer, inner))
    return false;
  EACH(e, exprs) {
    if (!((*e)->loops & (bitOf(outer) | bitOf(inner)))) continue;
    Expr plain = (*e)->hasOpaque ? exprRewrite(*e, forgetLoops, NULL) : *e;
    Expr step = exprStride(plain, inner);
    if (!step || step->loops || exprStride(plain, outer) != exprMultiply(step, extentOf(inner))) return false;
  }
  EACH(store, p->stores)
    if (!goTogether(store->loops, outer, inner)) return false;
  EACH(term, terms)
    if (!goTogether((*term)->over, outer, inner)) return false;
  return true;
}

static bool mergeOnce(Program *p) {
  TermList terms = programTerms(p);
  ExprList exprs = programExprs(p, terms), loops = programLoops(p);
  loops = withoutLoops(p->kernel->terms.arena, loops, boundingLoops(loops));
  EACH(outer, loops) {
    EACH(inner, loops) {
      if (!canMerge(p, terms, exprs, *outer, *inner)) continue;
      Rewriter *r = rewriterCreate(&p->kernel->terms);
      Expr merged = exprLoop((int)(*inner)->value, exprMultiply(extentOf(*outer), extentOf(*inner)));
      replaceLoop(r, *outer, exprScale(merged, 0), 0, NULL);
      replaceLoop(r, *inner, merged, 1, &merged);
      rewriteProgram(p, r);
      return true;
    }
  }
  return false;
}

/// The loop's stride in the largest access that moves with it; a store wins a tie.
static double strideOf(const Program *p, TermList terms, ExprList loops, Expr loop) {
  ExprList exprs = programExprs(p, (TermList){0});
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD) PUSH(p->kernel->terms.arena, exprs, (*term)->expr);
  double largest = 0, stride = 0;
  EACH(e, exprs) {
    if (!((*e)->loops & bitOf(loop)) || tripsOver(loops, (*e)->loops) <= largest) continue;
    Expr step = exprStride(*e, loop);
    largest = tripsOver(loops, (*e)->loops);
    stride = step ? fabs(exprEstimate(step)) : largest / exprEstimate(extentOf(loop));
  }
  return stride;
}

void sortLoops(Program *p, LoopSet innermost) {
  Terms *t = &p->kernel->terms;
  TermList terms = programTerms(p);
  ExprList loops = programLoops(p);
  double strides[MAX_LOOPS];
  LoopSet bounding = boundingLoops(loops);
  EACH(loop, loops)
    strides[(*loop)->value] = innermost & bitOf(*loop)  ? -1
                              : bounding & bitOf(*loop) ? INFINITY
                                                        : strideOf(p, terms, loops, *loop);
  Rewriter *r = rewriterCreate(t);
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    Term element = rewriteTerm(r, (*term)->operands[0]);
    ExprList over = sortedBy(t->arena, rewriteLoops(r, (*term)->over), strides);
    t->origin = (*term)->origin;
    tableSet(&r->done, *term, termReduce(t, (*term)->name, element, over));
  }
  rewriteProgram(p, r);
  p->shared = sortedBy(t->arena, p->shared, strides);
  EACH(store, p->stores)
    if (!p->isOrdered) store->loops = sortedBy(t->arena, store->loops, strides);
}

void simplifyLoops(Program *p) {
  while (splitOnce(p)) {
  }
  while (mergeOnce(p)) {
  }
  sortLoops(p, 0);
}
