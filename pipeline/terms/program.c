#include "pipeline/terms/program.h"

/// Loop numbers that are kept for tiles, blocks and chunks.
enum { SCHEDULING_LOOPS = 12 };

Expr newLoop(Program *p, Expr extent) {
  return exprIs(extent, 1) ? exprLoop(0, extent) : exprLoop(p->loopCount++, extent);
}

bool hasSpareLoops(const Program *p, int count) {
  return p->loopCount + count + SCHEDULING_LOOPS <= MAX_LOOPS;
}

TermList programTerms(const Program *p) {
  Arena *arena = p->kernel->terms.arena;
  Table seen = {.arena = arena};
  TermList terms = {0};
  EACH(store, p->stores) collectTerms(arena, store->value, &seen, &terms);
  return terms;
}

StoreList rewriteStores(Rewriter *r, StoreList stores) {
  StoreList result = {0};
  EACH(store, stores) {
    Store rewritten = {store->buffer, rewriteExpr(r, store->offset), NULL, rewriteLoops(r, store->loops)};
    rewritten.value = rewriteTerm(r, store->value);
    PUSH(r->terms->arena, result, rewritten);
  }
  return result;
}

void rewriteProgram(Program *p, Rewriter *r) {
  p->shared = rewriteLoops(r, p->shared);
  p->stores = rewriteStores(r, p->stores);
}

bool containsLoop(ExprList loops, Expr loop) { return bitsOf(loops) & bitOf(loop); }

void appendLoop(Arena *arena, ExprList *loops, Expr loop) {
  if (loop->kind == EXPR_LOOP) PUSH(arena, *loops, loop);
}

ExprList followedBy(Arena *arena, ExprList loops, Expr last) {
  ExprList longer = withoutLoops(arena, loops, 0);
  appendLoop(arena, &longer, last);
  return longer;
}

Expr flatPosition(ExprPool *pool, ExprList loops) {
  Expr position = exprConstant(pool, 0);
  EACH(loop, loops) position = exprAdd(exprMultiply(position, extentOf(*loop)), *loop);
  return position;
}

Expr flatExtent(ExprPool *pool, ExprList loops) {
  Expr extent = exprConstant(pool, 1);
  EACH(loop, loops) extent = exprMultiply(extent, extentOf(*loop));
  return extent;
}

static void addLoops(Arena *arena, ExprList *all, ExprList more) {
  EACH(loop, more)
    if (!containsLoop(*all, *loop)) PUSH(arena, *all, *loop);
}

ExprList programLoops(const Program *p) {
  Arena *arena = p->kernel->terms.arena;
  ExprList loops = {0};
  TermList terms = programTerms(p);
  addLoops(arena, &loops, p->shared);
  EACH(store, p->stores) addLoops(arena, &loops, store->loops);
  EACH(term, terms) addLoops(arena, &loops, (*term)->over);
  return loops;
}

bool isPointwise(const Program *p) {
  EACH(store, p->stores)
    if (store->loops.count || store->value->level) return false;
  return true;
}

LoopSet boundingLoops(ExprList loops) {
  LoopSet bounding = 0;
  EACH(loop, loops) bounding |= extentOf(*loop)->loops;
  return bounding;
}

bool isContiguous(Expr offset, Expr loop) {
  Expr step = exprStride(offset, loop);
  return step && exprIs(step, 1);
}

double tripsOver(ExprList loops, LoopSet which) {
  double trips = 1;
  EACH(loop, loops)
    if (which & bitOf(*loop)) trips *= exprEstimate(extentOf(*loop));
  return trips;
}

ExprList withoutLoops(Arena *arena, ExprList loops, LoopSet removed) {
  ExprList kept = {0};
  EACH(loop, loops)
    if (!(removed & bitOf(*loop))) PUSH(arena, kept, *loop);
  return kept;
}

Expr sharedVectorLoop(const Program *p) {
  Expr last = p->shared.count ? p->shared.items[p->shared.count - 1] : NULL;
  return last && (p->vectorLoops & bitOf(last)) ? last : NULL;
}

const Buffer *addTemporary(Program *p, MlirType element, Expr count) {
  KernelContext *kernel = p->kernel;
  DType dtype;
  dtypeOf(element, &dtype);
  PUSH(kernel->terms.arena, kernel->temporaries, denseType(dtype, (Shape){1, {count}}));
  Buffer buffer = {.element = element, .argument = kernel->argumentCount++};
  return COPY(kernel->terms.arena, &buffer, 1);
}
