#include "pipeline/schedule/bf16_dot.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/terms/narrow.h"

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

static Expr halvesOf(Expr loop) { return exprExactQuotient(extentOf(loop), exprConstant(loop->pool, 2)); }

bool canUseBf16Dot(const Program *p, const Contraction *c, ExprList k) {
  Term product = c->sum->operands[0];
  Expr halves = halvesOf(k.items[k.count - 1]);
  return findDot(p->kernel->machine, FUSE_BF16, FUSE_BF16) && termIs(c->sum, "arith.addf") &&
         termIs(product, "arith.mulf") &&
         (product->operands[0] == c->left || product->operands[0] == c->right) && bitsOfBf16(c->left) &&
         bitsOfBf16(c->right) && halves && !exprIs(halves, 1);
}

void useBf16Dot(Program *p, Contraction *c, ExprList *k) {
  Terms *t = &p->kernel->terms;
  Expr step = k->items[k->count - 1], half = exprLoop((int)step->value, halvesOf(step));
  c->left = pairOf(t, bitsOfBf16(c->left), step, half);
  c->right = pairOf(t, bitsOfBf16(c->right), step, half);
  *k = followedBy(t->arena, withoutLoops(t->arena, *k, bitOf(step)), half);
  t->origin = c->sum->origin;
  c->sum = termReduce(t, c->sum->name,
                      termOp(t, PAIR_PRODUCT, c->sum->type, 0, 2, (Term[]){c->left, c->right}), *k);
}
