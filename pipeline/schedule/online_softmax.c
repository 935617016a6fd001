#include "pipeline/schedule/online_softmax.h"

#include "pipeline/machine/tile_shape.h"
#include "pipeline/schedule/epilogue.h"

#include <float.h>
#include <math.h>

/// With fewer keys than this, and no more than queries, looking for those that a mask hides is not worth it.
static const double MANY_KEYS = 256;

/// The keys that the task's queries can see: fewer than all, if a causal mask hides the later ones.
static Expr causalKeys(const Attention *a) {
  Terms *t = &a->p->kernel->terms;
  Expr all = flatExtent(t->exprs, a->is.keys), key = a->is.keys.items[0];
  Term shown = a->is.score->operands[0];
  if (a->is.keys.count > 1 || !termIs(a->is.score, "arith.select") || shown->kind != TERM_CONDITION ||
      a->is.score->operands[2] != termIdentity(t, MAXIMUM, a->is.score->type) || shown->expr->hasOpaque)
    return all;
  Expr last = exprAdd(shown->expr, key);
  if (last->loops & bitOf(key)) return all;
  if (last->loops & loopSetOf(a->is.row)) {
    if (!isContiguous(last, a->is.row)) return all;
    last = exprSubstituteLoop(last, a->is.row, exprOffset(a->queries.start, a->width - 1));
  }
  return exprMin(all, exprOffset(last, 1));
}

Rewriter *atElement(const Attention *a, Expr query, Expr key, Expr feature) {
  Rewriter *r = rewriterCreate(&a->p->kernel->terms);
  if (query) bindLoop(r, a->is.row, exprAdd(a->queries.start, query));
  if (key) bindDelinearized(r, a->is.keys, exprAdd(a->block.start, key));
  if (feature) bindDelinearized(r, a->is.features, feature);
  return r;
}

Expr placeIn(const Attention *a, const Buffer *buffer, Expr row, Expr query) {
  if (a->areQueriesLanes || buffer == a->state) return exprAdd(exprScale(row, a->width), query);
  Expr rows = buffer == a->sums ? flatExtent(row->pool, a->is.features)
                                : exprConstant(row->pool, a->block.extent->high);
  return exprAdd(exprMultiply(query, rows), row);
}

Term loadAt(const Attention *a, const Buffer *buffer, Expr row, Expr query) {
  Terms *t = &a->p->kernel->terms;
  return termLoad(t, buffer, placeIn(a, buffer, row, query), t->always);
}

Term stateOf(const Attention *a, int row, Expr query) {
  return loadAt(a, a->state, exprConstant(query->pool, row), query);
}

void setState(const Attention *a, LoopNest *nest, int row, Expr query, Term value) {
  Store store = {.buffer = a->state, .offset = exprOffset(query, row * a->width), .value = value};
  PUSH(query->pool->arena, nest->stores, store);
}

Term weightOf(const AttentionTerms *is, Term score, Term greatest) {
  Terms *t = &is->p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, is->greatest, greatest);
  Term shifted = termBinary(t, "arith.subf", score, rewriteTerm(r, is->shift));
  // Denormal weights would make each product with them many times slower.
  if (mlirTypeIsAF32(score->type)) return termOp(t, "math.exp", score->type, EXP_OF_WEIGHT, 1, &shifted);
  Term least = termReal(t, score->type, log(DBL_MIN) + 0.01);
  Term vanishes = termOp(t, "arith.cmpf", t->always->type, FLOAT_OLT, 2, (Term[]){shifted, least});
  shifted = termSelect(t, vanishes, termIdentity(t, MAXIMUM, score->type), shifted);
  return termOp(t, "math.exp", score->type, 0, 1, &shifted);
}

Term scoreAt(const Attention *a, Expr query, Expr key) {
  Rewriter *r = atElement(a, query, key, NULL);
  tableSet(&r->done, a->is.product, loadAt(a, a->scores, key, query));
  return rewriteTerm(r, a->is.score);
}

static void nestStart(const Attention *a, Expr features) {
  Terms *t = &a->p->kernel->terms;
  Term zero = termZero(t, a->is.total->type), least = termIdentity(t, MAXIMUM, zero->type);
  Expr query = newVectorLoop(a->p, a->phase, exprConstant(t->exprs, a->width));
  LoopNest *nest = appendNest(t->arena, &a->phase->nests, LOOPS(t->arena, query));
  for (int row = 0; row < STATE_ROWS; row++)
    setState(a, nest, row, query, row == GREATEST || row == NEXT_GREATEST ? least : zero);
  Expr all = newVectorLoop(a->p, a->phase, exprScale(features, a->width));
  nestStore(t->arena, &a->phase->nests, LOOPS(t->arena, all), a->sums, all, zero);
}

Term sumOfProducts(Terms *t, Term x, Term y, ExprList steps) {
  return termReduce(t, SUM, termBinary(t, "arith.mulf", x, y), steps);
}

static void nestResults(Attention *a, Expr features) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newVectorLoop(a->p, a->phase, a->queries.extent), feature = newLoop(a->p, features);
  // Loads of the final state are not those of the last block.
  a->state = COPY(t->arena, a->state, 1);
  a->state->refilled = bitsOf(a->phase->tasks);
  Rewriter *r = atElement(a, query, NULL, feature);
  tableSet(&r->done, a->is.weighted, loadAt(a, a->sums, feature, query));
  tableSet(&r->done, a->is.total, stateOf(a, TOTAL, query));
  tableSet(&r->done, a->is.greatest, stateOf(a, GREATEST, query));
  StoreList all = rewriteStores(r, a->p->stores), byFeature = {0}, byQuery = {0};
  EACH(store, all) PUSH(t->arena, *(store->offset->loops & bitOf(feature) ? &byFeature : &byQuery), *store);
  Rewriter *scalar = rewriterCreate(t);
  Expr row = newLoop(a->p, a->queries.extent);
  bindLoop(scalar, query, row);
  nestEpilogue(a->p, a->phase, &a->phase->nests, rewriteStores(scalar, byFeature), row, feature);
  if (byQuery.count) appendNest(t->arena, &a->phase->nests, LOOPS(t->arena, query))->stores = byQuery;
}

/// Under a causal mask later queries cost more, so tasks alternate between the first and the last.
static Block alternate(Block block, Expr extent, int64_t length) {
  if (block.loop->kind != EXPR_LOOP) return block;
  Expr two = exprConstant(extent->pool, 2), half = exprFloorDivide(block.loop, two);
  Expr across = exprSubtract(exprOffset(extentOf(block.loop), -1), exprScale(half, 2));
  block.start = exprScale(exprAdd(half, exprMultiply(exprModulo(block.loop, two), across)), length);
  if (!exprIs(block.extent, length))
    block.extent = exprMin(exprConstant(extent->pool, length), exprSubtract(extent, block.start));
  return block;
}

static bool readsData(const AttentionTerms *is, Term term) {
  TermList terms = {0};
  bool reads = false;
  collectTerms(is->p->kernel->terms.arena, term, &(Table){.arena = is->p->kernel->terms.arena}, &terms);
  EACH(part, terms) reads |= (*part)->kind == TERM_LOAD;
  return reads && !term->level && !term->hasCheck && (term->loops & bitsOf(is->keys));
}

/// Where a mask that is data lets a key be seen, or null.
static Term shownByMask(const AttentionTerms *is) {
  Terms *t = &is->p->kernel->terms;
  const Term *x = is->score->operands;
  Term hidden = termIdentity(t, MAXIMUM, is->score->type);
  for (int side = 0; is->score->kind == TERM_OP && side < 2; side++) {
    if (termIs(is->score, "arith.select") && x[2 - side] == hidden && readsData(is, x[0]))
      return side ? termNot(t, x[0]) : x[0];
    if (termIs(is->score, SUM) && readsData(is, x[side]))
      return termOp(t, "arith.cmpf", t->always->type, FLOAT_UNE, 2, (Term[]){x[side], hidden});
  }
  return NULL;
}

/// Adds a nest that finds the last key that any of the task's queries can see, and returns how many follow
/// it.
static Expr countHiddenKeys(const Attention *a, Term shown) {
  Terms *t = &a->p->kernel->terms;
  MlirType i32 = mlirIntegerTypeGet(t->context, 32);
  Expr all = flatExtent(t->exprs, a->is.keys), first = exprScale(all, 0);
  Expr query = shown->loops & loopSetOf(a->is.row) ? newLoop(a->p, a->queries.extent) : first;
  Expr key = newVectorLoop(a->p, a->phase, all);
  Rewriter *r = atElement(a, query, NULL, NULL);
  bindDelinearized(r, a->is.keys, key);
  Term later = termConvert(t, "arith.trunci", i32, termIndex(t, exprSubtract(exprOffset(all, -1), key)));
  Term count = termSelect(t, rewriteTerm(r, shown), later, termIdentity(t, "arith.minsi", i32));
  Buffer *hidden = addScratch(a->phase, i32, exprOffset(first, 1));
  hidden->refilled = bitsOf(a->phase->tasks);
  nestStore(t->arena, &a->phase->packing, (ExprList){0}, hidden, first,
            termReduce(t, "arith.minsi", count, LOOPS(t->arena, query, key)));
  return termAsIndex(t, termConvert(t, "arith.extsi", mlirIntegerTypeGet(t->context, 64),
                                    termLoad(t, hidden, first, t->always)));
}

const char *completeBlocks(Program p, Schedule *s, Attention *a) {
  Expr keys = flatExtent(p.kernel->terms.exprs, a->is.keys);
  if (shownByMask(&a->is))
    knobOr(s, SKIP,
           exprEstimate(keys) >= MANY_KEYS || exprEstimate(keys) > 2 * exprEstimate(iterationsOf(a->is.row)));
  else if (s->knobs[SKIP] > 0) return "it has no mask that is data";
  return keys->high < 2 ? "it has only one key" : NULL;
}

static void cutKeys(Attention *a, const Schedule *s) {
  Expr visible = causalKeys(a), none = exprScale(visible, 0), start = none, chunk = a->p->keyChunk;
  if (s->knobs[SKIP] > 0) {
    Expr hidden = exprMax(countHiddenKeys(a, shownByMask(&a->is)), none);
    visible = exprMin(visible, exprMax(exprSubtract(flatExtent(none->pool, a->is.keys), hidden), none));
  }
  if (chunk) {
    Expr length = exprCeilDivide(exprMax(visible, none), extentOf(chunk));
    start = exprMultiply(chunk, length);
    visible = exprMax(exprMin(length, exprSubtract(visible, start)), none);
  }
  a->block = cutIntoBlocks(a->p, visible, s->knobs[KEYS]);
  a->block.start = exprAdd(a->block.start, start);
}

void beginAttention(Attention *a, const Schedule *s, int64_t scoreRows) {
  Terms *t = &a->p->kernel->terms;
  Phase *phase = a->phase;
  Expr rows = iterationsOf(a->is.row), features = flatExtent(t->exprs, a->is.features);
  MlirType type = a->is.total->type;
  a->width = s->knobs[QUERIES];
  a->queries = cutIntoBlocks(a->p, rows, a->width);
  if (causalKeys(a)->loops || (s->knobs[SKIP] > 0 && (shownByMask(&a->is)->loops & loopSetOf(a->is.row))))
    a->queries = alternate(a->queries, rows, a->width);
  phase->tasks =
      followedBy(t->arena, withoutLoops(t->arena, a->is.outer, loopSetOf(a->is.row)), a->queries.loop);
  cutKeys(a, s);
  a->scores = addScratch(phase, type, exprConstant(t->exprs, scoreRows * a->width));
  a->sums = addScratch(phase, type, exprScale(exprOffset(features, MAX_TILE_ROWS), a->width));
  a->state = addScratch(phase, type, exprConstant(t->exprs, STATE_ROWS * a->width));
  a->scores->refilled = a->state->refilled = bitsOf(phase->tasks) | loopSetOf(a->block.loop);
  nestStart(a, features);
}

void finishAttention(Attention *a, NestList each) {
  Terms *t = &a->p->kernel->terms;
  appendNest(t->arena, &a->phase->nests, LOOPS(t->arena, a->block.loop))->inner = each;
  nestResults(a, flatExtent(t->exprs, a->is.features));
}
