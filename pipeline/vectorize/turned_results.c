// Schedules a kernel whose many loads lie in one order and whose few results lie in another, such as pooling
// from channels last to channels first. It computes a tile in the order of the loads, and transposes that.
#include "pipeline/vectorize/contraction.h"

/// A tile's length along the stores and along the loads.
enum { STORED_LENGTH = 64, LOADED_LENGTH = 64, MAX_TILES = 4, NEEDED_LOOPS = 6 + 4 * MAX_TILES };
/// Longer reductions store too little for it to matter, and have schedules of their own.
static const double MAX_WINDOW = 128;

/// The loop along which every store is contiguous, or null.
static Expr storedLoop(const Program *p) {
  EACH(loop, p->shared) {
    bool suits = 2 * exprEstimate(extentOf(*loop)) >= p->kernel->lanes;
    EACH(store, p->stores)
      suits &= !store->loops.count && store->value->kind != TERM_UPDATE && isContiguous(store->offset, *loop);
    if (suits) return *loop;
  }
  return NULL;
}

/// Whether all loads are whole vectors along `loaded`, and transposing them would cost more than the results.
static bool gainsByTurning(const Program *p, TermList terms, Expr stored, Expr loaded) {
  int turned = 0;
  EACH(item, terms) {
    Term term = *item;
    if (term->kind == TERM_REDUCE && tripsOver(term->over, ~(LoopSet)0) > MAX_WINDOW) return false;
    if (term->kind != TERM_LOAD || !(term->expr->loops & bitOf(loaded))) continue;
    if (term->expr->hasOpaque || !isContiguous(term->expr, loaded)) return false;
    if (!(term->expr->loops & bitOf(stored)) || isContiguous(term->expr, stored)) continue;
    turned += transposedLoop(p, term, stored) ? 1 : MAX_TILES + 1;
  }
  return turned > p->stores.count && exprEstimate(extentOf(loaded)) >= p->kernel->lanes;
}

static void stageTurned(Program *p, Phase *phase, Expr stored, Expr loaded) {
  Terms *t = &p->kernel->terms;
  Piece rows = cutIntoPieces(p, extentOf(stored), STORED_LENGTH),
        columns = cutIntoPieces(p, extentOf(loaded), LOADED_LENGTH);
  phase->tasks = withoutLoops(t->arena, p->shared, bitOf(stored) | bitOf(loaded));
  phase->unroll = 0;
  appendLoop(t->arena, &phase->tasks, rows.loop);
  appendLoop(t->arena, &phase->tasks, columns.loop);
  Expr row = newLoop(p, rows.extent), column = newVectorLoop(p, phase, columns.extent);
  Expr place = exprAdd(exprScale(row, LOADED_LENGTH), column);
  Rewriter *r = rewriterCreate(t);
  bindLoop(r, stored, exprAdd(rows.start, row));
  bindLoop(r, loaded, exprAdd(columns.start, column));
  StoreList results = rewriteStores(r, p->stores), tiles = {0};
  EACH(result, results) {
    const Buffer *tile = addScratch(phase, result->value->type,
                                    exprConstant(t->exprs, (int64_t)STORED_LENGTH * LOADED_LENGTH));
    PUSH(t->arena, tiles, (Store){.buffer = tile, .offset = place, .value = result->value});
    t->origin = result->value->origin;
    result->value = termLoad(t, tile, place, t->always);
  }
  appendStage(t->arena, &phase->stages, LOOPS(t->arena, row, column))->stores = tiles;
  stageEpilogue(p, phase, &phase->stages, results, row, column);
}

bool scheduleTurnedResults(Program *p, Phase *phase) {
  Expr stored = storedLoop(p);
  if (!stored || p->stores.count > MAX_TILES || !hasSpareLoops(p, NEEDED_LOOPS) ||
      boundingLoops(programLoops(p)))
    return false;
  TermList terms = programTerms(p);
  EACH(loaded, p->shared) {
    if (*loaded == stored || !gainsByTurning(p, terms, stored, *loaded)) continue;
    stageTurned(p, phase, stored, *loaded);
    return true;
  }
  return false;
}
