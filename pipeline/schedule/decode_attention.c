// Attention for a few queries, such as the heads of a group at one position. They share each load of a key or
// a value, and vectors run along the features.
#include "pipeline/schedule/online_softmax.h"
#include "pipeline/terms/access.h"

#include <math.h>

enum { BLOCK_KEYS = 128, MOST_QUERIES = 8, KEYS_AHEAD = 8 };

/// Queries past the end repeat the last.
static Expr queryAt(const Attention *a, int number) {
  return exprMin(exprConstant(a->queries.extent->pool, number), exprOffset(a->queries.extent, -1));
}

static void fetchAhead(const Attention *a, LoopNest *nest, Term factor, Expr loop, Expr key, Expr feature) {
  Arena *arena = a->p->kernel->terms.arena;
  Term load = onlyLoad(arena, factor);
  if (!load || load->expr->hasOpaque || !isContiguous(load->expr, loop)) return;
  Rewriter *r = atElement(a, queryAt(a, 0), key, NULL);
  bindLoop(r, loop, feature);
  PUSH(arena, nest->prefetches, (Prefetch){load->buffer, rewriteExpr(r, load->expr), FOR_READING});
}

/// Meanwhile the block's values arrive.
static void nestProducts(const Attention *a, NestList *nests) {
  Terms *t = &a->p->kernel->terms;
  ExprList steps = a->is.product->over;
  Expr key = newLoop(a->p, a->block.extent), step = steps.items[steps.count - 1];
  LoopNest dots = {.loops = steps,
                   .unroll =
                       a->width <= 4 && extentOf(step)->high >= 4 * (int64_t)a->p->kernel->lanes ? 2 : 1};
  LoopNest *around = appendNest(t->arena, nests, LOOPS(t->arena, key));
  Table known = {.arena = t->arena};
  a->phase->vectorLoops |= bitOf(step);
  for (int i = 0; i < a->width; i++) {
    Term product = rewriteTerm(atElement(a, queryAt(a, i), key, NULL), a->is.product);
    if (!tableGet(&known, product)) PUSH(t->arena, dots.reductions, product);
    tableSet(&known, product, product);
    PUSH(t->arena, around->stores,
         (Store){.buffer = a->scores,
                 .offset = placeIn(a, a->scores, key, exprConstant(t->exprs, i)),
                 .value = product});
  }
  fetchAhead(a, &dots, a->is.key, step, exprOffset(key, KEYS_AHEAD), step);
  if (a->is.features.count == 1) fetchAhead(a, &dots, a->is.value, a->is.features.items[0], key, step);
  PUSH(t->arena, around->inner, dots);
}

static void nestWeights(const Attention *a, NestList *outer) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newLoop(a->p, a->queries.extent), lane = newVectorLoop(a->p, a->phase, a->block.extent);
  NestList *nests = &appendNest(t->arena, outer, LOOPS(t->arena, query))->inner;
  ExprList lanes = LOOPS(t->arena, lane);
  Term score = scoreAt(a, query, lane), earlier = stateOf(a, GREATEST, query);
  Term next = termCombine(t, MAXIMUM, earlier, termReduce(t, MAXIMUM, score, lanes));
  Term weight = weightOf(&a->is, score, next), decay = weightOf(&a->is, earlier, next);
  Term total = termBinary(t, "arith.mulf", stateOf(a, TOTAL, query), decay),
       sum = termReduce(t, SUM, weight, lanes);
  // The greatest score is found first, before weights take the products' place.
  setState(a, appendNest(t->arena, nests, (ExprList){0}), DECAY, query, decay);
  nestStore(t->arena, nests, lanes, a->scores, placeIn(a, a->scores, lane, query), weight);
  if (sum->kind == TERM_REDUCE) PUSH(t->arena, nests->items[nests->count - 1].reductions, sum);
  LoopNest *last = appendNest(t->arena, nests, (ExprList){0});
  setState(a, last, GREATEST, query, next);
  setState(a, last, TOTAL, query, termBinary(t, SUM, total, sum));
}

/// Each block is summed apart, or a long row of keys would be one running sum.
static void nestSums(Attention *a, NestList *nests) {
  Terms *t = &a->p->kernel->terms;
  Expr features = flatExtent(t->exprs, a->is.features), feature = newVectorLoop(a->p, a->phase, features);
  Expr key = newLoop(a->p, a->block.extent);
  LoopNest sums = {.loops = LOOPS(t->arena, key)},
           *around = appendNest(t->arena, nests, LOOPS(t->arena, feature));
  Table known = {.arena = t->arena};
  around->unroll = MAX_UNROLL;
  while (around->unroll > 1 &&
         (4 * a->width * around->unroll > (int64_t)3 * a->p->kernel->machine->target.registers ||
          (int64_t)around->unroll * a->p->kernel->lanes > features->high))
    around->unroll /= 2;
  // These loads are not those that the weights were computed from.
  a->scores = COPY(t->arena, a->scores, 1);
  Term value = rewriteTerm(atElement(a, NULL, key, feature), a->is.value);
  for (int i = 0; i < a->width; i++) {
    Expr place = exprConstant(t->exprs, i);
    t->origin = a->is.weighted->origin;
    Term sum = sumOfProducts(t, loadAt(a, a->scores, key, queryAt(a, i)), value, sums.loops);
    if (sum->kind == TERM_REDUCE && !tableGet(&known, sum)) PUSH(t->arena, sums.reductions, sum);
    tableSet(&known, sum, sum);
    Term earlier =
        termBinary(t, "arith.mulf", loadAt(a, a->sums, feature, place), stateOf(a, DECAY, queryAt(a, i)));
    PUSH(t->arena, around->stores,
         (Store){.buffer = a->sums,
                 .offset = placeIn(a, a->sums, feature, place),
                 .value = termBinary(t, SUM, earlier, sum)});
  }
  PUSH(t->arena, around->inner, sums);
}

static const char *complete(Program p, Schedule *s) {
  Attention a;
  if (!findAttention(&p, &a.is)) return "it is not attention";
  double rows = fmax(exprEstimate(iterationsOf(a.is.row)), 1);
  knobOr(s, KEYS, BLOCK_KEYS);
  knobOr(s, QUERIES, (int64_t)ceil(rows / ceil(rows / MOST_QUERIES)));
  return completeBlocks(p, s, &a);
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Attention a = {.p = p, .phase = phase};
  NestList each = {0};
  if (!findAttention(p, &a.is)) return;
  beginAttention(&a, s, s->knobs[KEYS]);
  nestProducts(&a, &each);
  nestWeights(&a, &each);
  nestSums(&a, &each);
  finishAttention(&a, each);
}

const Strategy DECODE_ATTENTION = {
    .name = "decode_attention",
    .knobs = {[KEYS] = {"keys", 8, 4096, .changesRounding = true},
              [QUERIES] = {"queries", 1, MOST_QUERIES, .changesRounding = true},
              SKIP_KNOB},
    .takesKeyChunks = true,
    .complete = complete,
    .build = build,
};
