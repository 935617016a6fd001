// Walks over expressions: substitution, strides and searches.
#include "dialect/expr/polynomial.h"

Expr exprRewrite(Expr e, Expr (*replace)(Expr atom, void *data), void *data) {
  switch (e->kind) {
  case EXPR_CONSTANT: return e;
  case EXPR_SYMBOL:
  case EXPR_OPAQUE:
  case EXPR_LOOP: {
    Expr replaced = replace(e, data);
    if (replaced) return replaced;
    if (e->kind != EXPR_LOOP) return e;
    Expr extent = exprRewrite(e->operands[0], replace, data);
    return extent == e->operands[0] ? e : exprLoop((int)e->value, extent);
  }
  case EXPR_FLOORDIV:
  case EXPR_MIN:
  case EXPR_MAX: {
    Expr a = exprRewrite(e->operands[0], replace, data);
    Expr b = exprRewrite(e->operands[1], replace, data);
    if (a == e->operands[0] && b == e->operands[1]) return e;
    return e->kind == EXPR_MIN ? exprMin(a, b) : e->kind == EXPR_MAX ? exprMax(a, b) : exprFloorDivide(a, b);
  }
  case EXPR_PRODUCT:
  case EXPR_SUM: break;
  }
  bool sum = e->kind == EXPR_SUM;
  Expr result = exprConstant(e->pool, sum ? e->value : 1);
  for (int i = 0; i < e->count; i++) {
    Expr operand = exprRewrite(e->operands[i], replace, data);
    result = sum ? exprAdd(result, exprScale(operand, e->factors[i])) : exprMultiply(result, operand);
  }
  return result;
}

typedef struct {
  LoopSet which;
  const Expr *byLoop;
} Substitution;

static Expr substituteAtom(Expr atom, void *data) {
  const Substitution *substitution = data;
  bool chosen = atom->kind == EXPR_LOOP && (substitution->which & loopBit((int)atom->value));
  return chosen ? substitution->byLoop[atom->value] : NULL;
}

Expr exprSubstitute(Expr e, LoopSet which, const Expr *byLoop) {
  return e->loops & which ? exprRewrite(e, substituteAtom, &(Substitution){which, byLoop}) : e;
}

Expr exprSubstituteLoop(Expr e, Expr loop, Expr replacement) {
  Expr byLoop[MAX_LOOPS];
  byLoop[loop->value] = replacement;
  return exprSubstitute(e, loopBit((int)loop->value), byLoop);
}

/// Whether the value of an atom changes with a loop. A loop's own value does not follow its extent.
static bool variesWith(Expr e, Expr loop) {
  if (!(e->loops & loopBit((int)loop->value))) return false;
  if (e->kind == EXPR_LOOP) return e->value == loop->value;
  for (int i = 0; i < e->count; i++)
    if (variesWith(e->operands[i], loop)) return true;
  return e->kind == EXPR_OPAQUE;
}

Expr exprStride(Expr e, Expr loop) {
  Expr stride = exprConstant(e->pool, 0);
  for (int i = 0; i < monomialCount(e); i++) {
    Monomial term = monomialAt(e, i);
    if (!term.product || !variesWith(term.product, loop)) continue;
    Expr others = exprConstant(e->pool, term.factor);
    int occurrences = 0;
    for (int j = 0; j < atomCount(term.product); j++) {
      Expr atom = atomAt(term.product, j);
      if (!variesWith(atom, loop)) others = exprMultiply(others, atom);
      else if (atom->kind != EXPR_LOOP || occurrences++) return NULL;
    }
    stride = exprAdd(stride, others);
  }
  return stride;
}

void exprCollect(Expr e, ExprKind kind, ExprList *found) {
  for (int i = 0; i < e->count; i++) exprCollect(e->operands[i], kind, found);
  if (e->kind != kind) return;
  EACH(known, *found)
    if (*known == e) return;
  PUSH(e->pool->arena, *found, e);
}
