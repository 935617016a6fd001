// A product of a few rows with weights that are read once, and decoded in registers.
//
// Lanes are columns where the weights lie so, and otherwise steps along K. An iteration is unrolled over the
// codes of whole words. Where those share a scale, it is applied once to their sum, and a zero point once to
// the sum of the activations.
#pragma once

#include "pipeline/schedule/contraction.h"
#include "pipeline/terms/codes.h"

enum { MOST_GEMV_ROWS = 4, MOST_GEMV_STEPS = 32 };

/// One step of an iteration.
typedef struct {
  Term left;
  Code code;
} Step;

typedef struct {
  Program *p;
  Term sum;
  ExprList batch, m, n;
  ExprList k;        ///< The loops that are left around an iteration.
  Expr laneK;        ///< The last of those, if the lanes are steps; otherwise null.
  ExprList unrolled; ///< The loops that the steps are the positions of.
  Term left;         ///< In all those loops.
  LIST(Step) steps;
  bool swapsFactors; ///< The weights are the product's first operand.
  bool isFactored;   ///< The codes of all steps have one zero, scale and bias. If not, they have only levels.
} Gemv;

/// The knobs. docs/schedules.md describes them.
enum { GEMV_MR, GEMV_NR, GEMV_STEPS, GEMV_FACTOR, GEMV_PREFETCH };
enum { NO_FACTOR, FACTOR_SCALES, FACTOR_DIGITS };

/// In gemv_plan.c. Completes the schedule as a strategy does, and unrolls the steps.
const char *planGemv(Program *p, Schedule *s, Gemv *g);

/// One vector of the tile's sums. Rows and columns past the end repeat the last.
typedef struct {
  Rewriter *row, *column;
  Term element; ///< What an iteration adds to it, so far.
} Cell;
typedef LIST(Cell) Cells;

// In gemv_digits.c.

/// An iteration's activations in scratch space.
typedef struct {
  const Buffer *words;
  Expr start;
  Term unit, total;
} Digits;

/// Whether the steps' codes fill words in order, and the machine can multiply bytes.
bool canUseDigits(const Gemv *g);
/// Adds the nests that convert `left` for each iteration of `loops`.
Digits stageDigits(const Gemv *g, Phase *phase, Term left, ExprList loops);
/// Gives each cell the sum of its activations times its levels. `order` gets the terms to compute first.
void sumDigits(const Gemv *g, const Digits *digits, Cells cells, TermList *order);
