// Sums of products of bf16, two steps at a time. On Zen that takes as long as one step in f32. Intel's CPUs
// have the instruction too, but it is slower there than two multiplications.
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/vectorize/contraction.h"
#include "pipeline/vectorize/narrow.h"

/// The bits of a factor at steps `2 * half` and `2 * half + 1` of the loop `step`, as an i32.
static Term pairOf(Terms *t, Term bits, Expr step, Expr half) {
  MlirType whole = mlirIntegerTypeGet(t->context, 32);
  Term parts[2];
  for (int i = 0; i < 2; i++) {
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, step, exprOffset(exprScale(half, 2), i));
    parts[i] = rewriteTerm(r, bits);
  }
  Term low = parts[0];
  bool areNeighbours = bits->kind == TERM_LOAD && low->kind == TERM_LOAD && isContiguous(bits->expr, step) &&
                       !(bits->operands[0]->loops & bitOf(step));
  Expr offset = areNeighbours ? exprExactQuotient(low->expr, exprConstant(t->exprs, 2)) : NULL;
  t->origin = bits->origin;
  if (offset) {
    Buffer pairs = {.element = whole, .argument = low->buffer->argument};
    return termLoad(t, COPY(t->arena, &pairs, 1), offset, low->operands[0]);
  }
  Term high =
      termBinary(t, "arith.shli", termConvert(t, "arith.extui", whole, parts[1]), termInteger(t, whole, 16));
  return termBinary(t, "arith.ori", termConvert(t, "arith.extui", whole, low), high);
}

void pairSteps(Program *p, Contraction *c, ExprList *steps) {
  Terms *t = &p->kernel->terms;
  const Target *target = p->kernel->target;
  Term product = c->sum->operands[0], left = bitsOfBf16(c->left), right = bitsOfBf16(c->right);
  Expr step = steps->items[steps->count - 1];
  Expr halves = exprExactQuotient(extentOf(step), exprConstant(t->exprs, 2));
  bool isPlain = termIs(c->sum, "arith.addf") && termIs(product, "arith.mulf") &&
                 (product->operands[0] == c->left || product->operands[0] == c->right);
  if (!isZen(target) || !hasFeature(target, "avx512bf16") || !isPlain || !left || !right || !halves ||
      exprIs(halves, 1))
    return;
  Expr half = exprLoop((int)step->value, halves);
  c->left = pairOf(t, left, step, half);
  c->right = pairOf(t, right, step, half);
  *steps = followedBy(t->arena, withoutLoops(t->arena, *steps, bitOf(step)), half);
  t->origin = c->sum->origin;
  c->sum = termReduce(t, c->sum->name,
                      termOp(t, PAIR_PRODUCT, c->sum->type, 0, 2, (Term[]){c->left, c->right}), *steps);
}
