#include "pipeline/terms/phase.h"

#include "pipeline/linalg/buffers.h"
#include "pipeline/terms/tiling.h"

Buffer *addScratch(Phase *phase, MlirType element, Expr count) {
  Buffer buffer = {.element = element, .scratchOffset = phase->scratchBytes};
  Expr lines =
      exprCeilDivide(exprScale(count, typeBytes(element)), exprConstant(count->pool, BUFFER_ALIGNMENT));
  phase->scratchBytes = exprAdd(phase->scratchBytes, exprScale(lines, BUFFER_ALIGNMENT));
  return COPY(count->pool->arena, &buffer, 1);
}

LoopNest *appendNest(Arena *arena, NestList *nests, ExprList loops) {
  PUSH(arena, *nests, (LoopNest){.loops = loops, .reloads = {.arena = arena}});
  return &nests->items[nests->count - 1];
}

Expr newVectorLoop(Program *p, Phase *phase, Expr extent) {
  Expr loop = newLoop(p, extent);
  phase->vectorLoops |= loopSetOf(loop);
  return loop;
}

void nestStore(Arena *arena, NestList *nests, ExprList loops, const Buffer *buffer, Expr offset, Term value) {
  Store store = {.buffer = buffer, .offset = offset, .value = value, .loops = loops};
  PUSH(arena, appendNest(arena, nests, loops)->stores, store);
}

void collectNestTerms(Arena *arena, const LoopNest *nest, Table *seen, TermList *terms) {
  EACH(reduction, nest->reductions) collectTerms(arena, *reduction, seen, terms);
  EACH(store, nest->stores) collectTerms(arena, store->value, seen, terms);
  EACH(inner, nest->inner) collectNestTerms(arena, inner, seen, terms);
}

TermList totalsOf(Arena *arena, const LoopNest *nest) {
  TermList totals = {nest->reductions.items, nest->reductions.count, nest->reductions.count};
  EACH(store, nest->stores)
    if (store->value->scan) PUSH(arena, totals, store->value->scan);
  return totals;
}

bool canShareLoops(Term a, Term b) {
  return a->loops == b->loops && a->level == b->level && sameLoops(a->over, b->over);
}
