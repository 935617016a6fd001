#include "pipeline/terms/codes.h"

#include "pipeline/terms/narrow.h"

#include <math.h>

/// Sums of wider levels could cancel against their zero points, and lose accuracy.
enum { MOST_FIELD_BITS = 7 };
/// Fields are masked within halves of a word, so that units stay near 1 and few masks are needed.
enum { HALF_WORD = 16 };

static bool isShared(const Table *shared, Term term) {
  return term->kind == TERM_CONSTANT || tableGet(shared, term);
}

/// Moves to the operand of the op `name` that is not shared, and returns the other. Null if there is no such.
static Term peel(Terms *t, Term *term, const char *name, bool commutes, const Table *shared) {
  if ((*term)->kind != TERM_OP || !termIs(*term, name)) return NULL;
  const Term *x = (*term)->operands;
  int side = commutes && isShared(shared, x[0]);
  if (isShared(shared, x[side]) || !isShared(shared, x[!side])) return NULL;
  *term = beforeRounding(t, x[side]);
  return x[!side];
}

static Term combined(Terms *t, const char *name, Term x, Term y) { return x ? termBinary(t, name, x, y) : y; }

/// Adds to `total` what is added to the term.
static Term peelAddends(Terms *t, Term *term, Term total, const Table *shared) {
  for (;;) {
    Term addend = peel(t, term, "arith.addf", true, shared);
    if (!addend && (addend = peel(t, term, "arith.subf", false, shared)))
      addend = termOp(t, "arith.negf", addend->type, 0, 1, &addend);
    if (!addend) return total;
    total = combined(t, "arith.addf", total, addend);
  }
}

static BitField fieldIn(Term term) {
  BitField whole = {term, 0, typeBits(term->type), false};
  bool extends = termIs(term, "arith.extui") || termIs(term, "arith.extsi"),
       cuts = termIs(term, "arith.trunci");
  bool masks = termIs(term, "arith.andi"),
       shifts = termIs(term, "arith.shrui") || termIs(term, "arith.shrsi");
  if (term->kind != TERM_OP) return whole;
  if (!extends && !cuts && !((masks || shifts) && term->operands[1]->kind == TERM_CONSTANT)) return whole;
  BitField field = fieldIn(term->operands[0]);
  int64_t amount = masks || shifts ? integerOf(term->operands[1]->constant) : 0;
  int kept = masks ? __builtin_popcountll((uint64_t)amount) : typeBits(term->type);
  if (amount < 0 || (masks && (amount & (amount + 1))) || (shifts && amount >= field.width)) return whole;
  if (termIs(term, "arith.extsi") || termIs(term, "arith.shrsi"))
    field.hasSign |= field.width == typeBits(term->operands[0]->type);
  if (shifts) field.shift += (int)amount, field.width -= (int)amount;
  if ((masks || cuts) && kept <= field.width) field.width = kept, field.hasSign = false;
  return field;
}

/// Whether an op on integers gives the true result, which has not wrapped.
static bool isExact(Term term) {
  Interval all = intervalOfType(term->type);
  return term->values.low > all.low || term->values.high < all.high;
}

/// Finds the field that a float was converted from, and adds to `*zero` what was added to it as an integer.
static bool findField(Terms *t, Term real, const Table *shared, BitField *field, Term *zero) {
  if (!termIs(real, "arith.sitofp") && !termIs(real, "arith.uitofp")) return false;
  Term x = real->operands[0], addend;
  if (termIs(real, "arith.uitofp") && x->values.low < 0) return false;
  for (;;) {
    *field = fieldIn(x);
    if (!field->hasSign && field->width <= MOST_FIELD_BITS && field->width < typeBits(x->type))
      return field->shift + field->width <= 32;
    bool subtracts = termIs(x, "arith.subi"), keepsValue = termIs(x, "arith.extsi");
    if (termIs(x, "arith.trunci"))
      keepsValue = isWithinInterval(x->operands[0]->values, intervalOfType(x->type));
    if (termIs(x, "arith.extui")) keepsValue = x->operands[0]->values.low >= 0;
    if (keepsValue) {
      x = x->operands[0];
      continue;
    }
    if (!isExact(x) || !(addend = peel(t, &x, subtracts ? "arith.subi" : "arith.addi", !subtracts, shared)))
      return false;
    addend = termConvert(t, "arith.sitofp", real->type, addend);
    *zero = combined(t, "arith.addf", *zero,
                     subtracts ? termOp(t, "arith.negf", real->type, 0, 1, &addend) : addend);
  }
}

static void takeField(Terms *t, BitField field, MlirType real, Code *code) {
  MlirType i32 = mlirIntegerTypeGet(t->context, 32);
  Term word =
      termConvert(t, typeBits(field.word->type) < 32 ? "arith.extui" : "arith.trunci", i32, field.word);
  int moved = field.shift / HALF_WORD * HALF_WORD, place = field.shift - moved;
  if (moved) word = termBinary(t, "arith.shrui", word, termInteger(t, i32, moved));
  word = termBinary(t, "arith.andi", word, termInteger(t, i32, ((INT64_C(1) << field.width) - 1) << place));
  code->level = termConvert(t, "arith.sitofp", real, word);
  code->field = field;
  code->unit = ldexp(1, -place);
}

Code readCode(Terms *t, Term weight, const Table *shared) {
  Code plain = {.level = weight, .unit = 1}, code = plain;
  if (!mlirTypeIsAFloat(weight->type)) return plain;
  t->origin = weight->origin;
  code.level = beforeRounding(t, weight);
  code.bias = peelAddends(t, &code.level, NULL, shared);
  for (Term factor; (factor = peel(t, &code.level, "arith.mulf", true, shared));)
    code.scale = combined(t, "arith.mulf", code.scale, factor);
  Term real = code.level, zero = peelAddends(t, &real, NULL, shared);
  BitField field;
  if (!findField(t, real, shared, &field, &zero)) return code.bias ? plain : code;
  takeField(t, field, weight->type, &code);
  code.zero = zero;
  return code;
}
