#include "pipeline/schedule/epilogue.h"

#include "pipeline/schedule/packing.h"

/// An epilogue that costs more for each vector needs too many registers to run beside the sums. After so
/// many steps that matters less than that it overlaps the next tile's.
static const double CHEAP_EPILOGUE = 24, LONG_SUM = 128;
/// One that costs this much has enough to do without a second copy.
static const double LONG_EPILOGUE = 144;

const char *whyNotFromRegisters(const Program *p, Term sum, ExprList columns, bool *isCheap) {
  Terms *t = &p->kernel->terms;
  Expr lanes = exprConstant(t->exprs, p->kernel->lanes), lane = exprLoop(p->loopCount, lanes);
  Expr vector = exprLoop(p->loopCount + 1, exprCeilDivide(flatExtent(t->exprs, columns), lanes));
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, columns, exprAdd(exprMultiply(vector, lanes), lane));
  Table seen = {.arena = t->arena};
  TermList terms = {0};
  tableSet(&seen, rewriteTerm(r, sum), sum);
  StoreList stores = rewriteStores(r, p->stores);
  bool isPlain = true;
  double cost = 0;
  EACH(store, stores) {
    isPlain &= isContiguous(store->offset, lane);
    collectTerms(t->arena, store->value, &seen, &terms);
  }
  EACH(term, terms) {
    if (!((*term)->loops & bitOf(lane))) continue;
    isPlain &= (*term)->kind != TERM_LOAD || isContiguous((*term)->expr, lane);
    cost += termCost(*term);
  }
  *isCheap = cost <= (tripsIn(sum->over) >= LONG_SUM ? LONG_EPILOGUE : CHEAP_EPILOGUE);
  return isPlain ? NULL : "its accesses are not all contiguous along the vectors";
}

const char *completeEpilogue(const Program *p, Schedule *s, int knob, const char *refusal, bool isWanted) {
  if (!refusal) knobOr(s, knob, isWanted);
  return refusal && s->knobs[knob] == FROM_REGISTERS
             ? refuse(p, "'epilogue' cannot be in registers: %s", refusal)
             : NULL;
}

/// Whether some access has no stride along the loop, as where a view divides the columns into heads.
static bool hasUnevenAccess(const Program *p, StoreList stores, Expr loop) {
  TermList terms = programTerms(&(Program){.kernel = p->kernel, .stores = stores});
  bool isUneven = false;
  EACH(store, stores) isUneven |= !exprStride(store->offset, loop);
  EACH(term, terms) isUneven |= (*term)->kind == TERM_LOAD && !exprStride((*term)->expr, loop);
  return isUneven;
}

void nestEpilogue(Program *p, Phase *phase, NestList *nests, StoreList stores, Expr row, Expr column) {
  Terms *t = &p->kernel->terms;
  bool isTransposed =
      row->kind == EXPR_LOOP && (column->kind != EXPR_LOOP || isContiguous(stores.items[0].offset, row));
  Expr along = isTransposed ? row : column, across = isTransposed ? column : row;
  Rewriter *transposed = rewriterCreate(t), *r = rewriterCreate(t);
  EACH(store, stores) transposeLoads(p, phase, nests, store->value, along, across, 0, transposed);
  stores = rewriteStores(transposed, stores);
  bool isUneven = along->kind == EXPR_LOOP && hasUnevenAccess(p, stores, along);
  Block vectors = cutIntoBlocks(p, iterationsOf(along), isUneven ? p->kernel->lanes : INT64_MAX);
  Expr lane = newVectorLoop(p, phase, vectors.extent);
  bindLoop(r, along, exprAdd(vectors.start, lane));
  LoopNest *nest = appendNest(t->arena, nests, LOOPS(t->arena, across, vectors.loop, lane));
  nest->stores = rewriteStores(r, stores);
  // Copies of a long chain of functions hide each other's latency.
  TermList terms = programTerms(&(Program){.kernel = p->kernel, .stores = nest->stores});
  double cost = 0;
  EACH(term, terms) cost += (*term)->loops & loopSetOf(lane) ? termCost(*term) : 0;
  if (cost > CHEAP_EPILOGUE && cost < LONG_EPILOGUE)
    nest->unroll = exprIsConstant(vectors.extent) ? MAX_UNROLL : 2;
}
