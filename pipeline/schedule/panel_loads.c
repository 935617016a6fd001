#include "pipeline/schedule/panel_loads.h"

#include "pipeline/terms/tiling.h"

bool readsWholePanels(const Program *p, Term factor, ExprList n, int64_t nr) {
  Terms *t = &p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  Expr width = exprConstant(t->exprs, nr), count = flatExtent(t->exprs, n);
  Expr panel = exprLoop(p->loopCount, exprCeilDivide(count, width)),
       column = exprLoop(p->loopCount + 1, width);
  bindDelinearized(r, n, exprAdd(exprMultiply(panel, width), column));
  TermList terms = {0};
  collectTerms(t->arena, rewriteTerm(r, factor), &(Table){.arena = t->arena}, &terms);
  bool isWhole = exprExactQuotient(count, width);
  EACH(item, terms) {
    Term term = *item;
    if (!(term->loops & bitOf(column))) continue;
    if (term->kind == TERM_CHECK && !isWhole) return false;
    if (term->kind != TERM_LOAD || term->expr->kind == EXPR_OPAQUE) continue;
    Expr length = term->buffer->length;
    if (!isContiguous(term->expr, column) || (term->operands[0]->loops & bitOf(column)) ||
        !(isWhole || (length && exprAlwaysNegative(exprSubtract(term->expr, length)))))
      return false;
  }
  return true;
}
