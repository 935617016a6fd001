// For a kernel whose many loads lie in one order and whose few results lie in another, such as pooling from
// channels last to channels first, or whose results lie in both. It computes a tile in the order of the
// loads, and transposes that.
#include "pipeline/schedule/epilogue.h"

#include "pipeline/schedule/strategy.h"
#include "pipeline/terms/access.h"

/// A tile's length along the stores and along the loads.
enum { STORED_LENGTH, LOADED_LENGTH };
enum { USUAL_LENGTH = 64, LONG_RUN = 256, MAX_TILES = 4, NEEDED_LOOPS = 6 + 4 * MAX_TILES };
/// A matrix with such sides comes from memory, which gives long runs sooner.
static const double LONG_SIDE = 512;
/// Longer reductions store too little for it to matter, and have schedules of their own.
static const double MAX_WINDOW = 128;

/// How many stores are contiguous along `stored`; or 0, unless all others are so along `loaded`.
static int transposedStores(const Program *p, Expr stored, Expr loaded) {
  int count = 0;
  EACH(store, p->stores) {
    if (store->loops.count || store->value->kind == TERM_UPDATE) return 0;
    if (isContiguous(store->offset, loaded)) continue;
    if (!isContiguous(store->offset, stored)) return 0;
    count++;
  }
  return count;
}

/// Whether all loads are whole vectors along `loaded`, and transposing them would cost more than the results.
static bool gainsByTransposing(const Program *p, TermList terms, Expr stored, Expr loaded) {
  int transposed = 0, tiles = transposedStores(p, stored, loaded);
  if (!tiles || tiles > MAX_TILES || exprEstimate(extentOf(loaded)) < p->kernel->lanes ||
      2 * exprEstimate(extentOf(stored)) < p->kernel->lanes)
    return false;
  EACH(item, terms) {
    Term term = *item;
    if (term->kind == TERM_REDUCE && tripsIn(term->over) > MAX_WINDOW) return false;
    if (term->kind != TERM_LOAD || !(term->expr->loops & bitOf(loaded))) continue;
    if (term->expr->hasOpaque || !isContiguous(term->expr, loaded)) return false;
    if (!(term->expr->loops & bitOf(stored)) || isContiguous(term->expr, stored)) continue;
    transposed += transposedLoop(p, term, stored) ? 1 : MAX_TILES + 1;
  }
  return transposed > tiles || tiles < p->stores.count;
}

static bool findOrders(const Program *p, Expr *stored, Expr *loaded) {
  if (p->isOrdered || p->shared.count < 2 || !hasSpareLoops(p, NEEDED_LOOPS) ||
      boundingLoops(programLoops(p)))
    return false;
  TermList terms = programTerms(p);
  EACH(along, p->shared)
    EACH(across, p->shared) {
      *stored = *along;
      *loaded = *across;
      if (along != across && gainsByTransposing(p, terms, *along, *across)) return true;
    }
  return false;
}

static const char *complete(Program p, Schedule *s) {
  Expr stored, loaded;
  if (!findOrders(&p, &stored, &loaded)) return "it has no few results that lie across its many loads";
  bool isLarge = exprEstimate(extentOf(stored)) >= LONG_SIDE && exprEstimate(extentOf(loaded)) >= LONG_SIDE &&
                 transposedStores(&p, stored, loaded) == 1;
  knobOr(s, STORED_LENGTH, USUAL_LENGTH);
  knobOr(s, LOADED_LENGTH, isLarge ? LONG_RUN : USUAL_LENGTH);
  return NULL;
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Expr stored, loaded;
  if (!findOrders(p, &stored, &loaded)) return;
  Terms *t = &p->kernel->terms;
  phase->blocksSums = true;
  Block rows = cutIntoBlocks(p, extentOf(stored), s->knobs[STORED_LENGTH]),
        columns = cutIntoBlocks(p, extentOf(loaded), s->knobs[LOADED_LENGTH]);
  phase->tasks = withoutLoops(t->arena, p->shared, bitOf(stored) | bitOf(loaded));
  appendLoop(t->arena, &phase->tasks, rows.loop);
  appendLoop(t->arena, &phase->tasks, columns.loop);
  Expr row = newLoop(p, rows.extent), column = newVectorLoop(p, phase, columns.extent);
  // A pitch of a power of two would put the rows into the same cache sets.
  int64_t pitch = s->knobs[LOADED_LENGTH] + CACHE_LINE / (int64_t)sizeof(float);
  Expr place = exprAdd(exprScale(row, pitch), column);
  Rewriter *r = rewriterCreate(t);
  bindLoop(r, stored, exprAdd(rows.start, row));
  bindLoop(r, loaded, exprAdd(columns.start, column));
  StoreList results = rewriteStores(r, p->stores), direct = {0}, transposed = {0};
  EACH(result, results) {
    if (isContiguous(result->offset, column)) {
      PUSH(t->arena, direct, *result);
      continue;
    }
    const Buffer *tile =
        addScratch(phase, result->value->type, exprConstant(t->exprs, s->knobs[STORED_LENGTH] * pitch));
    PUSH(t->arena, direct, (Store){.buffer = tile, .offset = place, .value = result->value});
    t->origin = result->value->origin;
    PUSH(t->arena, transposed,
         (Store){result->buffer, result->offset, termLoad(t, tile, place, t->always), {0}});
  }
  appendNest(t->arena, &phase->nests, LOOPS(t->arena, row, column))->stores = direct;
  nestEpilogue(p, phase, &phase->nests, transposed, row, column);
}

const Strategy TRANSPOSED_RESULTS = {
    .name = "transposed_results",
    .knobs = {[STORED_LENGTH] = {"rows", 16, 512}, [LOADED_LENGTH] = {"columns", 16, 512}},
    .takesUnroll = true,
    .complete = complete,
    .build = build,
};
