#include "pipeline/schedule/unrolling.h"

#include "pipeline/linalg/scalar_ops.h"

#include <math.h>

/// Bodies up to the second cost are unrolled twice. So are those up to the third that have functions, since
/// two copies of a long chain hide each other's latency.
static const double SMALL_BODY = 48, LONG_BODY = 144, LONG_CHAIN = 256;
/// About as many constants as a function has.
enum { FUNCTION_REGISTERS = 10 };

/// A vector loop. Its body is `nest`, or else all the nests of the phase.
typedef struct {
  Expr loop;
  const LoopNest *nest;
  int *unroll;
} VectorLoop;

typedef struct {
  Phase *phase;
  LIST(VectorLoop) loops;
  Table listed; ///< The reductions that some nest has.
} Survey;

/// Returns whether it is one.
static bool addIfVector(Survey *survey, ExprList loops, const LoopNest *nest, int *unroll) {
  Expr last = loops.count ? loops.items[loops.count - 1] : NULL;
  if (!last || !(survey->phase->vectorLoops & bitOf(last))) return false;
  PUSH(survey->listed.arena, survey->loops, (VectorLoop){last, nest, unroll});
  return true;
}

static void surveyNests(Survey *survey, NestList nests, bool isInVector) {
  EACH(nest, nests) {
    EACH(reduction, nest->reductions) tableSet(&survey->listed, *reduction, nest);
    surveyNests(survey, nest->inner, isInVector || addIfVector(survey, nest->loops, nest, &nest->unroll));
  }
}

/// The terms of a loop's body, without what an earlier nest has reduced or stored.
static TermList computedTerms(const Phase *phase, const LoopNest *body) {
  Arena *arena = phase->kernel->terms.arena;
  Table seen = {.arena = arena};
  TermList all = {0}, terms = {0};
  EACH(nest, phase->nests) {
    const LoopNest *row = phase->block ? nest->inner.items : nest;
    if (!body) collectNestTerms(arena, nest, &seen, &terms);
    else if (row != body)
      EACH(reduction, row->reductions) tableSet(&seen, *reduction, row);
  }
  if (!body) return terms;
  if (body->reloads.count) collectNestTerms(arena, body, &(Table){.arena = arena}, &all);
  EACH(term, all)
    if (tableGet(&body->reloads, *term)) tableSet(&seen, *term, body);
  collectNestTerms(arena, body, &seen, &terms);
  return terms;
}

/// Unrolling hides the latency of accumulators and the loop's own cost, until registers run out.
static int64_t guessUnroll(const Phase *phase, const VectorLoop *v) {
  if (phase->kernel->runsOnce) return 1;
  TermList terms = computedTerms(phase, v->nest);
  const Costs *costs = &phase->kernel->machine->costs;
  double cost = 0;
  int registers = 0, functions = 0;
  EACH(item, terms) {
    Term term = *item;
    if (!((term->loops | bitsOf(term->over)) & bitOf(v->loop))) continue;
    cost +=
        term->kind == TERM_LOAD && !isContiguous(term->expr, v->loop) ? phase->kernel->lanes : termCost(term);
    functions += term->kind == TERM_OP && findScalarOp(term->name)->function;
    if (term->kind == TERM_REDUCE) registers += typeBytes(term->type) > 4 ? 2 : 1;
  }
  // Reductions inside the loop wait on their accumulators, whatever else there is to do.
  if (!v->nest && registers) cost = fmin(cost, SMALL_BODY);
  bool hasRoom = functions && functions * FUNCTION_REGISTERS <= phase->kernel->machine->target.registers;
  int unroll = cost <= (hasRoom ? functions * costs->functionBody : costs->tinyBody) ? MAX_UNROLL
               : cost <= (functions ? LONG_CHAIN : LONG_BODY)                        ? 2
                                                                                     : 1;
  while (unroll > 1 && 2 * unroll * registers > phase->kernel->machine->target.registers) unroll /= 2;
  return unroll;
}

/// Has no `vectors` yet.
static Unrolling limitsOf(const Phase *phase, const VectorLoop *v) {
  Unrolling limits = {.most = v->nest && v->nest->transpositions.count ? 1 : MAX_UNROLL};
  TermList totals = v->nest ? totalsOf(phase->kernel->terms.arena, v->nest) : (TermList){0};
  EACH(total, totals) {
    if ((*total)->kind == TERM_SCAN) limits.most = 1;
    limits.sumsFloats |= roundsAsItGoes(*total);
  }
  while (limits.most > 1 && limits.most * phase->kernel->lanes > extentOf(v->loop)->high) limits.most /= 2;
  return limits;
}

const char *unrollPhase(Phase *phase, Unrollings *unroll) {
  Arena *arena = phase->kernel->terms.arena;
  Survey survey = {phase, {0}, {.arena = arena}};
  surveyNests(&survey, phase->packing, false);
  surveyNests(&survey, phase->nests, addIfVector(&survey, phase->rows, NULL, &phase->rowsUnroll));
  EACH(group, phase->reductions) {
    bool isListed = true;
    EACH(reduction, group->reductions) isListed &= tableGet(&survey.listed, *reduction) != NULL;
    if (!isListed) addIfVector(&survey, group->loops, group, &group->unroll);
  }
  Unrollings given = *unroll;
  if (given.count > 1 && given.count != survey.loops.count)
    return arenaFormat(arena, "'unroll' has %d numbers, for %d vector loops", given.count,
                       survey.loops.count);
  *unroll = (Unrollings){0};
  EACH(v, survey.loops) {
    Unrolling own = limitsOf(phase, v);
    own.vectors =
        given.count ? given.items[given.count > 1 ? unroll->count : 0].vectors : guessUnroll(phase, v);
    if (own.vectors > own.most) own.vectors = own.most;
    *v->unroll = (int)own.vectors;
    PUSH(arena, *unroll, own);
  }
  return NULL;
}
