#include "pipeline/terms/ragged.h"

#include <math.h>

static Term assuming(Terms *t, Term element, Term condition, Term truth) {
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, condition, truth);
  return rewriteTerm(r, element);
}

/// How many iterations of `loop` meet the condition, if data says so and they are its first. Otherwise null.
static Expr lengthFrom(Terms *t, Term condition, Expr loop) {
  if (!termIs(condition, "arith.cmpi") || condition->detail != INT_SGE) return NULL;
  Term slack = condition->operands[0];
  if (slack->kind != TERM_INDEX || condition->operands[1] != termZero(t, slack->type)) return NULL;
  Expr length = exprOffset(exprAdd(slack->expr, loop), 1);
  return length->kind == EXPR_OPAQUE && !(length->loops & bitOf(loop)) ? length : NULL;
}

Term termRaggedReduce(Program *p, const char *name, Term element, ExprList over) {
  Terms *t = &p->kernel->terms;
  TermList terms = {0};
  if (over.count == 1 && hasSpareLoops(p, 1))
    collectTerms(t->arena, element, &(Table){.arena = t->arena}, &terms);
  MlirLocation origin = t->origin;
  EACH(condition, terms) {
    Expr loop = over.items[0], length = lengthFrom(t, *condition, loop);
    if (!length || assuming(t, element, *condition, t->never) != termIdentity(t, name, element->type))
      continue;
    // The guess is that the rows share out the greatest length.
    exprSetHint(length,
                (int64_t)ceil(exprEstimate(extentOf(loop)) / fmax(tripsOver(p->shared, length->loops), 1)));
    Expr shorter = newLoop(p, exprMin(extentOf(loop), exprMax(length, exprConstant(t->exprs, 0))));
    Rewriter *r = rewriterCreate(t);
    r->freeOnly = true;
    replaceLoop(r, loop, shorter, 1, &shorter);
    element = rewriteTerm(r, assuming(t, element, *condition, t->always));
    over = followedBy(t->arena, (ExprList){0}, shorter);
    break;
  }
  t->origin = origin;
  return termReduce(t, name, element, over);
}

bool isRagged(const Program *p) {
  ExprList loops = programLoops(p);
  EACH(loop, loops)
    if (extentOf(*loop)->hasOpaque) return true;
  return false;
}
