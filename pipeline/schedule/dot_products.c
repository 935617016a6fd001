#include "pipeline/schedule/dot_products.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/terms/narrow.h"
#include "pipeline/terms/tiling.h"

Term termDot(const Program *p, const DotInstruction *dot, Term left, Term right, Term total) {
  Terms *t = &p->kernel->terms;
  int number = 0;
  while (p->kernel->machine->dots.items[number] != dot) number++;
  MlirType type = dot->sum == FUSE_F32 ? mlirF32TypeGet(t->context) : mlirIntegerTypeGet(t->context, 32);
  return termOp(t, DOT_PRODUCT, type, number, total ? 3 : 2, (Term[]){left, right, total});
}

/// The load that the factor is, or is extended from; or null.
static Term loadBehind(Term factor) {
  if (termIs(factor, "arith.extsi") && termIs(factor->operands[0], "arith.extsi"))
    factor = factor->operands[0];
  if (termIs(factor, "arith.extsi") || termIs(factor, "arith.extui")) factor = factor->operands[0];
  return factor->kind == TERM_LOAD ? factor : NULL;
}

static bool hasNeighbours(Term factor, Expr step) {
  Term load = loadBehind(factor);
  return load && isContiguous(load->expr, step) && !(load->operands[0]->loops & bitOf(step));
}

/// One load of `count` neighbours of `bits` each from `first`, or null.
static Term loadTogether(Terms *t, Term first, int count, int bits) {
  Term load = loadBehind(first);
  Expr together = exprConstant(t->exprs, count),
       offset = load ? exprExactQuotient(load->expr, together) : NULL;
  if (!offset || 8 * typeBytes(load->type) != bits) return NULL;
  Buffer *wider = COPY(t->arena, load->buffer, 1);
  wider->element = mlirIntegerTypeGet(t->context, (unsigned)(bits * count));
  if (wider->length) wider->length = exprFloorDivide(wider->length, together);
  return termLoad(t, wider, offset, load->operands[0]);
}

/// The low `bits` of the factor at `count` steps from `first`, side by side in one integer.
static Term sideBySide(Terms *t, Term factor, Expr step, Expr first, int count, int bits) {
  Rewriter *r = rewriterCreate(t);
  bindLoop(r, step, first);
  Term own = rewriteTerm(r, factor);
  t->origin = factor->origin;
  Term loaded = hasNeighbours(factor, step) ? loadTogether(t, own, count, bits) : NULL;
  MlirType type = mlirIntegerTypeGet(t->context, (unsigned)(bits * count));
  if (loaded || count == 1) return loaded ? loaded : termConvert(t, "arith.trunci", type, own);
  Term low = sideBySide(t, factor, step, first, count / 2, bits);
  Term high = sideBySide(t, factor, step, exprOffset(first, count / 2), count / 2, bits);
  return termOp(t, JOIN_HALVES, type, 0, 2, (Term[]){low, high});
}

/// The factor at `count` steps from `count * group`, as an i32.
static Term wordOf(Terms *t, Term factor, Expr step, Expr group, int count) {
  Term load = loadBehind(factor);
  int bits = load && typeBytes(load->type) == 1 ? 8 : 32 / count;
  Term word = sideBySide(t, factor, step, exprScale(group, count), count, bits);
  return bits * count == 32
             ? word
             : termOp(t, WIDEN_PAIR, mlirIntegerTypeGet(t->context, 32), factor->values.low < 0, 1, &word);
}

static Expr groupsOf(Expr loop, int count) {
  return exprExactQuotient(extentOf(loop), exprConstant(loop->pool, count));
}

/// Returns the sum's new element. `*k` loses `step`, and gets the loop over its groups.
static Term takeTogether(const Program *p, const DotInstruction *dot, Term *left, Term *right, Expr step,
                         ExprList *k) {
  Terms *t = &p->kernel->terms;
  Expr group = exprLoop((int)step->value, groupsOf(step, dot->k));
  *left = wordOf(t, *left, step, group, dot->k);
  *right = wordOf(t, *right, step, group, dot->k);
  *k = followedBy(t->arena, withoutLoops(t->arena, *k, bitOf(step)), group);
  return termDot(p, dot, *left, *right, NULL);
}

/// Null if no loop serves. With `isOffset` the left factor is signed, and the instruction takes it plus 128.
static Term sumWith(const Program *p, const DotInstruction *dot, Term sum, Term left, Term right,
                    bool isOffset) {
  Terms *t = &p->kernel->terms;
  ExprList k = sum->over;
  EACH(step, sum->over) {
    if (!groupsOf(*step, dot->k) || !(hasNeighbours(left, *step) || hasNeighbours(right, *step)) ||
        (k.count == 1 && exprIs(extentOf(*step), dot->k)))
      continue;
    Term element = takeTogether(p, dot, &left, &right, *step, &k),
         offsets = termInteger(t, sum->type, 0x80808080);
    t->origin = sum->origin;
    if (isOffset)
      element = termBinary(t, "arith.subi",
                           termDot(p, dot, termBinary(t, "arith.xori", left, offsets), right, NULL),
                           termDot(p, dot, offsets, right, NULL));
    return termReduce(t, sum->name, element, k);
  }
  return NULL;
}

/// Null if no instruction serves. An offset costs a second instruction, which only a single row can afford.
static Term asIntegerDot(const Program *p, Term sum, Term product) {
  EACH(dot, p->kernel->machine->dots) {
    for (int way = 0; (*dot)->sum == FUSE_I32 && !(*dot)->isMatrix && way < 4; way++) {
      Term left = product->operands[way % 2], right = product->operands[1 - way % 2], found;
      bool isOffset = way >= 2;
      if (isOffset && ((*dot)->left != FUSE_U8 || !isSubset(left->loops, right->loops))) continue;
      if (isWithinInterval(left->values, intervalOfDType(isOffset ? FUSE_I8 : (*dot)->left)) &&
          isWithinInterval(right->values, intervalOfDType((*dot)->right)) &&
          (found = sumWith(p, *dot, sum, left, right, isOffset)))
        return found;
    }
  }
  return NULL;
}

void useIntegerDots(Program *p) {
  TermList terms = programTerms(p);
  Rewriter *r = rewriterCreate(&p->kernel->terms);
  EACH(item, terms) {
    Term sum = *item;
    if (sum->kind != TERM_REDUCE || sum->level > 1 || !termIs(sum, "arith.addi") ||
        typeBytes(sum->type) != 4 || !termIs(sum->operands[0], "arith.muli") ||
        boundingLoops(programLoops(p)))
      continue;
    Term dot = asIntegerDot(p, sum, sum->operands[0]);
    if (dot) tableSet(&r->done, sum, dot);
  }
  if (r->done.count) rewriteProgram(p, r);
}

bool canUseBf16Dot(const Program *p, const Contraction *c, ExprList k) {
  Expr halves = groupsOf(k.items[k.count - 1], 2);
  return findDot(p->kernel->machine, FUSE_BF16, FUSE_BF16, FUSE_F32) && isSumOfProducts(c) &&
         bitsOfBf16(c->left) && bitsOfBf16(c->right) && halves && !exprIs(halves, 1);
}

void useBf16Dot(Program *p, Contraction *c, ExprList *k) {
  Terms *t = &p->kernel->terms;
  c->left = bitsOfBf16(c->left);
  c->right = bitsOfBf16(c->right);
  Term element = takeTogether(p, findDot(p->kernel->machine, FUSE_BF16, FUSE_BF16, FUSE_F32), &c->left,
                              &c->right, k->items[k->count - 1], k);
  t->origin = c->sum->origin;
  c->sum = termReduce(t, c->sum->name, element, *k);
}
