#include "pipeline/arrange/levels.h"

#include <math.h>

enum { MOST_OPS = 24 };

typedef struct {
  Arranger *r;
  const ContractionOp *product;
  Levels *levels;
  Place at;
  bool isInOperand; ///< Places are in the operand's dimensions, and no longer in the contraction's loops.
} Walk;

static Interval valuesAt(Arranger *r, Place p) { return intervalOf(r->analysis, &r->intervals, p.value); }

/// Whether the sum leaves the scalar as it is. It is then given in the contraction's loops.
static bool takeFixed(const Walk *w, Place *p) {
  *p = behindBroadcasts(w->r, *p);
  if (w->levels->guard.value.ptr && loopsOfPlace(w->r->analysis, *p)) return false;
  if (w->isInOperand) p->at = rebindVisit(p->at, w->levels->operand.index);
  return !(loopsOfPlace(w->r->analysis, *p) & w->product->s->reduced);
}

/// Whether an op on integers gives the true result, as far as the sum can tell.
static bool isExact(const Walk *w) {
  MlirType type = typeOf(w->at.value), sum = elementOf(typeOf(resultAt(w->product->s->op, 0)));
  Interval values = valuesAt(w->r, w->at), all = intervalOfType(type);
  return values.low > all.low || values.high < all.high || typeBytes(type) == 8 || mlirTypeEqual(type, sum);
}

static bool takeOperand(Walk *w, MlirOperation op) {
  Arena *arena = w->r->analysis->pool->arena;
  bool scales = opIs(op, "arith.mulf"), subtracts = opIs(op, "arith.subf") || opIs(op, "arith.subi");
  bool adds = opIs(op, "arith.addf") || opIs(op, "arith.addi");
  MlirType type = typeOf(w->at.value);
  if (!(scales || subtracts || adds) || (scales && w->levels->addends.count) ||
      (mlirTypeIsAFloat(type) ? typeBytes(type) < 4 : !isExact(w)))
    return false;
  for (int side = 0; side <= !subtracts; side++) {
    Place other = operandPlace(w->at, !side);
    if (!takeFixed(w, &other)) continue;
    if (scales) PUSH(arena, w->levels->scales, other);
    else PUSH(arena, w->levels->addends, (Addend){other, subtracts});
    w->at = operandPlace(w->at, side);
    return true;
  }
  return false;
}

static bool keepsValue(const Walk *w, MlirOperation op) {
  if (opIs(op, "arith.extsi") || opIs(op, "arith.extf")) return true;
  bool isWide = typeBytes(typeOf(w->at.value)) >= 4;
  if (opIs(op, "arith.sitofp") || (opIs(op, "arith.truncf") && isWide)) return isWide;
  return (opIs(op, "arith.extui") || opIs(op, "arith.uitofp")) &&
         valuesAt(w->r, operandPlace(w->at, 0)).low >= 0;
}

/// Padding with zeros.
static bool takeGuard(Walk *w, MlirOperation op) {
  if (!opIs(op, "scf.if") || resultCount(op) != 1 || w->levels->guard.value.ptr || w->levels->addends.count ||
      !w->isInOperand)
    return false;
  Interval otherwise = valuesAt(w->r, (Place){operandAt(terminatorOf(op, 1), 0), w->at.at});
  if (otherwise.low != 0 || otherwise.high != 0) return false;
  w->levels->guard = operandPlace(w->at, 0);
  w->at.value = operandAt(terminatorOf(op, 0), 0);
  return true;
}

static bool advance(Walk *w) {
  Analysis *a = w->r->analysis;
  MlirOperation op = definerOf(w->at.value);
  Access element;
  if (!w->isInOperand && accessOf(a, w->at, &element)) {
    const Structured *s = pointwiseSource(w->r, element.tensor);
    if (!s || s->hasAssertions) return false;
    for (int i = 0; i < element.rank; i++)
      element.index[i] = exprLoop(i, shapeOf(a, element.tensor)->sizes[i]);
    w->at = (Place){operandAt(terminatorOf(s->op, 0), 0), visitAt(s, &element)};
    return w->isInOperand = true;
  }
  if (accessOf(a, w->at, &element)) return pointwiseSource(w->r, element.tensor) && stepBack(a, &w->at);
  if (!op.ptr || !isWithin(op, w->at.at->s->op)) return false;
  if (!keepsValue(w, op)) return takeOperand(w, op) || takeGuard(w, op);
  w->at = operandPlace(w->at, 0);
  return true;
}

/// The operand that a value of the contraction's body is, or is extended from without a sign.
static bool readsOperand(const Walk *w, bool *isUnsigned) {
  Place p = w->at;
  Access element;
  *isUnsigned = opIs(definerOf(p.value), "arith.extui") || opIs(definerOf(p.value), "arith.uitofp");
  if (*isUnsigned) p = operandPlace(p, 0);
  return accessOf(w->r->analysis, p, &element) && element.tensor.ptr == w->levels->operand.tensor.ptr;
}

bool readLevels(Arranger *r, const ContractionOp *product, MlirValue factor, Levels *levels) {
  Walk w = {r, product, levels, {factor, visitOf(product->s)}, false};
  LoopSet loops = loopsOfPlace(r->analysis, w.at);
  *levels = (Levels){.operand = loops & product->columns ? product->right : product->left};
  for (int i = 0; i < MOST_OPS; i++) {
    levels->values = valuesAt(r, w.at);
    bool isOperand = !w.isInOperand && readsOperand(&w, &levels->isUnsigned);
    const Structured *source = pointwiseSource(r, levels->operand.tensor);
    isOperand &= typeBytes(typeOf(levels->operand.tensor)) == 1 || !source || source->hasAssertions;
    if (spansBits(levels->values, 8) && (w.isInOperand || isOperand)) {
      // Behind its casts, the level may be a view of stored bytes.
      for (MlirOperation op;
           w.isInOperand && opIs(op = definerOf(w.at.value), "arith.extsi") && isWithin(op, w.at.at->s->op);)
        w.at = operandPlace(w.at, 0);
      if (w.isInOperand) levels->level = w.at;
      return true;
    }
    if (!advance(&w)) break;
  }
  return false;
}

Interval addendsOf(Arranger *r, const Levels *levels) {
  Interval total = {0, 0};
  EACH(addend, levels->addends) {
    Interval x = valuesAt(r, addend->value);
    total.low += addend->isSubtracted ? -x.high : x.low;
    total.high += addend->isSubtracted ? -x.low : x.high;
  }
  return total;
}
