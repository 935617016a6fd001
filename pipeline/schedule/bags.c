#include "pipeline/schedule/bags.h"

#include "pipeline/schedule/prefetch.h"
#include "pipeline/schedule/row_nests.h"
#include "pipeline/terms/ragged.h"

int64_t bagTotals(const Program *p, int64_t most) {
  Expr column = sharedVectorLoop(p);
  Expr vectors =
      column ? exprExactQuotient(extentOf(column), exprConstant(column->pool, p->kernel->lanes)) : NULL;
  if (!vectors || !exprIsConstant(vectors) || !isRagged(p) || p->isOrdered || p->stores.count != 1 ||
      p->stores.items[0].loops.count || !hasSpareLoops(p, 2))
    return 0;
  TermList totals = rowReductions(p, bitsOf(p->shared), bitOf(column));
  if (totals.count != 1 || typeBytes(totals.items[0]->type) > 4) return 0;
  while (vectors->value % most) most--;
  return most;
}

int64_t usualBagTotals(const Program *p) {
  int64_t count = bagTotals(p, p->kernel->machine->target.registers / 2);
  return count > MAX_UNROLL ? count : 0;
}

void spreadColumns(Program *p, Phase *phase, int64_t count) {
  Terms *t = &p->kernel->terms;
  Expr column = sharedVectorLoop(p), lane = newVectorLoop(p, phase, exprConstant(t->exprs, p->kernel->lanes));
  Block pass = cutIntoBlocks(p, extentOf(column), count * p->kernel->lanes);
  StoreList stores = {0};
  for (int64_t i = 0; i < count; i++) {
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, column, exprOffset(exprAdd(pass.start, lane), i * p->kernel->lanes));
    PUSH(t->arena, stores, rewriteStores(r, p->stores).items[0]);
  }
  p->stores = stores;
  p->shared = followedBy(
      t->arena, followedBy(t->arena, withoutLoops(t->arena, p->shared, bitOf(column)), pass.loop), lane);
  p->vectorLoops |= bitOf(lane);
}

/// The load of the number of the row that `gather` reads, if `place` steps through those numbers.
static Term rowNumberOf(Arena *arena, Term gather, Expr place) {
  TermList inputs = {0};
  ExprList atoms = {0};
  exprCollect(gather->expr, EXPR_OPAQUE, &atoms);
  EACH(atom, atoms) collectTerms(arena, (*atom)->source, &(Table){.arena = arena}, &inputs);
  EACH(input, inputs)
    if ((*input)->kind == TERM_LOAD && (*input)->buffer->length && isContiguous((*input)->expr, place))
      return *input;
  return NULL;
}

/// If the vector loop takes several passes over a bag, they fetch the rows that follow it, each from its
/// start to its end.
static Expr laterPiece(Terms *t, Term gather, Term number, Expr place, Expr vector, int64_t pass) {
  enum { SPARE_ROWS = 8, ROWS_AHEAD = 24 };
  Expr width = exprConstant(t->exprs, pass),
       passes = exprMax(exprCeilDivide(extentOf(vector), width), exprConstant(t->exprs, 1));
  Expr step = exprAdd(exprMultiply(exprFloorDivide(vector, width), extentOf(place)), place);
  Expr ahead = exprIs(passes, 1)
                   ? exprOffset(place, ROWS_AHEAD)
                   : exprAdd(exprOffset(extentOf(place), SPARE_ROWS), exprFloorDivide(step, passes));
  Expr position =
      exprMin(exprAdd(exprSubtract(number->expr, place), ahead), exprOffset(number->buffer->length, -1));
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, number, termLoad(t, number->buffer, position, number->operands[0]));
  Expr first = rewriteExpr(r, exprSubtract(gather->expr, vector));
  return exprAdd(first, exprScale(exprModulo(step, passes), pass));
}

static void prefetchNextBag(Phase *phase, LoopNest *nest, Expr vector) {
  // A smaller table, in L2 caches, stays in the last cache.
  static const double LARGE_TABLE = 64;
  Terms *t = &phase->kernel->terms;
  Expr place = nest->reductions.count ? nest->loops.items[0] : NULL;
  int64_t pass = (int64_t)phase->rowsUnroll * phase->kernel->lanes;
  bool isOnePass = extentOf(vector)->high <= pass;
  if (!place || !extentOf(place)->hasOpaque || (!isOnePass && exprEstimate(extentOf(place)) > SHORT_BAG))
    return;
  TermList terms = {0};
  collectNestTerms(t->arena, nest, &(Table){.arena = t->arena}, &terms);
  EACH(term, terms) {
    Term load = *term;
    if (load->kind != TERM_LOAD || !isContiguous(load->expr, vector) || !load->buffer->length ||
        exprEstimate(load->buffer->length) * typeBytes(load->type) <
            LARGE_TABLE * (double)phase->kernel->machine->caches.l2Bytes)
      continue;
    Term number = rowNumberOf(t->arena, load, place);
    if (number)
      PUSH(t->arena, nest->prefetches,
           (Prefetch){load->buffer, laterPiece(t, load, number, place, vector, pass),
                      isOnePass ? FOR_READING : FOR_LATER});
  }
}

void prefetchGatheredRows(const Schedule *s, Phase *phase) {
  Expr vector = phase->rows.count ? phase->rows.items[phase->rows.count - 1] : NULL;
  if (s->knobs[PREFETCH] == NO_STREAMS || !vector || !(phase->vectorLoops & bitOf(vector))) return;
  EACH(nest, phase->nests) prefetchNextBag(phase, nest, vector);
}
