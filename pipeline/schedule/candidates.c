#include "pipeline/schedule/candidates.h"

#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/tasks.h"
#include "pipeline/schedule/vector_loops.h"

/// A part with less than this share of its kernel's work is left as it is.
static const double LEAST_SHARE = 0.05;
/// Other vector loops are tried if the model gives them at most this many times the cost.
static const double MOST_VECTOR_COST = 3;

typedef struct {
  const Builder *b;
  const Selection *selection;
  const Part *part;
  AttributeList found;
  Table seen;
} Search;

static void addParts(const Builder *b, AttributeList *list, const Part *first, const Part *end) {
  for (; first < end; first++) PUSH(b->arena, *list, writeSchedule(b, &first->schedule));
}

MlirAttribute writeSchedules(const Builder *b, const Selection *selection) {
  AttributeList list = {0};
  addParts(b, &list, selection->parts.items, selection->parts.items + selection->parts.count);
  return arrayAttribute(b, list);
}

/// Returns whether it is legal.
static bool propose(Search *search, Schedule schedule) {
  const Builder *b = search->b;
  const Part *all = search->selection->parts.items, *part = search->part;
  Selection own = {0};
  schedulePart(&own, part->program, part->firstStrategy, schedule);
  if (own.refusal) return false;
  AttributeList list = {0};
  addParts(b, &list, all, part);
  addParts(b, &list, own.parts.items, own.parts.items + own.parts.count);
  addParts(b, &list, all + part->end, all + search->selection->parts.count);
  MlirAttribute candidate = arrayAttribute(b, list);
  if (!tableGet(&search->seen, candidate.ptr)) PUSH(b->arena, search->found, candidate);
  tableSet(&search->seen, candidate.ptr, candidate.ptr);
  return true;
}

static void proposeValue(Search *search, int position, int64_t value) {
  Schedule s = search->part->schedule;
  const Knob *knob = &s.strategy->knobs[position];
  if (value < knob->least || value > knobLimit(knob) || value == s.knobs[position]) return;
  for (int i = 0; i < MAX_KNOBS; i++)
    if (knob->dependents >> i & 1) s.knobs[i] = UNSET;
  s.knobs[position] = value;
  if (propose(search, s) || s.unroll.count < 2) return;
  s.unroll.count = 0; // It may have other loops.
  propose(search, s);
}

static void moveKnob(Search *search, int position) {
  const Schedule *s = &search->part->schedule;
  const Knob *knob = &s->strategy->knobs[position];
  int64_t value = s->knobs[position],
          unit = knob->steps == BY_VECTORS ? search->part->program.kernel->lanes : 1;
  for (int word = 0; knob->words && knob->words[word]; word++) proposeValue(search, position, word);
  for (int reach = 1; !knob->words && reach <= 2; reach++) {
    proposeValue(search, position, knob->steps == BY_FACTORS ? value >> reach : value - reach * unit);
    proposeValue(search, position, knob->steps == BY_FACTORS ? value << reach : value + reach * unit);
  }
}

static void moveUnroll(Search *search, bool mayRound) {
  for (int vectors = 1; vectors <= MAX_UNROLL; vectors *= 2) {
    Schedule s = search->part->schedule;
    s.unroll.items = COPY(search->b->arena, s.unroll.items, s.unroll.count);
    EACH(loop, s.unroll)
      if (mayRound || !loop->sumsFloats) loop->vectors = vectors;
    propose(search, s);
  }
}

static void moveVectorLoops(Search *search) {
  const Program *p = &search->part->program;
  ExprList loops = programLoops(p);
  double most = MOST_VECTOR_COST * vectorCost(p, search->part->schedule.vectorLoops);
  EACH(loop, loops) {
    if (vectorCost(p, bitOf(*loop)) > most) continue;
    for (const Strategy *const *strategy = STRATEGIES; *strategy; strategy++) {
      Schedule s = scheduleOf(*strategy);
      s.hasVectorLoops = true;
      s.vectorLoops = bitOf(*loop);
      if ((*strategy)->takesVectorLoops && (*strategy)->build) propose(search, s);
    }
  }
}

static bool sumsFloats(const Program *p) {
  TermList terms = programTerms(p);
  EACH(term, terms)
    if (roundsAsItGoes(*term)) return true;
  return false;
}

/// The two differ only in the order of whole rows.
static bool runsWholeRows(const Strategy *strategy) { return strategy == &ROWS || strategy == &ROW_BLOCKS; }

static void varyPart(Search *search, bool mayRound) {
  const Part *part = search->part;
  const Schedule *s = &part->schedule;
  bool isFree = mayRound || !sumsFloats(&part->program);
  for (int i = 0; i < MAX_KNOBS; i++)
    if (s->knobs[i] != UNSET && (isFree || !s->strategy->knobs[i].changesRounding)) moveKnob(search, i);
  if (s->unroll.count) moveUnroll(search, mayRound);
  // Without register tiles, a product or attention is many times slower.
  bool isTiled = s->strategy == &GEMM || s->strategy == &GEMV || s->strategy->takesKeyChunks ||
                 s->strategy == &SPLIT_ATTENTION;
  for (const Strategy *const *other = STRATEGIES + part->firstStrategy; *other; other++) {
    bool isWorthTrying = !isTiled || !(*other)->takesVectorLoops || *other == &DOTS;
    if (*other != s->strategy && isWorthTrying &&
        (isFree || (runsWholeRows(*other) && runsWholeRows(s->strategy))))
      propose(search, scheduleOf(*other));
  }
  if (isFree && s->hasVectorLoops) moveVectorLoops(search);
}

AttributeList listCandidates(const Builder *b, const ScheduledKernel *scheduled, bool mayRound) {
  const Selection *selection = &scheduled->selection;
  Search search = {b, selection, NULL, {0}, {.arena = b->arena}};
  tableSet(&search.seen, writeSchedules(b, selection).ptr, selection);
  int count = scheduled->versions.count ? scheduled->versions.items[0]->partEnd : 0;
  double total = 0;
  for (int i = 0; i < count; i = selection->parts.items[i].end)
    total += exprEstimate(workOf(&selection->parts.items[i].program));
  for (int i = 0; i < count; i++) {
    search.part = &selection->parts.items[i];
    if (exprEstimate(workOf(&search.part->program)) >= LEAST_SHARE * total) varyPart(&search, mayRound);
  }
  return search.found;
}
