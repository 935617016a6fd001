// Schedules a kernel whose many loads lie in one order and whose few results lie in another, such as pooling
// from channels last to channels first, or whose results lie in both. It computes a tile in the order of the
// loads, and transposes that.
#include "pipeline/vectorize/contraction.h"

/// A tile's length along the stores and along the loads.
enum { STORED_LENGTH = 64, LOADED_LENGTH = 64, MAX_TILES = 4, NEEDED_LOOPS = 6 + 4 * MAX_TILES };
/// Longer reductions store too little for it to matter, and have schedules of their own.
static const double MAX_WINDOW = 128;

/// How many stores are contiguous along `stored`; or 0, unless all others are so along `loaded`.
static int turnedStores(const Program *p, Expr stored, Expr loaded) {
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
static bool gainsByTurning(const Program *p, TermList terms, Expr stored, Expr loaded) {
  int turned = 0, tiles = turnedStores(p, stored, loaded);
  if (!tiles || tiles > MAX_TILES || exprEstimate(extentOf(loaded)) < p->kernel->lanes ||
      2 * exprEstimate(extentOf(stored)) < p->kernel->lanes)
    return false;
  EACH(item, terms) {
    Term term = *item;
    if (term->kind == TERM_REDUCE && tripsOver(term->over, ~(LoopSet)0) > MAX_WINDOW) return false;
    if (term->kind != TERM_LOAD || !(term->expr->loops & bitOf(loaded))) continue;
    if (term->expr->hasOpaque || !isContiguous(term->expr, loaded)) return false;
    if (!(term->expr->loops & bitOf(stored)) || isContiguous(term->expr, stored)) continue;
    turned += transposedLoop(p, term, stored) ? 1 : MAX_TILES + 1;
  }
  return turned > tiles || tiles < p->stores.count;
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
  StoreList results = rewriteStores(r, p->stores), direct = {0}, turned = {0};
  EACH(result, results) {
    if (isContiguous(result->offset, column)) {
      PUSH(t->arena, direct, *result);
      continue;
    }
    const Buffer *tile = addScratch(phase, result->value->type,
                                    exprConstant(t->exprs, (int64_t)STORED_LENGTH * LOADED_LENGTH));
    PUSH(t->arena, direct, (Store){.buffer = tile, .offset = place, .value = result->value});
    t->origin = result->value->origin;
    PUSH(t->arena, turned, (Store){result->buffer, result->offset, termLoad(t, tile, place, t->always), {0}});
  }
  appendStage(t->arena, &phase->stages, LOOPS(t->arena, row, column))->stores = direct;
  stageEpilogue(p, phase, &phase->stages, turned, row, column);
}

bool scheduleTurnedResults(Program *p, Phase *phase) {
  if (p->shared.count < 2 || !hasSpareLoops(p, NEEDED_LOOPS) || boundingLoops(programLoops(p))) return false;
  TermList terms = programTerms(p);
  EACH(stored, p->shared)
    EACH(loaded, p->shared) {
      if (stored == loaded || !gainsByTurning(p, terms, *stored, *loaded)) continue;
      stageTurned(p, phase, *stored, *loaded);
      return true;
    }
  return false;
}
