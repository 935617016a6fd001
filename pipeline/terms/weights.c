#include "pipeline/terms/weights.h"

#include "pipeline/linalg/scalar_ops.h"

#include <math.h>

enum { MANTISSA_BITS = 23, LEAST_EXPONENT = -126 };

static double constantValue(Term term) {
  return term->kind == TERM_CONSTANT ? mlirFloatAttrGetValueDouble(term->constant) : NAN;
}

static Term otherOperand(Term user, Term operand) { return user->operands[user->operands[0] == operand]; }

static bool isMaximum(Term term) {
  return termIs(term, GREATER_NUMBER) || termIs(term, LOOSE_MAXIMUM) || termIs(term, "arith.maximumf") ||
         termIs(term, "arith.maxnumf");
}

/// For `x - max(x)`, the maximum; otherwise null.
static Term subtractedMaximum(Term shifted) {
  if (!termIs(shifted, "arith.subf")) return NULL;
  Term greatest = shifted->operands[1];
  for (int i = 0; i < 2; i++)
    if (isMaximum(greatest) && greatest->count == 2 && constantValue(greatest->operands[i]) == -INFINITY)
      greatest = greatest->operands[!i];
  return greatest->kind == TERM_REDUCE && isMaximum(greatest) && greatest->operands[0] == shifted->operands[0]
             ? greatest
             : NULL;
}

/// Whether it is the sum of a softmax's weights, which is NaN or at least 1.
static bool isTotalOf(Term total, Term weight) {
  Term greatest = subtractedMaximum(weight->operands[0]);
  return greatest && total->kind == TERM_REDUCE && termIs(total, "arith.addf") &&
         total->operands[0] == weight && sameLoops(total->over, greatest->over);
}

/// If `user` divides the weight by its total, that total; otherwise null.
static Term dividingTotal(Term user, Term weight) {
  if (user->kind != TERM_OP || user->count != 2) return NULL;
  Term other = otherOperand(user, weight);
  if (termIs(user, "arith.mulf") && termIs(other, "arith.divf") && constantValue(other->operands[0]) == 1)
    other = other->operands[1];
  else if (!termIs(user, "arith.divf") || user->operands[0] != weight) return NULL;
  return isTotalOf(other, weight) ? other : NULL;
}

static TermList usersOf(Arena *arena, TermList terms, Term used) {
  TermList users = {0};
  EACH(term, terms)
    for (int i = 0; i < (*term)->count; i++)
      if ((*term)->operands[i] == used) PUSH(arena, users, *term);
  return users;
}

static ExpKind kindOf(const Program *p, TermList terms, Term exponential) {
  static const double ABSORBING = 0x1p-64;
  EACH(store, p->stores)
    if (store->value == exponential) return EXP_EXACT;
  TermList users = usersOf(p->kernel->terms.arena, terms, exponential);
  int additions = 0, totals = 0, quotients = 0;
  EACH(user, users) {
    additions += (*user)->kind == TERM_OP && termIs(*user, "arith.addf") &&
                 fabs(constantValue(otherOperand(*user, exponential))) >= ABSORBING;
    totals += isTotalOf(*user, exponential);
    quotients += dividingTotal(*user, exponential) != NULL;
  }
  return additions == users.count            ? EXP_FLUSHED
         : totals == users.count             ? EXP_OF_WEIGHT
         : totals + quotients == users.count ? EXP_OF_RAISED_WEIGHT
                                             : EXP_EXACT;
}

/// `x / 2^RAISED_BITS`, by integer instructions. `x` is not negative, and is NaN only if `total` is.
static Term lower(Terms *t, Term x, Term total) {
  MlirType whole = mlirIntegerTypeGet(t->context, 32);
  // The sum has a denormal result's bits at its end. Where the result is normal, it is the lesser.
  Term sum = termBinary(t, "arith.addf", x, termReal(t, x->type, ldexp(1, LEAST_EXPONENT + RAISED_BITS)));
  Term bits =
      termBinary(t, "arith.maxsi", termConvert(t, "arith.bitcast", whole, x),
                 termWith(t, "arith.subi", termConvert(t, "arith.bitcast", whole, sum), 1 << MANTISSA_BITS));
  Term isNan = termOp(t, "arith.cmpf", t->always->type, FLOAT_UNO, 2, (Term[]){total, total});
  Term exponent =
      termSelect(t, isNan, termZero(t, whole), termInteger(t, whole, RAISED_BITS << MANTISSA_BITS));
  return termConvert(t, "arith.bitcast", x->type, termBinary(t, "arith.subi", bits, exponent));
}

void avoidDenormals(Program *p) {
  Terms *t = &p->kernel->terms;
  TermList terms = programTerms(p);
  Rewriter *r = rewriterCreate(t);
  EACH(item, terms) {
    Term term = *item, plain = rewriteTerm(r, term);
    t->origin = term->origin;
    if (termIs(term, "math.exp") && mlirTypeIsAF32(term->type))
      tableSet(&r->done, term,
               termOp(t, term->name, term->type, (int)kindOf(p, terms, term), 1, plain->operands));
    for (int i = 0; i < plain->count && i < term->count; i++) {
      if (!termIs(plain->operands[i], "math.exp") || plain->operands[i]->detail != EXP_OF_RAISED_WEIGHT)
        continue;
      Term total = dividingTotal(term, term->operands[i]);
      tableSet(&r->done, term,
               total ? lower(t, plain, rewriteTerm(r, total))
                     : termBinary(t, "arith.mulf", plain, termReal(t, term->type, ldexp(1, -RAISED_BITS))));
    }
  }
  rewriteProgram(p, r);
}
