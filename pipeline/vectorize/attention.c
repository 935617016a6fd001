// Schedules attention with an online softmax. A task goes over the keys in blocks, and keeps for each of
// its queries the greatest score so far, the total of the weights and the weighted sums. When the greatest
// score rises, the other two are scaled down. Only one block's scores are ever in memory.
//
// With many queries, they are the lanes of every vector: keys and values are broadcast from where they
// are, and nothing is reduced across lanes. With few, a task takes one, and vectors run along the features.
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/vectorize/contraction.h"

#include <math.h>

/// The keys of a block: in tiles where queries are lanes, and in all for a single query.
enum { BLOCK_TILES = 16, SINGLE_BLOCK = 256 };
enum { NEEDED_LOOPS = 28 };

static const char *const MAXIMUM = LOOSE_MAXIMUM, *const SUM = "arith.addf";

/// `weighted = sum(weight * value)`, where `weight = exp(score - shift)`, `shift` is the greatest score
/// unless that is minus infinity, and `score` follows from `product = sum(query * key)`.
typedef struct {
  Program *p;
  Phase *phase;
  Term weighted, total, greatest, product;
  Term value, shift, score, query, key;
  Expr row;                ///< The loop over the queries, or the constant 0.
  ExprList keys, features; ///< `features` are those of the values.
  Piece queries, block;
  int64_t width; ///< The queries of a task.
  Buffer *scores, *sums, *state;
} Attention;

/// The rows of `state`.
enum { GREATEST, TOTAL, NEXT_GREATEST, DECAY, STATE_ROWS };

static bool matchWeighted(Attention *a, Term sum) {
  Terms *t = &a->p->kernel->terms;
  Term element = sum->operands[0];
  if (!termIs(sum, SUM) || !termIs(element, "arith.mulf") || !termIs(element->operands[0], "math.exp"))
    return false;
  Term weight = element->operands[0], shifted = weight->operands[0];
  if (!termIs(shifted, "arith.subf")) return false;
  a->weighted = sum;
  a->keys = sum->over;
  a->value = element->operands[1];
  a->score = shifted->operands[0];
  a->shift = shifted->operands[1];
  a->total = termReduce(t, SUM, weight, a->keys);
  a->greatest = termReduce(t, MAXIMUM, a->score, a->keys);
  Term isHidden = termOp(t, "arith.cmpf", t->always->type, FLOAT_OEQ, 2,
                         (Term[]){a->greatest, termIdentity(t, MAXIMUM, sum->type)});
  return a->shift == termSelect(t, isHidden, termZero(t, sum->type), a->greatest) && !a->value->level;
}

static bool matchProduct(Attention *a, TermList terms) {
  EACH(item, terms) {
    Term term = *item;
    if (term->kind != TERM_REDUCE || term == a->weighted || term == a->total || term == a->greatest) continue;
    if (a->product || term->level != 1 || !termIs(term, SUM) || !termIs(term->operands[0], "arith.mulf"))
      return false;
    a->product = term;
    a->query = term->operands[0]->operands[0];
    a->key = term->operands[0]->operands[1];
  }
  return a->product && (a->product->loops & bitsOf(a->keys)) && !(a->query->loops & bitsOf(a->keys));
}

/// As the loop over queries. One that surely fills the vectors beats a size that only might.
static double fitnessOf(Expr extent) {
  enum { ENOUGH_QUERIES = 64 };
  return extent->low >= ENOUGH_QUERIES ? exprEstimate(extent) + INT32_MAX : exprEstimate(extent);
}

static bool findAttention(Attention *a) {
  Program *p = a->p;
  Terms *t = &p->kernel->terms;
  TermList terms = programTerms(p);
  bool found = false;
  EACH(term, terms)
    found = found || ((*term)->kind == TERM_REDUCE && (*term)->level == 3 && matchWeighted(a, *term));
  ExprList loops = programLoops(p);
  if (!found || !matchProduct(a, terms) || !hasSpareLoops(p, NEEDED_LOOPS) || boundingLoops(loops))
    return false;
  LoopSet reduced = bitsOf(a->keys) | bitsOf(a->product->over), written = 0;
  EACH(store, p->stores) written |= store->offset->loops;
  if (reduced & written) return false;
  EACH(store, p->stores) {
    // The features are the innermost loops of a store, unless they are its own.
    ExprList own = store->loops.count ? store->loops : withoutLoops(t->arena, p->shared, a->total->loops);
    if (!(store->value->loops & bitsOf(own))) continue;
    if (a->features.count && bitsOf(own) != bitsOf(a->features)) return false;
    a->features = own;
  }
  if (!a->features.count || (a->score->loops & bitsOf(a->features))) return false;
  a->phase->tasks = withoutLoops(t->arena, p->shared, bitsOf(a->features));
  a->row = exprConstant(t->exprs, 0);
  EACH(loop, a->phase->tasks) {
    bool isQuery = !((a->key->loops | a->value->loops) & bitOf(*loop));
    if (isQuery && fitnessOf(extentOf(*loop)) >= fitnessOf(iterationsOf(a->row))) a->row = *loop;
  }
  return true;
}

/// The keys that the task's queries can see: fewer than all, if a causal mask hides the later ones.
static Expr visibleKeys(const Attention *a) {
  Terms *t = &a->p->kernel->terms;
  Expr all = flatExtent(t->exprs, a->keys), key = a->keys.items[0];
  Term shown = a->score->operands[0];
  if (a->keys.count > 1 || !termIs(a->score, "arith.select") || shown->kind != TERM_CONDITION ||
      a->score->operands[2] != termIdentity(t, MAXIMUM, a->score->type) || shown->expr->hasOpaque)
    return all;
  Expr last = exprAdd(shown->expr, key);
  if (last->loops & bitOf(key)) return all;
  if (last->loops & loopSetOf(a->row)) {
    if (!isContiguous(last, a->row)) return all;
    last = exprSubstituteLoop(last, a->row, exprOffset(a->queries.start, a->width - 1));
  }
  return exprMin(all, exprOffset(last, 1));
}

/// Has a rewriter name one query of the task, one key of the block, and one feature; any may be null.
static Rewriter *at(const Attention *a, Expr query, Expr key, Expr feature) {
  Rewriter *r = rewriterCreate(&a->p->kernel->terms);
  if (query) bindLoop(r, a->row, exprAdd(a->queries.start, query));
  if (key) bindDigits(r, a->keys, exprAdd(a->block.start, key));
  if (feature) bindDigits(r, a->features, feature);
  return r;
}

static Expr placeOf(const Attention *a, Expr row, Expr query) {
  return exprAdd(exprScale(row, a->width), query);
}

static Term loadAt(const Attention *a, const Buffer *buffer, Expr row, Expr query) {
  Terms *t = &a->p->kernel->terms;
  return termLoad(t, buffer, placeOf(a, row, query), t->always);
}

static Term stateOf(const Attention *a, int row, Expr query) {
  return loadAt(a, a->state, exprConstant(query->pool, row), query);
}

static void setState(const Attention *a, RowStage *stage, int row, Expr query, Term value) {
  Store store = {.buffer = a->state, .offset = exprOffset(query, row * a->width), .value = value};
  PUSH(query->pool->arena, stage->stores, store);
}

/// `exp(score - shift)`, for the shift that goes with `greatest`.
static Term weightOf(const Attention *a, Term score, Term greatest) {
  Terms *t = &a->p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, a->greatest, greatest);
  Term shifted = termBinary(t, "arith.subf", score, rewriteTerm(r, a->shift));
  return termOp(t, "math.exp", score->type, 0, 1, &shifted);
}

/// The score, from the product that the block holds in its place.
static Term scoreAt(const Attention *a, Expr query, Expr key) {
  Rewriter *r = at(a, query, key, NULL);
  tableSet(&r->done, a->product, loadAt(a, a->scores, key, query));
  return rewriteTerm(r, a->score);
}

static void stageStart(const Attention *a, Expr features) {
  Terms *t = &a->p->kernel->terms;
  Term zero = termZero(t, a->total->type), least = termIdentity(t, MAXIMUM, zero->type);
  Expr query = newVectorLoop(a->p, a->phase, exprConstant(t->exprs, a->width));
  RowStage *stage = appendStage(t->arena, &a->phase->stages, LOOPS(t->arena, query));
  for (int row = 0; row < STATE_ROWS; row++)
    setState(a, stage, row, query, row == GREATEST || row == NEXT_GREATEST ? least : zero);
  Expr all = newVectorLoop(a->p, a->phase, exprScale(features, a->width));
  stageStore(t->arena, &a->phase->stages, LOOPS(t->arena, all), a->sums, all, zero);
}

/// Turns the block's products into weights, with the queries as lanes.
static void stageWeights(const Attention *a, StageList *stages, Expr key) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newVectorLoop(a->p, a->phase, a->queries.extent), place = placeOf(a, key, query);
  Rewriter *transposed = rewriterCreate(t);
  Term score = scoreAt(a, query, key), next = stateOf(a, NEXT_GREATEST, query);
  transposeLoads(a->p, a->phase, stages, score, query, key, 0, transposed);
  score = rewriteTerm(transposed, score);
  stageStore(t->arena, stages, LOOPS(t->arena, key, query), a->scores, place, score);
  // A NaN need not be kept here: its weight is NaN.
  Term rises = termOp(t, "arith.cmpf", t->always->type, FLOAT_OGT, 2, (Term[]){score, next});
  setState(a, &stages->items[stages->count - 1], NEXT_GREATEST, query, termSelect(t, rises, score, next));

  RowStage *stage = appendStage(t->arena, stages, LOOPS(t->arena, query));
  Term decay = weightOf(a, stateOf(a, GREATEST, query), next), total = stateOf(a, TOTAL, query);
  setState(a, stage, DECAY, query, decay);
  setState(a, stage, GREATEST, query, next);
  setState(a, stage, TOTAL, query, termBinary(t, "arith.mulf", total, decay));

  Term weight = weightOf(a, loadAt(a, a->scores, key, query), next);
  RowStage *around = appendStage(t->arena, stages, LOOPS(t->arena, query));
  Term sum = termReduce(t, SUM, weight, LOOPS(t->arena, key));
  stageStore(t->arena, &around->inner, LOOPS(t->arena, key), a->scores, place, weight);
  if (sum->kind == TERM_REDUCE) PUSH(t->arena, around->inner.items[0].reductions, sum);
  setState(a, around, TOTAL, query, termBinary(t, SUM, total, sum));
}

static Term sumOfProducts(Terms *t, Term x, Term y, ExprList steps) {
  return termReduce(t, SUM, termBinary(t, "arith.mulf", x, y), steps);
}

static void stageManyQueries(const Attention *a, StageList *stages, Expr features, int vectors) {
  Program *p = a->p;
  Terms *t = &p->kernel->terms;
  int bytes = typeBytes(a->total->type);
  Expr key = newLoop(p, a->block.extent), column = newLoop(p, exprConstant(t->exprs, a->width));
  Expr query = newVectorLoop(p, a->phase, a->queries.extent), feature = newLoop(p, features);
  ExprList steps = a->product->over, loops = LOOPS(t->arena, key);
  EACH(step, steps) PUSH(t->arena, loops, *step);
  Term queries = copyPanel(p, a->phase, &a->phase->packing, rewriteTerm(at(a, query, NULL, NULL), a->query),
                           steps, query, a->width, column);
  Term keys = copyRows(p, a->phase, stages, rewriteTerm(at(a, NULL, key, NULL), a->key), loops);
  t->origin = a->product->origin;
  // Blocks are cut where the mask says, so their last tile is not known.
  Tiles tiles = {.sum = sumOfProducts(t, keys, queries, steps),
                 .row = key,
                 .column = column,
                 .allRows = a->block.extent,
                 .height = tileOfWidth(p->kernel->target, bytes, INT16_MAX, vectors).rows,
                 .sums = a->scores,
                 .place = placeOf(a, key, column)};
  stageTiles(p, a->phase, stages, &tiles);
  stageWeights(a, stages, key);

  Term values = copyRows(p, a->phase, stages, rewriteTerm(at(a, NULL, key, feature), a->value),
                         LOOPS(t->arena, key, feature));
  t->origin = a->weighted->origin;
  tiles.sum = sumOfProducts(t, values, loadAt(a, a->scores, key, column), LOOPS(t->arena, key));
  tiles.start = termBinary(t, "arith.mulf", loadAt(a, a->sums, feature, column), stateOf(a, DECAY, column));
  tiles.row = feature;
  tiles.allRows = features;
  tiles.sums = a->sums;
  tiles.place = placeOf(a, feature, column);
  stageTiles(p, a->phase, stages, &tiles);
}

static void stageOneQuery(const Attention *a, StageList *stages, Expr features) {
  Program *p = a->p;
  Terms *t = &p->kernel->terms;
  Expr none = exprConstant(t->exprs, 0), key = newLoop(p, a->block.extent);
  a->phase->vectorLoops |= bitOf(a->product->over.items[a->product->over.count - 1]);
  stageStore(t->arena, stages, LOOPS(t->arena, key), a->scores, key,
             rewriteTerm(at(a, none, key, NULL), a->product));

  Expr lane = newVectorLoop(p, a->phase, a->block.extent), feature = newVectorLoop(p, a->phase, features);
  ExprList lanes = LOOPS(t->arena, lane);
  Term score = scoreAt(a, none, lane), earlier = stateOf(a, GREATEST, none);
  Term next = termCombine(t, MAXIMUM, earlier, termReduce(t, MAXIMUM, score, lanes));
  Term weight = weightOf(a, score, next), decay = weightOf(a, earlier, next);
  Term total = termBinary(t, "arith.mulf", stateOf(a, TOTAL, none), decay);
  // The greatest score is found first, before weights take the products' place.
  setState(a, appendStage(t->arena, stages, (ExprList){0}), NEXT_GREATEST, none, next);
  stageStore(t->arena, stages, lanes, a->scores, lane, weight);
  Term sum = termReduce(t, SUM, weight, lanes);
  PUSH(t->arena, stages->items[stages->count - 1].reductions, sum);

  // Each block is summed apart, or a long row of keys would be one running sum.
  const Buffer *partial = addScratch(a->phase, total->type, features);
  Term part = loadAt(a, partial, feature, none), sums = loadAt(a, a->sums, feature, none);
  stageStore(t->arena, stages, LOOPS(t->arena, feature), partial, feature, termZero(t, total->type));
  Term factors[] = {loadAt(a, a->scores, key, none), rewriteTerm(at(a, NULL, key, feature), a->value)};
  t->origin = a->weighted->origin;
  stageStore(t->arena, stages, LOOPS(t->arena, key, feature), partial, feature,
             termBinary(t, SUM, part, termBinary(t, "arith.mulf", factors[0], factors[1])));
  stageStore(t->arena, stages, LOOPS(t->arena, feature), a->sums, feature,
             termBinary(t, SUM, termBinary(t, "arith.mulf", sums, decay), part));
  RowStage *last = appendStage(t->arena, stages, (ExprList){0});
  setState(a, last, GREATEST, none, next);
  setState(a, last, TOTAL, none, termBinary(t, SUM, total, sum));
}

static void stageResults(Attention *a, Expr features) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newVectorLoop(a->p, a->phase, a->queries.extent), feature = newLoop(a->p, features);
  // Loads of the final state are not those of the last block.
  a->state = COPY(t->arena, a->state, 1);
  a->state->refilled = bitsOf(a->phase->tasks);
  Rewriter *r = at(a, query, NULL, feature);
  tableSet(&r->done, a->weighted, loadAt(a, a->sums, feature, query));
  tableSet(&r->done, a->total, stateOf(a, TOTAL, query));
  tableSet(&r->done, a->greatest, stateOf(a, GREATEST, query));
  StoreList all = rewriteStores(r, a->p->stores), byFeature = {0}, byQuery = {0};
  EACH(store, all) PUSH(t->arena, *(store->offset->loops & bitOf(feature) ? &byFeature : &byQuery), *store);
  Rewriter *scalar = rewriterCreate(t);
  Expr row = newLoop(a->p, a->queries.extent);
  bindLoop(scalar, query, row);
  stageEpilogue(a->p, a->phase, &a->phase->stages, rewriteStores(scalar, byFeature), row, feature);
  if (byQuery.count) appendStage(t->arena, &a->phase->stages, LOOPS(t->arena, query))->stores = byQuery;
}

/// Under a causal mask later queries cost more, so tasks alternate between the first and the last.
static Piece alternate(Piece piece, Expr extent, int64_t length) {
  if (piece.loop->kind != EXPR_LOOP) return piece;
  Expr two = exprConstant(extent->pool, 2), half = exprFloorDivide(piece.loop, two);
  Expr across = exprSubtract(exprOffset(extentOf(piece.loop), -1), exprScale(half, 2));
  piece.start = exprScale(exprAdd(half, exprMultiply(exprModulo(piece.loop, two), across)), length);
  if (!exprIs(piece.extent, length))
    piece.extent = exprMin(exprConstant(extent->pool, length), exprSubtract(extent, piece.start));
  return piece;
}

bool scheduleAttention(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Attention a = {.p = p, .phase = phase};
  if (!findAttention(&a)) return false;
  Expr features = flatExtent(t->exprs, a.features), rows = iterationsOf(a.row);
  MlirType type = a.total->type;
  bool isMany = 2 * exprEstimate(rows) >= p->kernel->lanes && features->high <= MAX_ATTENTION_FEATURES &&
                flatExtent(t->exprs, a.product->over)->high <= MAX_ATTENTION_FEATURES;
  int vectors = chooseTileShape(p->kernel->target, typeBytes(type), INT16_MAX, exprEstimate(rows)).vectors;
  int64_t length =
      isMany ? BLOCK_TILES * tileOfWidth(p->kernel->target, typeBytes(type), INT16_MAX, vectors).rows
             : SINGLE_BLOCK;
  a.width = isMany ? (int64_t)vectors * p->kernel->lanes : 1;
  a.queries = cutIntoPieces(p, rows, a.width);
  if (visibleKeys(&a)->loops) a.queries = alternate(a.queries, rows, a.width);
  a.block = cutIntoPieces(p, visibleKeys(&a), length);
  if (a.block.extent->high < 2) return false;
  phase->tasks = followedBy(t->arena, withoutLoops(t->arena, phase->tasks, loopSetOf(a.row)), a.queries.loop);
  a.scores = addScratch(phase, type, exprConstant(t->exprs, length * a.width));
  a.sums = addScratch(phase, type, exprScale(exprOffset(features, MAX_TILE_ROWS), a.width));
  a.state = addScratch(phase, type, exprConstant(t->exprs, STATE_ROWS * a.width));
  a.scores->refilled = a.state->refilled = bitsOf(phase->tasks) | loopSetOf(a.block.loop);
  stageStart(&a, features);
  RowStage eachBlock = {.loops = LOOPS(t->arena, a.block.loop)};
  if (isMany) stageManyQueries(&a, &eachBlock.inner, features, vectors);
  else stageOneQuery(&a, &eachBlock.inner, features);
  PUSH(t->arena, phase->stages, eachBlock);
  stageResults(&a, features);
  return true;
}
