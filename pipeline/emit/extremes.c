// Maxima and minima that pass NaN on. x86 has an instruction for each that takes its second operand if either
// is NaN, so the rest is to find the NaNs. A lane with all its bits set is one, and an `or` with a
// comparison's mask makes that.
#include "pipeline/emit/emit.h"
#include "pipeline/linalg/scalar_ops.h"

#include <string.h>

static MlirValue nanWhere(Builder *b, MlirValue mask, MlirValue x) {
  MlirType whole = shapedLike(typeOf(x), integerType(b, 8 * (unsigned)typeBytes(typeOf(x))));
  MlirValue bits = buildBinary(b, "arith.ori", buildValue(b, "arith.bitcast", whole, VALUES(x)),
                               buildValue(b, "arith.extsi", whole, VALUES(mask)));
  return buildValue(b, "arith.bitcast", typeOf(x), VALUES(bits));
}

/// `y` if either is NaN.
static MlirValue pick(Builder *b, const char *name, MlirValue x, MlirValue y) {
  return buildSelect(b, compareFloats(b, strcmp(name, LOOSE_MINIMUM) == 0 ? FLOAT_OLT : FLOAT_OGT, x, y), x,
                     y);
}

bool isLooseExtreme(const char *name) {
  return strcmp(name, LOOSE_MAXIMUM) == 0 || strcmp(name, LOOSE_MINIMUM) == 0;
}

MlirValue emitCombine(Builder *b, const char *name, MlirValue total, MlirValue element) {
  if (strcmp(name, GREATER_NUMBER) == 0) return pick(b, name, element, total);
  if (!isLooseExtreme(name)) return buildBinary(b, name, total, element);
  return nanWhere(b, compareFloats(b, FLOAT_UNO, element, element), pick(b, name, element, total));
}

static bool isComparison(Term term, FloatPredicate predicate, Term x, Term y) {
  return termIs(term, "arith.cmpf") && term->detail == (int)predicate && term->operands[0] == x &&
         term->operands[1] == y;
}

/// Whether it is `select(x < y, y, x)` for a maximum, or the same with `>` for a minimum.
static bool isPick(Term term, const char *name) {
  return termIs(term, "arith.select") &&
         isComparison(term->operands[0], strcmp(name, LOOSE_MINIMUM) == 0 ? FLOAT_OGT : FLOAT_OLT,
                      term->operands[2], term->operands[1]);
}

static bool isNumber(Term term) { return term->kind == TERM_CONSTANT && term->hasShortNans; }

/// The operands of a tree of one extreme. A ReLU within a maximum is part of that tree.
static void addLeaves(Scope *scope, const char *name, Term term, bool isRoot, TermList *leaves) {
  bool isOpen = isRoot || (scopeFor(scope, term->loops) == scope && !tableGet(&scope->values, term) &&
                           !(scope->reloads && tableGet(scope->reloads, term)));
  if (isOpen && ((term->kind == TERM_COMBINE && termIs(term, name)) ||
                 (isPick(term, name) && isNumber(term->operands[1])))) {
    for (int i = term->count - 2; i < term->count; i++)
      addLeaves(scope, name, term->operands[i], false, leaves);
    return;
  }
  EACH(leaf, *leaves)
    if (*leaf == term) return;
  PUSH(scope->b.arena, *leaves, term);
}

/// One comparison looks for NaN in two operands.
static MlirValue emitTree(Scope *scope, Term root) {
  MlirValue (*operandOf)(Scope *, Term) = variesAcrossLanes(scope, root->loops) ? vectorOf : valueOf;
  Builder *b = &scope->b;
  TermList leaves = {0};
  addLeaves(scope, root->name, root, true, &leaves);
  MlirValue best = {0}, unchecked = {0}, hasNan = {0};
  EACH(leaf, leaves) {
    MlirValue x = operandOf(scope, *leaf);
    b->origin = root->origin;
    bool isFirst = !best.ptr;
    best = isFirst ? x : pick(b, root->name, x, best);
    if (isFirst || isNumber(*leaf)) continue;
    if (unchecked.ptr) {
      MlirValue pair = compareFloats(b, FLOAT_UNO, unchecked, x);
      hasNan = hasNan.ptr ? buildBinary(b, "arith.ori", hasNan, pair) : pair;
    }
    unchecked = unchecked.ptr ? (MlirValue){0} : x;
  }
  if (unchecked.ptr) best = nanWhere(b, compareFloats(b, FLOAT_UNO, unchecked, unchecked), best);
  return hasNan.ptr ? nanWhere(b, hasNan, best) : best;
}

MlirValue emitExtreme(Scope *scope, Term term) {
  if (term->kind == TERM_COMBINE && isLooseExtreme(term->name)) return emitTree(scope, term);
  if (!termIs(term, "arith.select") || term->hasShortNans || !variesAcrossLanes(scope, term->loops))
    return (MlirValue){0};
  Term y = term->operands[1], picked = term->operands[2];
  if (!isComparison(term->operands[0], FLOAT_UNE, y, y) ||
      !(isPick(picked, LOOSE_MAXIMUM) || isPick(picked, LOOSE_MINIMUM)) || picked->operands[1] != y)
    return (MlirValue){0};
  MlirValue isNan = vectorOf(scope, term->operands[0]), x = vectorOf(scope, picked);
  scope->b.origin = term->origin;
  return nanWhere(&scope->b, isNan, x);
}
