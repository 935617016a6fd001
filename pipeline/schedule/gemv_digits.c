// Multiplies f32 activations by codes of a few bits with the machine's dot instructions for bytes.
//
// The activations of an iteration become integers of 24 bits, in units of a power of two that suits the
// greatest. That is as fine as f32 sums of them are. Each of their three bytes is then multiplied exactly.
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/dot_products.h"
#include "pipeline/schedule/gemv.h"
#include "pipeline/terms/tiling.h"

enum { DIGITS = 3, BYTES_IN_WORD = 4, FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
/// Adding it makes each digit positive, and flipping its bits then makes each a signed byte.
enum { DIGIT_OFFSETS = 0x808080 };

static const DotInstruction *byteDot(const Machine *machine) {
  EACH(dot, machine->dots)
    if ((*dot)->k == BYTES_IN_WORD) return *dot;
  return NULL;
}

bool canUseDigits(const Gemv *g) {
  const DotInstruction *dot = byteDot(g->p->kernel->machine);
  const Step *steps = g->steps.items;
  int width = steps->code.field.width;
  if (!dot || g->laneK || !mlirTypeIsAF32(g->sum->type) || (width != 2 && width != 4) ||
      g->steps.count % (32 / width))
    return false;
  for (int i = 0; i < g->steps.count; i++) {
    BitField field = steps[i].code.field;
    int place = i % (32 / width);
    if (field.width != width || field.shift != place * width ||
        field.word != steps[i - place].code.field.word)
      return false;
  }
  return true;
}

static Term powerOfTwo(Terms *t, Term biased) {
  return termConvert(t, "arith.bitcast", mlirF32TypeGet(t->context),
                     termWith(t, "arith.shli", biased, FRACTION_BITS));
}

/// The biased exponent of the unit. The greatest is stretched a little, since digits reach only 0x7F7F7F.
static Term unitExponent(Terms *t, Term greatest) {
  Term stretched = termBinary(t, "arith.mulf", greatest, termReal(t, greatest->type, 1 + 1.0 / 128));
  Term bits = termConvert(t, "arith.bitcast", mlirIntegerTypeGet(t->context, 32), stretched);
  Term exponent =
      termWith(t, "arith.subi", termWith(t, "arith.shrui", bits, FRACTION_BITS), FRACTION_BITS - 1);
  return termWith(t, "arith.maxsi", exponent, 1);
}

static Term leftAt(const Gemv *g, Term left, Expr step) {
  Rewriter *r = rewriterCreate(&g->p->kernel->terms);
  bindDelinearized(r, g->unrolled, step);
  return rewriteTerm(r, left);
}

Digits stageDigits(const Gemv *g, Phase *phase, Term left, ExprList loops) {
  Program *p = g->p;
  Terms *t = &p->kernel->terms;
  MlirType f32 = g->sum->type, i32 = mlirIntegerTypeGet(t->context, 32),
           i8 = mlirIntegerTypeGet(t->context, 8);
  int64_t count, steps = g->steps.count, phases = 8 / g->steps.items[0].code.field.width;
  Expr position = paddedPosition(t->exprs, loops, &count);
  Buffer *bytes = addScratch(phase, i8, exprConstant(t->exprs, count * DIGITS * steps));
  Buffer *reals = addScratch(phase, f32, exprConstant(t->exprs, 2 * count)),
         *words = COPY(t->arena, bytes, 1);
  words->element = i32;
  words->refilled = reals->refilled = bitsOf(phase->tasks);
  Digits digits = {words, exprScale(position, DIGITS * steps / BYTES_IN_WORD),
                   termLoad(t, reals, exprScale(position, 2), t->always),
                   termLoad(t, reals, exprOffset(exprScale(position, 2), 1), t->always)};

  Expr step = newVectorLoop(p, phase, exprConstant(t->exprs, steps));
  Term x = leftAt(g, left, step), total = termReduce(t, "arith.addf", x, LOOPS(t->arena, step));
  Term greatest = termReduce(t, GREATER_NUMBER, termOp(t, "math.absf", f32, 0, 1, &x), LOOPS(t->arena, step));
  Term exponent = unitExponent(t, termOp(t, "math.absf", f32, 0, 1, &greatest));
  // A NaN or an infinity reaches the result through the unit.
  Term unit = termBinary(t, "arith.addf", powerOfTwo(t, exponent), termBinary(t, "arith.subf", total, total));
  LoopNest *nest = appendNest(t->arena, &phase->packing, loops);
  PUSH(t->arena, nest->stores, (Store){.buffer = reals, .offset = digits.unit->expr, .value = unit});
  PUSH(t->arena, nest->stores, (Store){.buffer = reals, .offset = digits.total->expr, .value = total});

  Expr byte = newVectorLoop(p, phase, exprConstant(t->exprs, steps / phases));
  Term inverse =
      powerOfTwo(t, termBinary(t, "arith.subi", termInteger(t, i32, (int64_t)2 * EXPONENT_BIAS), exponent));
  LoopNest *inner = appendNest(t->arena, &nest->inner, LOOPS(t->arena, byte));
  for (int64_t i = 0; i < phases; i++) {
    Term scaled =
        termBinary(t, "arith.mulf", leftAt(g, left, exprOffset(exprScale(byte, phases), i)), inverse);
    Term whole = termConvert(t, "arith.fptosi", i32, termOp(t, "math.roundeven", f32, 0, 1, &scaled));
    whole = termWith(t, "arith.xori", termWith(t, "arith.addi", whole, DIGIT_OFFSETS), DIGIT_OFFSETS);
    for (int64_t digit = 0; digit < DIGITS; digit++) {
      Expr offset =
          exprOffset(exprAdd(exprScale(position, DIGITS * steps), byte), digit * steps + i * steps / phases);
      Term value = termConvert(t, "arith.trunci", i8, termWith(t, "arith.shrui", whole, 8 * digit));
      PUSH(t->arena, inner->stores, (Store){.buffer = bytes, .offset = offset, .value = value});
    }
  }
  return digits;
}

/// The sum that the three totals are the digits of. Sums in halves of lanes are added up on the way.
static Term joinDigits(const Program *p, const DotInstruction *dot, const Term *totals) {
  Terms *t = &p->kernel->terms;
  MlirType f32 = mlirF32TypeGet(t->context);
  Term low = termBinary(t, "arith.addi", totals[0], termWith(t, "arith.shli", totals[1], 8)),
       high = totals[2];
  if (dot->sum == FUSE_I16) {
    const DotInstruction *pairs = findDot(p->kernel->machine, FUSE_I16, FUSE_I16, FUSE_I32);
    Term ones = termInteger(t, low->type, 0x10001);
    low = termDot(p, pairs, totals[1], termInteger(t, low->type, 0x1000100),
                  termDot(p, pairs, totals[0], ones, NULL));
    high = termDot(p, pairs, high, ones, NULL);
  }
  Term parts[] = {termConvert(t, "arith.sitofp", f32, high), termReal(t, f32, 1 << 16),
                  termConvert(t, "arith.sitofp", f32, low)};
  return termOp(t, MULTIPLY_ADD, f32, 0, 3, parts);
}

void sumDigits(const Gemv *g, const Digits *digits, Cells cells, TermList *order) {
  Terms *t = &g->p->kernel->terms;
  const DotInstruction *dot = byteDot(g->p->kernel->machine);
  int width = g->steps.items[0].code.field.width, phases = 8 / width,
      words = g->steps.count / phases / BYTES_IN_WORD;
  Term *totals = NEW(t->arena, Term, DIGITS * cells.count);
  for (int group = 0; group < words * phases; group++) {
    int word = group / phases, phase = group % phases;
    Term codes = g->steps.items[(ptrdiff_t)word * phases * BYTES_IN_WORD].code.field.word;
    codes = termConvert(t, "arith.trunci", mlirIntegerTypeGet(t->context, 32), codes);
    if (phase) codes = termWith(t, "arith.shrui", codes, (int64_t)phase * width);
    codes = termWith(t, "arith.andi", codes, (int64_t)0x01010101 * ((1 << width) - 1));
    for (int i = 0; i < DIGITS * cells.count; i++) {
      const Cell *cell = &cells.items[i % cells.count];
      int digit = i / cells.count;
      Term x = termLoad(t, digits->words, exprOffset(digits->start, (digit * phases + phase) * words + word),
                        t->always);
      Term *total = &totals[i % cells.count * DIGITS + digit];
      *total = termDot(g->p, dot, rewriteTerm(cell->column, codes), rewriteTerm(cell->row, x), *total);
      PUSH(t->arena, *order, *total);
    }
  }
  for (int i = 0; i < cells.count; i++)
    cells.items[i].element =
        termBinary(t, "arith.mulf", joinDigits(g->p, dot, &totals[(ptrdiff_t)i * DIGITS]),
                   rewriteTerm(cells.items[i].row, digits->unit));
}
