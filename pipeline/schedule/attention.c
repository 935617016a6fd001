// Attention for many queries, which are the lanes of every vector. Keys and values are broadcast from where
// they are, and nothing is reduced across lanes.
#include "pipeline/machine/tile_shape.h"
#include "pipeline/schedule/online_softmax.h"
#include "pipeline/schedule/packing.h"
#include "pipeline/schedule/register_tiles.h"

enum { MR = OWN_KNOBS };
/// The keys of a block, in tiles.
enum { BLOCK_TILES = 16 };

/// Stores a value in the place of each score, and combines them into a row of the state.
static void nestOverKeys(const Attention *a, NestList *nests, Expr key, Expr query, Term value,
                         const char *combiner, int row) {
  Terms *t = &a->p->kernel->terms;
  LoopNest *around = appendNest(t->arena, nests, LOOPS(t->arena, query));
  around->unroll = a->width % (2 * (int64_t)a->p->kernel->lanes) ? 1 : 2;
  Term total = termReduce(t, combiner, value, LOOPS(t->arena, key));
  nestStore(t->arena, &around->inner, LOOPS(t->arena, key), a->scores, placeIn(a, a->scores, key, query),
            value);
  if (total->kind == TERM_REDUCE) PUSH(t->arena, around->inner.items[0].reductions, total);
  setState(a, around, row, query, termCombine(t, combiner, stateOf(a, row, query), total));
}

/// Turns the block's products into weights, with the queries as lanes.
static void nestWeights(const Attention *a, NestList *nests, Expr key) {
  Terms *t = &a->p->kernel->terms;
  Expr query = newVectorLoop(a->p, a->phase, a->queries.extent);
  Rewriter *transposed = rewriterCreate(t);
  Term score = scoreAt(a, query, key), next = stateOf(a, NEXT_GREATEST, query);
  transposeLoads(a->p, a->phase, nests, score, query, key, 0, transposed);
  score = rewriteTerm(transposed, score);
  // A NaN need not be kept here: its weight is NaN.
  nestOverKeys(a, nests, key, query, score, GREATER_NUMBER, NEXT_GREATEST);

  LoopNest *nest = appendNest(t->arena, nests, LOOPS(t->arena, query));
  Term decay = weightOf(&a->is, stateOf(a, GREATEST, query), next), total = stateOf(a, TOTAL, query);
  setState(a, nest, DECAY, query, decay);
  setState(a, nest, GREATEST, query, next);
  setState(a, nest, TOTAL, query, termBinary(t, "arith.mulf", total, decay));

  nestOverKeys(a, nests, key, query, weightOf(&a->is, loadAt(a, a->scores, key, query), next), SUM, TOTAL);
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
      copyPanel(p, a->phase, &a->phase->packing, rewriteTerm(atElement(a, query, NULL, NULL), a->is.query),
                steps, query, a->width, column);
  Term keys = copyRows(p, a->phase, nests, rewriteTerm(atElement(a, NULL, key, NULL), a->is.key), loops);
  t->origin = a->is.product->origin;
  // Blocks are cut where the mask says, so their last tile is not known.
  Tiles tiles = {.sum = sumOfProducts(t, keys, queries, steps),
                 .factor = keys,
                 .row = key,
                 .column = column,
                 .allRows = a->block.extent,
                 .mr = mr,
                 .nr = (int)a->width,
                 .sums = a->scores,
                 .place = placeIn(a, a->scores, key, column)};
  nestUsualTiles(a, nests, tiles);
  nestWeights(a, nests, key);

  Term values = copyRows(p, a->phase, nests, rewriteTerm(atElement(a, NULL, key, feature), a->is.value),
                         LOOPS(t->arena, key, feature));
  t->origin = a->is.weighted->origin;
  tiles.sum = sumOfProducts(t, values, loadAt(a, a->scores, key, column), LOOPS(t->arena, key));
  tiles.start = termBinary(t, "arith.mulf", loadAt(a, a->sums, feature, column), stateOf(a, DECAY, column));
  tiles.factor = values;
  tiles.row = feature;
  tiles.allRows = features;
  tiles.sums = a->sums;
  tiles.place = placeIn(a, a->sums, feature, column);
  nestUsualTiles(a, nests, tiles);
}

static const char *complete(Program p, Schedule *s) {
  const Machine *machine = p.kernel->machine;
  ExprPool *pool = p.kernel->terms.exprs;
  Attention a;
  if (!findAttention(&p, &a.is)) return "it is not attention";
  if (a.is.row->kind != EXPR_LOOP) return "it has only one query";
  if (flatExtent(pool, a.is.features)->high > MAX_ATTENTION_FEATURES ||
      flatExtent(pool, a.is.product->over)->high > MAX_ATTENTION_FEATURES)
    return refuse(&p, "it may have more than %d features", MAX_ATTENTION_FEATURES);
  int bytes = typeBytes(a.is.total->type);
  double rows = exprEstimate(extentOf(a.is.row));
  int64_t nr = knobOr(s, QUERIES, chooseTileShape(machine, bytes, ENDLESS_ROWS, rows, false).nr);
  int64_t mr = knobOr(s, MR, tileOfWidth(machine, bytes, ENDLESS_ROWS, nr).mr);
  if (!mr || !fitsRegisters(machine, bytes, mr, nr)) return "its tile does not fit in the registers";
  s->isSlow = 2 * rows < machine->lanes;
  knobOr(s, KEYS, BLOCK_TILES * mr);
  return completeBlocks(p, s, &a);
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  int64_t mr = s->knobs[MR];
  Attention a = {.p = p, .phase = phase, .areQueriesLanes = true};
  NestList each = {0};
  if (!findAttention(p, &a.is)) return;
  beginAttention(&a, s, (s->knobs[KEYS] + mr - 1) / mr * mr);
  nestManyQueries(&a, &each, flatExtent(p->kernel->terms.exprs, a.is.features), (int)mr);
  finishAttention(&a, each);
}

const Strategy ATTENTION = {
    .name = "attention",
    .knobs = {[KEYS] = {"keys", 8, 1024, .changesRounding = true},
              [QUERIES] = {"queries", 4, 128, .steps = BY_VECTORS, .dependents = 1 << MR},
              SKIP_KNOB,
              [MR] = {"mr", 1, MAX_TILE_ROWS, .steps = BY_ONES}},
    .takesKeyChunks = true,
    .complete = complete,
    .build = build,
};
