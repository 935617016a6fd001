#include "pipeline/schedule/select.h"

#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/bags.h"
#include "pipeline/schedule/code_steps.h"
#include "pipeline/schedule/contraction.h"
#include "pipeline/schedule/dot_products.h"
#include "pipeline/schedule/tasks.h"
#include "pipeline/schedule/unrolling.h"
#include "pipeline/schedule/vector_loops.h"
#include "pipeline/terms/concatenations.h"
#include "pipeline/terms/ragged.h"
#include "pipeline/terms/unroll.h"

/// A program, and the same with its vector loops once a strategy has needed them.
typedef struct {
  Program plain, ordered;
  bool isOrdered, isRagged;
} Forms;

static const char *complete(Forms *forms, Schedule *s) {
  if (forms->plain.keyChunk && !s->strategy->takesKeyChunks)
    return "it is attention over a chunk of the keys";
  if (forms->isRagged && s->strategy != &ROWS && s->strategy != &COLUMN_REDUCTION)
    return "the length of a reduction comes from data";
  if (!s->strategy->takesVectorLoops) return s->strategy->complete(forms->plain, s);
  const char *refusal = s->hasVectorLoops ? whyNotVectorLoops(&forms->plain, s->vectorLoops) : NULL;
  if (refusal) return refusal;
  if (!forms->isOrdered)
    forms->ordered =
        withVectorLoops(forms->plain, s->hasVectorLoops ? s->vectorLoops : chooseVectorLoops(&forms->plain));
  forms->isOrdered = s->hasVectorLoops = true;
  s->vectorLoops = forms->ordered.vectorLoops;
  return s->strategy->complete(forms->ordered, s);
}

static Schedule guess(Forms *forms, int firstStrategy) {
  for (const Strategy *const *strategy = STRATEGIES + firstStrategy;; strategy++) {
    Schedule s = scheduleOf(*strategy);
    if (!complete(forms, &s) && !s.isSlow) return s;
  }
}

static void groupReductions(Phase *phase) {
  Arena *arena = phase->kernel->terms.arena;
  Table seen = {.arena = arena};
  TermList terms = {0};
  EACH(nest, phase->packing) collectNestTerms(arena, nest, &seen, &terms);
  EACH(nest, phase->nests) collectNestTerms(arena, nest, &seen, &terms);
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    LoopNest *group = NULL;
    EACH(known, phase->reductions)
      if (canShareLoops(known->reductions.items[0], *term)) group = known;
    if (!group) group = appendNest(arena, &phase->reductions, (*term)->over);
    PUSH(arena, group->reductions, *term);
  }
}

static const char *buildPhase(Selection *selection, Program p, Schedule *s) {
  Terms *t = &p.kernel->terms;
  Phase phase = {.kernel = p.kernel,
                 .vectorLoops = s->vectorLoops,
                 .scratchBytes = exprConstant(t->exprs, 0),
                 .work = workOf(&p)};
  s->strategy->build(&p, s, &phase);
  sliceRows(&phase);
  groupReductions(&phase);
  const char *refusal = s->strategy->takesUnroll ? unrollPhase(&phase, &s->unroll) : NULL;
  if (!refusal && s->strategy == &ROWS) prefetchGatheredRows(s, &phase);
  PUSH(t->arena, selection->phases, phase);
  return refusal;
}

static void scheduleNext(Selection *selection, Program program, int firstStrategy) {
  Schedule schedule = scheduleOf(NULL);
  if (!selection->refusal && selection->parts.count < selection->given.count)
    selection->refusal = readSchedule(&program, selection->given.items[selection->parts.count], &schedule);
  schedulePart(selection, program, firstStrategy, schedule);
}

void schedulePart(Selection *selection, Program program, int firstStrategy, Schedule schedule) {
  Forms forms = {.plain = program, .ordered = program, .isRagged = isRagged(&program)};
  if (selection->refusal) return;
  if (!schedule.strategy) schedule = guess(&forms, firstStrategy);
  else if ((selection->refusal = complete(&forms, &schedule))) return;
  const Strategy *strategy = schedule.strategy;
  Program p = strategy->takesVectorLoops ? forms.ordered : program;
  if (strategy->build && (selection->refusal = buildPhase(selection, p, &schedule))) return;
  int position = selection->parts.count, own = 0;
  PUSH(p.kernel->terms.arena, selection->parts, (Part){program, firstStrategy, schedule, 0});
  while (STRATEGIES[own] != strategy) own++;
  ProgramList parts = strategy->split ? strategy->split(p, &schedule) : (ProgramList){0};
  EACH(part, parts) scheduleNext(selection, *part, own);
  selection->parts.items[position].end = selection->parts.count;
}

ProgramList piecesOf(Program program) {
  unrollChoices(&program);
  ProgramList pieces = program.stores.count ? cutConcatenations(program) : (ProgramList){0};
  EACH(piece, pieces) {
    if (findGroupedContraction(piece, &(Contraction){0})) cutReducedConcatenations(piece);
    splitAtPieces(piece);
    useIntegerDots(piece);
  }
  return pieces;
}

Schedule guessSchedule(Program piece) { return guess(&(Forms){.plain = piece, .ordered = piece}, 0); }

void scheduleProgram(Selection *selection, Program program) {
  ProgramList pieces = piecesOf(program);
  EACH(piece, pieces) scheduleNext(selection, *piece, 0);
}
