// Prefetches for reductions over rows whose numbers are data.
#include "pipeline/schedule/prefetch.h"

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

/// The passes over one bag fetch the rows that follow it, each from its start to its end.
static Expr laterPiece(Terms *t, Term gather, Term number, Expr place, Expr vector, int64_t pass) {
  enum { SPARE_ROWS = 8 };
  Expr width = exprConstant(t->exprs, pass),
       passes = exprMax(exprCeilDivide(extentOf(vector), width), exprConstant(t->exprs, 1));
  Expr step = exprAdd(exprMultiply(exprFloorDivide(vector, width), extentOf(place)), place);
  Expr ahead = exprAdd(exprOffset(extentOf(place), SPARE_ROWS), exprFloorDivide(step, passes));
  Expr position =
      exprMin(exprAdd(exprSubtract(number->expr, place), ahead), exprOffset(number->buffer->length, -1));
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, number, termLoad(t, number->buffer, position, number->operands[0]));
  Expr first = rewriteExpr(r, exprSubtract(gather->expr, vector));
  return exprAdd(first, exprScale(exprModulo(step, passes), pass));
}

static void prefetchNextBag(Phase *phase, LoopNest *nest, Expr vector) {
  // A longer bag keeps enough loads in flight, and a smaller table, in L2 caches, stays in the last cache.
  static const double SHORT_BAG = 8, LARGE_TABLE = 64;
  Terms *t = &phase->kernel->terms;
  Expr place = nest->reductions.count ? nest->loops.items[0] : NULL;
  if (!place || !extentOf(place)->hasOpaque || exprEstimate(extentOf(place)) > SHORT_BAG) return;
  TermList terms = {0};
  collectNestTerms(t->arena, nest, &(Table){.arena = t->arena}, &terms);
  EACH(term, terms) {
    Term load = *term;
    if (load->kind != TERM_LOAD || !isContiguous(load->expr, vector) || !load->buffer->length ||
        exprEstimate(load->buffer->length) * typeBytes(load->type) <
            LARGE_TABLE * (double)phase->kernel->machine->caches.l2Bytes)
      continue;
    Term number = rowNumberOf(t->arena, load, place);
    int64_t pass = (int64_t)phase->rowsUnroll * phase->kernel->lanes;
    if (number)
      PUSH(t->arena, nest->prefetches,
           (Prefetch){load->buffer, laterPiece(t, load, number, place, vector, pass), FOR_LATER});
  }
}

void prefetchGatheredRows(const Schedule *s, Phase *phase) {
  Expr vector = phase->rows.count ? phase->rows.items[phase->rows.count - 1] : NULL;
  if (s->knobs[PREFETCH] == NO_STREAMS || !vector || !(phase->vectorLoops & bitOf(vector))) return;
  EACH(nest, phase->nests) prefetchNextBag(phase, nest, vector);
}
