#include "pipeline/schedule/matrix_dots.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/dot_products.h"
#include "pipeline/terms/tiling.h"

static Expr lastStep(Term sum) { return sum->over.items[sum->over.count - 1]; }

const DotInstruction *matrixDotFor(const Program *p, Term sum, Term factor) {
  const Machine *machine = p->kernel->machine;
  Term product = sum->operands[0];
  if (!termIs(product, DOT_PRODUCT) || factor->kind != TERM_LOAD ||
      factor->operands[0] != p->kernel->terms.always)
    return NULL;
  const DotInstruction *dot = machine->dots.items[product->detail];
  Expr steps = extentOf(lastStep(sum));
  bool fits = (product->operands[0] == factor || dot->left == dot->right) &&
              isContiguous(factor->expr, lastStep(sum)) &&
              exprExactQuotient(steps, exprConstant(steps->pool, 2)) && !exprIs(steps, 2);
  return fits ? findMatrixDot(machine, dot) : NULL;
}

static Term zip(Terms *t, Term x, Term y, int how) {
  return termOp(t, ZIP_LANES, mlirIntegerTypeGet(t->context, 32), how, 2, (Term[]){x, y});
}

void pairSums(Program *p, const DotInstruction *dot, const Buffer *pairs, Expr lane, Term *sums,
              Term *reductions) {
  Terms *t = &p->kernel->terms;
  Expr step = lastStep(sums[0]), two = exprConstant(t->exprs, 2);
  Expr fewer = exprLoop((int)step->value, exprExactQuotient(extentOf(step), two));
  int side = (sums[0]->operands[0]->operands[0]->loops & bitOf(lane)) != 0;
  Term rows[2], columns[2];
  for (int i = 0; i < 2; i++) {
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, step, exprOffset(exprScale(fewer, 2), i));
    columns[i] = rewriteTerm(r, sums[0]->operands[0]->operands[!side]);
    t->origin = sums[i]->origin;
    rows[i] = termLoad(
        t, pairs, exprSubstituteLoop(sums[i]->operands[0]->operands[side]->expr, step, exprScale(fewer, 2)),
        t->always);
  }
  ExprList steps = followedBy(t->arena, withoutLoops(t->arena, sums[0]->over, bitOf(step)), fewer);
  for (int half = 0; half < 2; half++) {
    Term product = termDot(p, dot, zip(t, rows[0], rows[1], ZIP_PAIRS),
                           zip(t, columns[0], columns[1], half ? ZIP_SECOND : 0), NULL);
    reductions[half] = termReduce(t, sums[0]->name, product, steps);
  }
  for (int i = 0; i < 2; i++)
    sums[i] = zip(t, reductions[0], reductions[1], ZIP_PAIRS | (i ? ZIP_SECOND : 0));
}
