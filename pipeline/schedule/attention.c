// Attention with an online softmax. A task goes over the keys in blocks, and keeps for each of
// its queries the greatest score so far, the total of the weights and the weighted sums. When the greatest
// score rises, the other two are scaled down. Only one block's scores are ever in memory.
//
// In `attention`, queries are the lanes of every vector: keys and values are broadcast from where they are,
// and nothing is reduced across lanes. In `decode_attention`, a task takes one query, and vectors run along
// the features.
#include "pipeline/machine/tile_shape.h"
#include "pipeline/schedule/attention_terms.h"
#include "pipeline/schedule/packing.h"
#include "pipeline/schedule/register_tiles.h"
#include "pipeline/schedule/strategy.h"

enum { KEYS, QUERIES, MR };

/// The keys of a block: in tiles where queries are lanes, and in all for a single query.
enum { BLOCK_TILES = 16, SINGLE_BLOCK = 256 };

typedef struct {
  AttentionTerms is;
  Program *p;
  Phase *phase;
  Block queries, block;
  int64_t width; ///< The queries of a task.
  Buffer *scores, *sums, *state;
} Attention;

/// The rows of `state`.
enum { GREATEST, TOTAL, NEXT_GREATEST, DECAY, STATE_ROWS };

/// The keys that the task's queries can see: fewer than all, if a causal mask hides the later ones.
static Expr visibleKeys(const Attention *a) {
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

/// Has a rewriter name one query of the task, one key of the block, and one feature; any may be null.
static Rewriter *at(const Attention *a, Expr query, Expr key, Expr feature) {
  Rewriter *r = rewriterCreate(&a->p->kernel->terms);
  if (query) bindLoop(r, a->is.row, exprAdd(a->queries.start, query));
  if (key) bindDelinearized(r, a->is.keys, exprAdd(a->block.start, key));
  if (feature) bindDelinearized(r, a->is.features, feature);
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

static void setState(const Attention *a, LoopNest *nest, int row, Expr query, Term value) {
  Store store = {.buffer = a->state, .offset = exprOffset(query, row * a->width), .value = value};
  PUSH(query->pool->arena, nest->stores, store);
}

/// `exp(score - shift)`, for the shift that goes with `greatest`.
static Term weightOf(const Attention *a, Term score, Term greatest) {
  Terms *t = &a->p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, a->is.greatest, greatest);
  Term shifted = termBinary(t, "arith.subf", score, rewriteTerm(r, a->is.shift));
  return termOp(t, "math.exp", score->type, 0, 1, &shifted);
}

/// The score, from the product that the block holds in its place.
static Term scoreAt(const Attention *a, Expr query, Expr key) {
  Rewriter *r = at(a, query, key, NULL);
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

/// Turns the block's products into weights, with the queries as lanes.
static void nestWeights(const Attention *a, NestList *nests, Expr key) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newVectorLoop(a->p, a->phase, a->queries.extent), place = placeOf(a, key, query);
  Rewriter *transposed = rewriterCreate(t);
  Term score = scoreAt(a, query, key), next = stateOf(a, NEXT_GREATEST, query);
  transposeLoads(a->p, a->phase, nests, score, query, key, 0, transposed);
  score = rewriteTerm(transposed, score);
  nestStore(t->arena, nests, LOOPS(t->arena, key, query), a->scores, place, score);
  // A NaN need not be kept here: its weight is NaN.
  Term rises = termOp(t, "arith.cmpf", t->always->type, FLOAT_OGT, 2, (Term[]){score, next});
  setState(a, &nests->items[nests->count - 1], NEXT_GREATEST, query, termSelect(t, rises, score, next));

  LoopNest *nest = appendNest(t->arena, nests, LOOPS(t->arena, query));
  Term decay = weightOf(a, stateOf(a, GREATEST, query), next), total = stateOf(a, TOTAL, query);
  setState(a, nest, DECAY, query, decay);
  setState(a, nest, GREATEST, query, next);
  setState(a, nest, TOTAL, query, termBinary(t, "arith.mulf", total, decay));

  Term weight = weightOf(a, loadAt(a, a->scores, key, query), next);
  LoopNest *around = appendNest(t->arena, nests, LOOPS(t->arena, query));
  Term sum = termReduce(t, SUM, weight, LOOPS(t->arena, key));
  nestStore(t->arena, &around->inner, LOOPS(t->arena, key), a->scores, place, weight);
  if (sum->kind == TERM_REDUCE) PUSH(t->arena, around->inner.items[0].reductions, sum);
  setState(a, around, TOTAL, query, termBinary(t, SUM, total, sum));
}

static Term sumOfProducts(Terms *t, Term x, Term y, ExprList steps) {
  return termReduce(t, SUM, termBinary(t, "arith.mulf", x, y), steps);
}

static void nestUsualTiles(const Attention *a, NestList *nests, Tiles tiles) {
  tiles.ku = usualKu(a->p, tiles.sum, tiles.factor, tiles.mr * a->width / a->p->kernel->lanes);
  tiles.hasEdgeTile = isEdgeWorthATile(tiles.allRows, tiles.mr);
  nestTiles(a->p, a->phase, nests, &tiles);
}

static void nestManyQueries(const Attention *a, NestList *nests, Expr features, int mr) {
  Program *p = a->p;
  Terms *t = &p->kernel->terms;
  Expr key = newLoop(p, a->block.extent), column = newLoop(p, exprConstant(t->exprs, a->width));
  Expr query = newVectorLoop(p, a->phase, a->queries.extent), feature = newLoop(p, features);
  ExprList steps = a->is.product->over, loops = LOOPS(t->arena, key);
  EACH(step, steps) PUSH(t->arena, loops, *step);
  Term queries =
      copyPanel(p, a->phase, &a->phase->packing, rewriteTerm(at(a, query, NULL, NULL), a->is.query), steps,
                query, a->width, column);
  Term keys = copyRows(p, a->phase, nests, rewriteTerm(at(a, NULL, key, NULL), a->is.key), loops);
  t->origin = a->is.product->origin;
  // Blocks are cut where the mask says, so their last tile is not known.
  Tiles tiles = {.sum = sumOfProducts(t, keys, queries, steps),
                 .factor = keys,
                 .row = key,
                 .column = column,
                 .allRows = a->block.extent,
                 .mr = mr,
                 .sums = a->scores,
                 .place = placeOf(a, key, column)};
  nestUsualTiles(a, nests, tiles);
  nestWeights(a, nests, key);

  Term values = copyRows(p, a->phase, nests, rewriteTerm(at(a, NULL, key, feature), a->is.value),
                         LOOPS(t->arena, key, feature));
  t->origin = a->is.weighted->origin;
  tiles.sum = sumOfProducts(t, values, loadAt(a, a->scores, key, column), LOOPS(t->arena, key));
  tiles.start = termBinary(t, "arith.mulf", loadAt(a, a->sums, feature, column), stateOf(a, DECAY, column));
  tiles.factor = values;
  tiles.row = feature;
  tiles.allRows = features;
  tiles.sums = a->sums;
  tiles.place = placeOf(a, feature, column);
  nestUsualTiles(a, nests, tiles);
}

static void nestOneQuery(const Attention *a, NestList *nests, Expr features) {
  Program *p = a->p;
  Terms *t = &p->kernel->terms;
  Expr none = exprConstant(t->exprs, 0), key = newLoop(p, a->block.extent);
  a->phase->vectorLoops |= bitOf(a->is.product->over.items[a->is.product->over.count - 1]);
  nestStore(t->arena, nests, LOOPS(t->arena, key), a->scores, key,
            rewriteTerm(at(a, none, key, NULL), a->is.product));

  Expr lane = newVectorLoop(p, a->phase, a->block.extent), feature = newVectorLoop(p, a->phase, features);
  ExprList lanes = LOOPS(t->arena, lane);
  Term score = scoreAt(a, none, lane), earlier = stateOf(a, GREATEST, none);
  Term next = termCombine(t, MAXIMUM, earlier, termReduce(t, MAXIMUM, score, lanes));
  Term weight = weightOf(a, score, next), decay = weightOf(a, earlier, next);
  Term total = termBinary(t, "arith.mulf", stateOf(a, TOTAL, none), decay);
  // The greatest score is found first, before weights take the products' place.
  setState(a, appendNest(t->arena, nests, (ExprList){0}), NEXT_GREATEST, none, next);
  nestStore(t->arena, nests, lanes, a->scores, lane, weight);
  Term sum = termReduce(t, SUM, weight, lanes);
  PUSH(t->arena, nests->items[nests->count - 1].reductions, sum);

  // Each block is summed apart, or a long row of keys would be one running sum.
  const Buffer *partial = addScratch(a->phase, total->type, features);
  Term part = loadAt(a, partial, feature, none), sums = loadAt(a, a->sums, feature, none);
  nestStore(t->arena, nests, LOOPS(t->arena, feature), partial, feature, termZero(t, total->type));
  Term factors[] = {loadAt(a, a->scores, key, none), rewriteTerm(at(a, NULL, key, feature), a->is.value)};
  t->origin = a->is.weighted->origin;
  nestStore(t->arena, nests, LOOPS(t->arena, key, feature), partial, feature,
            termBinary(t, SUM, part, termBinary(t, "arith.mulf", factors[0], factors[1])));
  nestStore(t->arena, nests, LOOPS(t->arena, feature), a->sums, feature,
            termBinary(t, SUM, termBinary(t, "arith.mulf", sums, decay), part));
  LoopNest *last = appendNest(t->arena, nests, (ExprList){0});
  setState(a, last, GREATEST, none, next);
  setState(a, last, TOTAL, none, termBinary(t, SUM, total, sum));
}

static void nestResults(Attention *a, Expr features) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newVectorLoop(a->p, a->phase, a->queries.extent), feature = newLoop(a->p, features);
  // Loads of the final state are not those of the last block.
  a->state = COPY(t->arena, a->state, 1);
  a->state->refilled = bitsOf(a->phase->tasks);
  Rewriter *r = at(a, query, NULL, feature);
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

/// Cuts the queries and the keys into blocks.
static const char *plan(Program *p, int64_t queries, int64_t keys, Attention *a) {
  Expr rows = iterationsOf(a->is.row);
  a->p = p;
  a->width = queries;
  a->queries = cutIntoBlocks(p, rows, a->width);
  if (visibleKeys(a)->loops) a->queries = alternate(a->queries, rows, a->width);
  a->block = cutIntoBlocks(p, visibleKeys(a), keys);
  return a->block.extent->high < 2 ? "it has only one key" : NULL;
}

static const char NOT_ATTENTION[] = "it is not attention";

static const char *completeMany(Program p, Schedule *s) {
  const Machine *machine = p.kernel->machine;
  ExprPool *pool = p.kernel->terms.exprs;
  Attention a;
  if (!findAttention(&p, &a.is)) return NOT_ATTENTION;
  if (a.is.row->kind != EXPR_LOOP) return "it has only one query";
  if (flatExtent(pool, a.is.features)->high > MAX_ATTENTION_FEATURES ||
      flatExtent(pool, a.is.product->over)->high > MAX_ATTENTION_FEATURES)
    return refuse(&p, "it may have more than %d features", MAX_ATTENTION_FEATURES);
  int bytes = typeBytes(a.is.total->type);
  double rows = exprEstimate(extentOf(a.is.row));
  int64_t nr = knobOr(s, QUERIES, chooseTileShape(machine, bytes, ENDLESS_ROWS, rows).nr);
  int64_t mr = knobOr(s, MR, tileOfWidth(machine, bytes, ENDLESS_ROWS, nr).mr);
  if (!mr || !fitsRegisters(machine, bytes, mr, nr)) return "its tile does not fit in the registers";
  s->isSlow = 2 * rows < machine->lanes;
  return plan(&p, nr, knobOr(s, KEYS, BLOCK_TILES * mr), &a);
}

static const char *completeOne(Program p, Schedule *s) {
  Attention a;
  return findAttention(&p, &a.is) ? plan(&p, 1, knobOr(s, KEYS, SINGLE_BLOCK), &a) : NOT_ATTENTION;
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  bool isMany = s->strategy == &ATTENTION;
  int64_t keys = s->knobs[KEYS], mr = isMany ? s->knobs[MR] : 1;
  Attention a = {.phase = phase};
  if (!findAttention(p, &a.is) || plan(p, isMany ? s->knobs[QUERIES] : 1, keys, &a)) return;
  Expr features = flatExtent(t->exprs, a.is.features);
  MlirType type = a.is.total->type;
  phase->tasks =
      followedBy(t->arena, withoutLoops(t->arena, a.is.outer, loopSetOf(a.is.row)), a.queries.loop);
  a.scores = addScratch(phase, type, exprConstant(t->exprs, (keys + mr - 1) / mr * mr * a.width));
  a.sums = addScratch(phase, type, exprScale(exprOffset(features, MAX_TILE_ROWS), a.width));
  a.state = addScratch(phase, type, exprConstant(t->exprs, STATE_ROWS * a.width));
  a.scores->refilled = a.state->refilled = bitsOf(phase->tasks) | loopSetOf(a.block.loop);
  nestStart(&a, features);
  LoopNest eachBlock = {.loops = LOOPS(t->arena, a.block.loop)};
  if (isMany) nestManyQueries(&a, &eachBlock.inner, features, (int)mr);
  else nestOneQuery(&a, &eachBlock.inner, features);
  PUSH(t->arena, phase->nests, eachBlock);
  nestResults(&a, features);
}

const Strategy ATTENTION = {
    .name = "attention",
    .knobs = {[KEYS] = {"keys", 8, 1024, .changesRounding = true},
              [QUERIES] = {"queries", 4, 128, .steps = BY_VECTORS, .dependents = 1 << MR},
              [MR] = {"mr", 1, MAX_TILE_ROWS, .steps = BY_ONES}},
    .complete = completeMany,
    .build = build,
};

const Strategy DECODE_ATTENTION = {
    .name = "decode_attention",
    .knobs = {[KEYS] = {"keys", 8, 4096, .changesRounding = true}},
    .complete = completeOne,
    .build = build,
};
