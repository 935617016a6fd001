// Decides the knobs of `gemv`.
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/code_steps.h"
#include "pipeline/schedule/gemv.h"
#include "pipeline/schedule/panel_loads.h"
#include "pipeline/terms/tiling.h"

#include <math.h>

enum { NEEDED_LOOPS = 12, PLAIN_STEPS = 2, DECODED_STEPS = 8, MOST_DIGIT_ROWS = 2 };
/// A panel of this many columns is read alone, in one stream. That gains 5 to 10% in decoding on Zen 5.
static const double LONE_PANEL = 32;

static const char *orient(Gemv *g, Term left, Term right, bool *isAlongN) {
  Program *p = g->p;
  Arena *arena = p->kernel->terms.arena;
  Term load = mainLoad(p, right);
  g->m = withoutLoops(arena, p->shared, right->loops);
  g->n = withoutLoops(arena, p->shared, left->loops | ~right->loops);
  g->batch = withoutLoops(arena, p->shared, bitsOf(g->m) | bitsOf(g->n));
  if (!load || !g->n.count) return "no loop changes the weights alone";
  if (!exprIsConstant(flatExtent(p->kernel->terms.exprs, g->sum->over)))
    return "the length of its sum is not constant";
  g->n = sortedByStride(arena, g->n, load->expr);
  *isAlongN = readsWholePanels(p, right, g->n, p->kernel->lanes);
  Expr along = sortCodeLoops(p, right, g->sum->over).along;
  return *isAlongN || (along && extentOf(along)->value % p->kernel->lanes == 0)
             ? NULL
             : "the weights do not lie in whole vectors, along either their columns or K";
}

/// Moves loops, or their inner parts, from the end of `k` to `unrolled`, until that has up to `most` steps.
static void takeSteps(Program *p, Rewriter *r, ExprList *k, ExprList *unrolled, int64_t most) {
  while (k->count) {
    Expr loop = k->items[k->count - 1];
    int64_t extent = extentOf(loop)->value, length = most / (int64_t)tripsIn(*unrolled);
    if (length > extent) length = extent;
    while (length > 1 && extent % length) length--;
    if (length < 2) return;
    Tile tile = tileLoop(p, r, loop, exprConstant(loop->pool, length));
    PUSH(loop->pool->arena, *unrolled, tile.inner);
    k->count--;
    appendLoop(loop->pool->arena, k, tile.outer);
    if (length < extent) return;
  }
}

static void unrollSteps(Gemv *g, Term left, Term right, bool isAlongN, int64_t most) {
  Program *p = g->p;
  Terms *t = &p->kernel->terms;
  CodeLoops loops = sortCodeLoops(p, right, g->sum->over);
  Rewriter *lanes = rewriterCreate(t), *cut = rewriterCreate(t);
  g->k = loops.others;
  g->laneK = NULL;
  if (loops.along && isAlongN) {
    PUSH(t->arena, g->k, loops.along);
  } else if (loops.along) {
    Tile tile = tileLoop(p, lanes, loops.along, exprConstant(t->exprs, p->kernel->lanes));
    appendLoop(t->arena, &g->k, tile.outer);
    g->laneK = tile.inner;
  }
  ExprList unrolled = loops.choices, order = {0};
  takeSteps(p, cut, &g->k, &unrolled, most);
  if (g->laneK) PUSH(t->arena, g->k, g->laneK);
  for (int i = unrolled.count - 1; i >= 0; i--) PUSH(t->arena, order, unrolled.items[i]);
  left = rewriteTerm(cut, rewriteTerm(lanes, left));
  right = rewriteTerm(cut, rewriteTerm(lanes, right));
  g->unrolled = order;
  g->left = left;
  g->steps.count = 0;
  for (int i = 0; i < (int)tripsIn(order); i++) {
    Rewriter *r = rewriterCreate(t);
    bindDelinearized(r, order, exprConstant(t->exprs, i));
    PUSH(t->arena, g->steps, (Step){rewriteTerm(r, left), {.level = rewriteTerm(r, right), .unit = 1}});
  }
}

/// Returns false, and changes nothing, unless all steps share what can be taken out of their sum.
static bool factorSteps(Gemv *g) {
  Terms *t = &g->p->kernel->terms;
  Table once = {.arena = t->arena}, shared = {.arena = t->arena};
  EACH(step, g->steps) {
    TermList terms = {0};
    collectTerms(t->arena, step->code.level, &(Table){.arena = t->arena}, &terms);
    EACH(term, terms) tableSet(tableGet(&once, *term) ? &shared : &once, *term, *term);
  }
  Code *codes = NEW(t->arena, Code, g->steps.count);
  for (int i = 0; i < g->steps.count; i++) {
    codes[i] = readCode(t, g->steps.items[i].code.level, &shared);
    if (codes[i].zero != codes->zero || codes[i].scale != codes->scale || codes[i].bias != codes->bias)
      return false;
  }
  if (g->steps.count < 2 || !(codes->zero || codes->scale || codes->bias)) return false;
  for (int i = 0; i < g->steps.count; i++) g->steps.items[i].code = codes[i];
  return true;
}

static void chooseSteps(Gemv *g, Schedule *s, Term left, Term right, bool isAlongN, bool decodes) {
  int loopCount = g->p->loopCount;
  bool mayFactor = decodes && s->knobs[GEMV_FACTOR] != NO_FACTOR && termIs(g->sum, "arith.addf");
  int64_t given = s->knobs[GEMV_STEPS], most = !isAlongN ? MOST_GEMV_STEPS / STREAMED_VECTORS
                                               : typeBytes(mainLoad(g->p, right)->type) < 4
                                                   ? MOST_GEMV_STEPS / 2
                                                   : MOST_GEMV_STEPS;
  for (int64_t steps = given == UNSET ? most : given; mayFactor && steps > 1; steps /= 2) {
    unrollSteps(g, left, right, isAlongN, steps);
    if ((g->isFactored = factorSteps(g))) break;
    g->p->loopCount = loopCount;
    if (given != UNSET) break;
  }
  if (!g->isFactored)
    unrollSteps(g, left, right, isAlongN, given != UNSET ? given : decodes ? DECODED_STEPS : PLAIN_STEPS);
  bool hasDigits = g->isFactored && canUseDigits(g) && s->knobs[GEMV_MR] <= MOST_DIGIT_ROWS;
  knobOr(s, GEMV_STEPS, g->steps.count);
  if (decodes) knobOr(s, GEMV_FACTOR, hasDigits ? FACTOR_DIGITS : g->isFactored);
}

/// Tiles keep to the bounds of panels: one that took part of the next would fetch its lines twice.
static int64_t fitToPanels(int64_t nr, int64_t most, int64_t panel, int64_t lanes) {
  if (panel <= most) return panel * (int64_t)fmax(floor(fmin((double)nr, LONE_PANEL) / (double)panel), 1);
  while (nr > lanes && panel % nr) nr -= lanes;
  return nr;
}

const char *planGemv(Program *p, Schedule *s, Gemv *g) {
  const Machine *machine = p->kernel->machine;
  Arena *arena = p->kernel->terms.arena;
  Contraction c;
  bool isAlongN = false;
  const char *refusal = findTileable(p, NEEDED_LOOPS, &c);
  if (refusal) return refusal;
  Term product = c.sum->operands[0];
  if (!isSumOfProducts(&c)) return "it is not a sum of products";
  *g = (Gemv){.p = p, .sum = c.sum};
  bool swaps = tripsOver(p->shared, c.left->loops) > tripsOver(p->shared, c.right->loops);
  Term left = swaps ? c.right : c.left, right = swaps ? c.left : c.right;
  if ((refusal = orient(g, left, right, &isAlongN))) return refusal;
  g->swapsFactors = product->operands[0] != left;

  Expr rows = flatExtent(p->kernel->terms.exprs, g->m);
  bool decodes = hasDecoder(arena, right);
  int64_t panel = mainLoad(p, right)->buffer->packing.nr;
  s->isSlow = decodes ? exprEstimate(rows) > MOST_GEMV_ROWS : !panel || rows->high > MOST_GEMV_ROWS;
  int64_t mr = knobOr(s, GEMV_MR, (int64_t)fmax(fmin(exprEstimate(rows), MOST_GEMV_ROWS), 1));
  chooseSteps(g, s, left, right, isAlongN, decodes);
  if (s->knobs[GEMV_FACTOR] > 0 && !g->isFactored) return "its steps share no scale or zero point";
  bool hasDigits = s->knobs[GEMV_FACTOR] == FACTOR_DIGITS;
  if (hasDigits && !canUseDigits(g)) return "its codes do not fill words, or the CPU cannot multiply bytes";
  int64_t unit = isAlongN ? machine->lanes : 1,
          registers = machine->target.registers / (typeBytes(c.sum->type) / 4 > 1 ? 2 : 1);
  int64_t most = unit * (int64_t)fmax(floor((double)registers / (hasDigits ? 6 : 2) / (double)mr), 1);
  int64_t nr = (int64_t)fmin((double)most, (double)(unit * STREAMED_VECTORS));
  if (panel && isAlongN) nr = fitToPanels(nr, most, panel, unit);
  nr = knobOr(s, GEMV_NR, (int64_t)fmin((double)nr, (double)unit * ceil(tripsIn(g->n) / (double)unit)));
  if (nr % unit) return refuse(p, "'nr' must be a multiple of %d, the lanes of a vector", machine->lanes);
  knobOr(s, GEMV_PREFETCH, true);
  return mr * nr / unit > registers ? "the tile has more sums than there are registers" : NULL;
}
