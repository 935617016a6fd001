// Decides the knobs of `gemm`.
#include "pipeline/linalg/index.h"
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/code_steps.h"
#include "pipeline/schedule/dot_products.h"
#include "pipeline/schedule/gemm.h"
#include "pipeline/schedule/matrix_dots.h"
#include "pipeline/schedule/panel_loads.h"
#include "pipeline/schedule/tasks.h"

#include <inttypes.h>
#include <math.h>

/// A panel is worth copying if this many rows reuse it.
static const double PACKING_ROWS = 12;
/// A dot product of this many vectors hides the sum of its lanes.
static const double LONG_DOT = 8;
/// Tiles take so much longer when each step along K is in another line of the left operand. The model's
/// estimates must differ by the second factor to count.
static const double STRIDED_ROWS = 1.3, SURE_GAIN = 0.97;
/// The last panel is compiled apart if its unused vectors are more than this share of all.
static const double TOLERATED_VECTORS = 0.04;
/// With fewer chunks of rows, threads need the panels to divide too.
static const double MANY_CHUNKS = 24;
enum { NEEDED_LOOPS = 24 };

static const Machine *machineOf(const Gemm *g) {
  const Machine *machine = g->p->kernel->machine;
  Term product = g->sum->operands[0];
  return machineForDot(g->p->kernel->terms.arena, machine,
                       termIs(product, DOT_PRODUCT) ? machine->dots.items[product->detail] : NULL);
}

static int sumBytes(const Gemm *g) { return typeBytes(g->sum->type); }

static int64_t usualNr(const Gemm *g) {
  bool isFixed = exprIsConstant(flatExtent(g->p->kernel->terms.exprs, g->n));
  return chooseTileShape(machineOf(g), sumBytes(g), tripsIn(g->m), tripsIn(g->n), isFixed).nr;
}

static Gemm orient(Program *p, Term sum, Term left, Term right) {
  Arena *arena = p->kernel->terms.arena;
  Gemm g = {.p = p, .sum = sum, .c = {sum, left, right}, .k = sum->over};
  g.m = withoutLoops(arena, p->shared, right->loops);
  g.n = withoutLoops(arena, p->shared, left->loops | ~right->loops);
  g.batch = withoutLoops(arena, p->shared, bitsOf(g.m) | bitsOf(g.n));
  Term load = onlyLoad(arena, left);
  if (!load) return g;
  g.m = sortedByStride(arena, g.m, load->expr);
  g.k = sortedByStride(arena, g.k, load->expr);
  return g;
}

/// The width of the panels that a load reads, or 0. A tensor that we did not pack may still lie so: a narrow
/// matrix, or another compiler's tiles. One that fits in the L1 cache serves at any width.
static int64_t panelWidth(const Gemm *g, const Schedule *s, Term load) {
  if (load->buffer->packing.nr) return load->buffer->packing.nr;
  Expr stride = exprStride(load->expr, g->k.items[g->k.count - 1]), k = flatExtent(load->expr->pool, g->k);
  if (!stride || !exprIsConstant(stride)) return 0;
  double bytes = (double)stride->value * (double)k->high * typeBytes(load->type);
  if (g->k.count > 1 || bytes > (double)machineOf(g)->caches.l1Bytes) return stride->value;
  return s->knobs[NR] != UNSET ? s->knobs[NR] : usualNr(g);
}

/// Returns null, or why it cannot.
static const char *takeReadyPanels(Gemm *g, Schedule *s) {
  static const char NOT_READY[] = "the operand does not lie in panels, so it needs 'pack = copy'";
  Terms *t = &g->p->kernel->terms;
  Term load = mainLoad(g->p, g->c.right);
  if (!load || load->operands[0] != t->always || load->expr->hasOpaque) return NOT_READY;
  g->k = sortedByStride(t->arena, g->k, load->expr);
  g->n = sortedByStride(t->arena, g->n, load->expr);
  int64_t nr = panelWidth(g, s, load);
  bool canHalve =
      load->buffer->packing.nr && load != g->c.right && nr == (int64_t)STREAMED_VECTORS * machineOf(g)->lanes;
  if (canHalve &&
      (s->knobs[NR] == UNSET ? 2 * tileOfWidth(machineOf(g), sumBytes(g), tripsIn(g->m), nr / 2).cycles <
                                   tileOfWidth(machineOf(g), sumBytes(g), tripsIn(g->m), nr).cycles
                             : s->knobs[NR] == nr / 2))
    nr /= 2;
  if (nr <= 0 || nr % machineOf(g)->lanes || !fitsRegisters(machineOf(g), sumBytes(g), 1, nr) ||
      !readsWholePanels(g->p, g->c.right, g->n, nr))
    return NOT_READY;
  if (knobOr(s, NR, nr) != nr) return refuse(g->p, "the operand lies in panels with nr = %" PRId64, nr);
  g->stream = load;
  s->isSlow = tileOfWidth(machineOf(g), sumBytes(g), tripsIn(g->m), nr).mr < fmin(tripsIn(g->m), 3);
  // Converting a narrow operand costs more in each tile than once in a copy.
  // A copy also pairs its steps for a dot instruction.
  double rows =
      hasDecoder(t->arena, g->c.right) || canUseBf16Dot(g->p, &g->c, g->k) ? MAX_TILE_ROWS : 2 * PACKING_ROWS;
  knobOr(s, PACK,
         load == g->c.right || termIs(g->c.right, WIDEN_PAIR) || tripsIn(g->m) < rows ? IN_PLACE : CONVERT);
  return NULL;
}

/// Whether the term has one load, which runs along the last loop of K.
static bool runsAlongK(const Gemm *g, Term factor) {
  Term load = onlyLoad(g->p->kernel->terms.arena, factor);
  return load && isContiguous(load->expr, g->k.items[g->k.count - 1]);
}

/// N is the loop that is innermost in the result, among those that only the right factor has.
static void takeCopiedPanels(Gemm *g, Schedule *s) {
  Program *p = g->p;
  Arena *arena = p->kernel->terms.arena;
  ExprList sorted = sortedByStride(arena, g->n, p->stores.items[0].offset);
  Expr column = sorted.items[sorted.count - 1];
  double n = exprEstimate(extentOf(column)), lanes = p->kernel->lanes;
  bool suitsDots = runsAlongK(g, g->c.left) && runsAlongK(g, g->c.right) &&
                   exprEstimate(extentOf(g->k.items[g->k.count - 1])) >= LONG_DOT * lanes;
  s->isSlow = (tripsIn(g->m) < PACKING_ROWS && !hasDecoder(arena, g->c.right)) ||
              hasDecoder(arena, g->c.left) || 2 * n < lanes || (n < PACKING_ROWS && suitsDots);
  g->n = LOOPS(arena, column);
  g->batch = withoutLoops(arena, p->shared, bitsOf(g->m) | bitOf(column));
  s->knobs[PACK] = GATHER;
  knobOr(s, NR, usualNr(g));
}

/// Of the tiles, of copying the panels, and of transposing the results.
static double copiedCycles(const Gemm *g, const Schedule *s) {
  const Machine *machine = machineOf(g);
  Term load = onlyLoad(g->p->kernel->terms.arena, g->c.right);
  Expr column = g->n.items[0];
  double m = tripsIn(g->m), n = tripsIn(g->n), k = tripsIn(g->k),
         transposing = machine->costs.transpose / machine->lanes;
  double tiles =
      tileOfWidth(machine, sumBytes(g), m, s->knobs[NR]).cycles * ceil(n / (double)s->knobs[NR]) * k;
  double copying = load && isContiguous(load->expr, column) ? 1.0 / machine->lanes : transposing;
  return tripsIn(g->batch) *
         (tiles * (runsAlongK(g, g->c.left) ? 1 : STRIDED_ROWS) +
          copying * n * k * ceil(m / (double)machine->blocking.copiedMc) +
          (isContiguous(g->p->stores.items[0].offset, column) ? 0 : 2 * transposing * m * n));
}

/// Panels that we packed come first, then others that are ready, and then the operand that costs less to
/// copy. A slow way is the last resort.
static const char *choosePanels(Program *p, const Contraction *c, Schedule *s, Gemm *g) {
  const Schedule given = *s;
  const char *refusal = "no loop changes that operand alone";
  double least = INFINITY;
  for (int copies = 0; copies < 2; copies++) {
    for (int side = RIGHT_OPERAND; side <= LEFT_OPERAND; side++) {
      Schedule tried = given;
      Gemm way =
          side == RIGHT_OPERAND ? orient(p, c->sum, c->left, c->right) : orient(p, c->sum, c->right, c->left);
      bool isAllowed = given.knobs[PACK] == UNSET || (given.knobs[PACK] == GATHER) == copies;
      if (!isAllowed || knobOr(&tried, PANELS, side) != side || !way.n.count) continue;
      const char *reason = copies ? NULL : takeReadyPanels(&way, &tried);
      if (reason && refusal) refusal = reason;
      if (copies) takeCopiedPanels(&way, &tried);
      double cycles = reason || tried.isSlow ? INFINITY
                      : copies               ? copiedCycles(&way, &tried)
                                             : !way.stream->buffer->packing.nr;
      if (reason || !(refusal || cycles < least)) continue;
      *s = tried;
      *g = way;
      refusal = NULL;
      least = cycles * SURE_GAIN;
    }
  }
  return refusal;
}

/// If `offset` is contiguous along M, keeps in M only the loops over which it stays so.
static void followAccess(Gemm *g, Expr offset) {
  Arena *arena = g->p->kernel->terms.arena;
  if (g->transposes || !(offset->loops & bitsOf(g->n))) return;
  Expr run = exprConstant(offset->pool, 1);
  ExprList sorted = sortedByStride(arena, withoutLoops(arena, g->m, ~offset->loops), offset);
  int first = sorted.count;
  while (first > 0 && exprStride(offset, sorted.items[first - 1]) == run)
    run = exprMultiply(run, extentOf(sorted.items[--first]));
  if (2 * exprEstimate(run) < g->p->kernel->lanes) return;
  g->transposes = true;
  g->m = loopList(arena, sorted.count - first, sorted.items + first);
  g->batch = withoutLoops(arena, g->p->shared, bitsOf(g->m) | bitsOf(g->n));
}

static void followEpilogue(Gemm *g) {
  Arena *arena = g->p->kernel->terms.arena;
  Table seen = {.arena = arena};
  TermList terms = {0};
  tableSet(&seen, g->sum, g->sum);
  EACH(store, g->p->stores) {
    followAccess(g, store->offset);
    collectTerms(arena, store->value, &seen, &terms);
  }
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD) followAccess(g, (*term)->expr);
}

/// Cuts K so that a block has at most `most` steps.
static void cutK(Gemm *g, int64_t most) {
  Terms *t = &g->p->kernel->terms;
  int cut = g->k.count - 1;
  for (; cut >= 0 && extentOf(g->k.items[cut])->high <= most; cut--)
    most /= extentOf(g->k.items[cut])->high > 1 ? extentOf(g->k.items[cut])->high : 1;
  g->blocks = loopList(t->arena, cut, g->k.items);
  Rewriter *r = rewriterCreate(t);
  if (cut >= 0) {
    Expr loop = g->k.items[cut], extent = extentOf(loop);
    int64_t length = most, unit = most % g->p->kernel->lanes ? 1 : g->p->kernel->lanes;
    if (exprIsConstant(extent)) { // Blocks of even length.
      int64_t count = (extent->value + most - 1) / most;
      length = (extent->value + count * unit - 1) / (count * unit) * unit;
    }
    Block block = cutIntoBlocks(g->p, extent, length);
    Expr inner = newLoop(g->p, block.extent);
    replaceLoop(r, loop, exprAdd(block.start, inner), 1, &inner);
    appendLoop(t->arena, &g->blocks, block.loop);
  }
  g->k = rewriteLoops(r, withoutLoops(t->arena, g->k, bitsOf(g->blocks)));
  g->c.left = rewriteTerm(r, g->c.left);
  g->c.right = rewriteTerm(r, g->c.right);
  if (g->stream) g->stream = rewriteTerm(r, g->stream);
  Term element = rewriteTerm(r, g->c.sum->operands[0]);
  t->origin = g->c.sum->origin;
  g->c.sum = termReduce(t, g->c.sum->name, element, g->k);
}

/// Whether M is outermost in the left operand. The kernel that stored it divided its rows among the threads.
static bool rowsLead(const Gemm *g) {
  Term load = onlyLoad(g->p->kernel->terms.arena, g->c.left);
  EACH(batch, g->batch)
    if (load && firstStride(load->expr, *batch) > firstStride(load->expr, g->m.items[0])) return false;
  return load;
}

/// Whether each panel holds all of its batches.
static bool panelsLead(const Gemm *g, int64_t nr) {
  Expr offset = g->stream->expr, starts[2];
  if (tripsIn(g->n) <= (double)nr || !(offset->loops & bitsOf(g->batch))) return false;
  for (int i = 0; i < 2; i++) {
    Rewriter *r = rewriterCreate(&g->p->kernel->terms);
    bindDelinearized(r, g->n, exprConstant(offset->pool, i * nr));
    starts[i] = rewriteExpr(r, offset);
  }
  double stride = exprEstimate(exprSubtract(starts[1], starts[0]));
  EACH(batch, g->batch)
    if (firstStride(offset, *batch) > stride) return false;
  return true;
}

int64_t chunkRows(const Gemm *g, const Schedule *s) {
  int64_t rows = s->knobs[MR];
  while (g->transposes && rows % g->p->kernel->lanes) rows += s->knobs[MR];
  return rows;
}

/// Of all the panels of one batch.
static double panelBytes(const Gemm *g) {
  return tripsIn(g->sum->over) * tripsIn(g->n) * typeBytes(g->c.right->type);
}

/// If the panels stay in cache, or are the smaller operand by far, rows are read once and results written in
/// order.
static bool suitsInnerN(const Gemm *g, const Schedule *s) {
  double chunks = tripsIn(g->batch) * tripsIn(g->m) / (double)chunkRows(g, s);
  double room = (double)machineOf(g)->caches.l2Bytes;
  return (panelBytes(g) <= room && chunks >= MANY_CHUNKS) ||
         (panelBytes(g) <= 2 * room && tripsIn(g->m) >= 3 * tripsIn(g->n));
}

static const char *chooseEpilogue(const Gemm *g, Schedule *s) {
  Expr n = flatExtent(g->p->kernel->terms.exprs, g->n);
  int64_t nr = s->knobs[NR], lanes = g->p->kernel->lanes;
  int64_t unused = exprIsConstant(n) && n->value > nr ? (nr - n->value % nr) % nr / lanes * lanes : 0;
  bool isCheap = false;
  const char *refusal = g->blocks.count || !exprExactQuotient(n, exprConstant(n->pool, lanes))
                            ? "that needs one block of K, and columns that are whole vectors"
                            : whyNotFromRegisters(g->p, g->sum, g->n, &isCheap);
  bool isWanted = s->knobs[EPILOGUE] == UNSET ? !refusal && isCheap : s->knobs[EPILOGUE];
  if (unused) knobOr(s, EDGE_PANEL, isWanted || (double)unused > TOLERATED_VECTORS * (double)n->value);
  else if (s->knobs[EDGE_PANEL] > 0) return "'edge_panel' needs a last panel that is a vector short or more";
  if (!refusal && s->knobs[EDGE_PANEL] <= 0 && !exprExactQuotient(n, exprConstant(n->pool, nr)))
    refusal = "that needs whole panels, or 'edge_panel'";
  return completeEpilogue(g->p, s, EPILOGUE, refusal, isWanted);
}

static int64_t guessMc(const Gemm *g, const Schedule *s) {
  const Machine *machine = machineOf(g);
  const Blocking *blocking = &machine->blocking;
  bool inPlace = s->knobs[PACK] == IN_PLACE;
  double m = tripsIn(g->m), n = tripsIn(g->n), unit = (double)chunkRows(g, s);
  bool isCached = s->knobs[INNER] == INNER_N || panelBytes(g) <= (double)machine->caches.l2Bytes;
  int64_t most = !inPlace   ? blocking->copiedMc / (g->blocks.count ? 2 : 1)
                 : isCached ? blocking->cachedMc
                            : blocking->streamedMc;
  // Where a task goes through a batch for its rows, those of all its operands and results should stay in
  // cache.
  double batch = s->knobs[OUTER] == OUTER_M ? tripsIn(g->batch) : 0, room = (double)machine->caches.l2Bytes;
  if (batch > 1 && batch * panelBytes(g) <= 3 * room)
    most =
        (int64_t)fmin((double)most, fmax(room / 2 / (batch * (tripsIn(g->k) + n) * sumBytes(g)), 2 * unit));
  double panels = s->knobs[INNER] == INNER_N ? 1 : ceil(n / (double)s->knobs[NR]);
  double others = s->knobs[OUTER] == OUTER_M ? 1 : tripsIn(g->batch) * panels;
  double count = fmax(ceil(m / (double)most), 1),
         least = (double)(inPlace ? 2 * s->knobs[MR] : blocking->cachedMc);
  // Threads then keep to the rows that they wrote, if those are enough to hide that each reads all the
  // panels.
  if (inPlace && count < FEW_TASKS && fmod(count, 2) && m / (count + 1) >= 3 * machine->costs.weightRead)
    count++;
  while (m / (count + 1) >= least &&
         (count * others < 2 || (count * others < FEW_TASKS && fmod(count * others, 2))))
    count++;
  if (!exprIsConstant(flatExtent(g->p->kernel->terms.exprs, g->m)) && count == 1) m = (double)most;
  return (int64_t)(ceil(fmax(m, 1) / count / unit) * unit);
}

static const char *chooseTile(Gemm *g, Schedule *s) {
  const Machine *machine = machineOf(g);
  int64_t nr = s->knobs[NR], mr = knobOr(s, MR, tileOfWidth(machine, sumBytes(g), tripsIn(g->m), nr).mr);
  if (!mr || !fitsRegisters(machine, sumBytes(g), mr, nr))
    return refuse(g->p, "a tile of %" PRId64 " by %" PRId64 " does not fit in %d registers", mr ? mr : 1, nr,
                  machine->target.registers);
  bool hasDot = s->knobs[PACK] != IN_PLACE && canUseBf16Dot(g->p, &g->c, g->k);
  if (!hasDot && s->knobs[DOT] > 0)
    return "the CPU has no dot instruction for these operands, or they are in place";
  if (hasDot && knobOr(s, DOT, true)) useBf16Dot(g->p, &g->c, &g->k);
  return NULL;
}

static void choosePrefetches(const Gemm *g, Schedule *s, bool hasManyTiles) {
  const Caches *caches = &machineOf(g)->caches;
  bool inPlace = s->knobs[PACK] == IN_PLACE;
  double bytes = tripsIn(g->k) * typeBytes(inPlace ? g->stream->type : g->c.right->type);
  bool isInnerN = s->knobs[INNER] == INNER_N;
  knobOr(s, PREFETCH_PANEL,
         bytes * (isInnerN ? tripsIn(g->n) : (double)s->knobs[NR]) > (double)caches->l1Bytes);
  Term load = onlyLoad(g->p->kernel->terms.arena, g->c.right);
  double all = bytes * tripsIn(g->n) * (load ? tripsOver(g->batch, load->loops) : 1);
  // The lines of a panel that runs across the rows of a matrix would only evict one another.
  bool isStreamed = 4 * all > (double)caches->l2Bytes && (inPlace || runsAlongK(g, g->c.right));
  if (hasManyTiles) knobOr(s, PREFETCH_NEXT, isInnerN || isStreamed);
}

const char *planGemm(Program *p, Schedule *s, Gemm *g) {
  Contraction c;
  const char *refusal = findTileable(p, NEEDED_LOOPS, &c);
  if (refusal) return refusal;
  MlirType boolean = p->kernel->terms.always->type;
  if (mlirTypeEqual(c.left->type, boolean) || mlirTypeEqual(c.right->type, boolean))
    return "its operands are truth values";
  if ((refusal = choosePanels(p, &c, s, g))) return refusal;
  followEpilogue(g);
  if ((refusal = chooseTile(g, s))) return refusal;

  Expr m = flatExtent(p->kernel->terms.exprs, g->m);
  int64_t mr = s->knobs[MR];
  bool inPlace = s->knobs[PACK] == IN_PLACE, hasManyTiles = m->high > mr;
  if (g->batch.count && g->m.count)
    knobOr(s, OUTER,
           !inPlace                                                    ? OUTER_BATCH
           : panelsLead(g, s->knobs[NR]) && s->knobs[INNER] != INNER_N ? OUTER_N
           : rowsLead(g)                                               ? OUTER_M
                                                                       : OUTER_BATCH);
  bool mayTakeAllPanels = inPlace && hasManyTiles && s->knobs[OUTER] != OUTER_N;
  bool wantsInnerN = mayTakeAllPanels && (s->knobs[INNER] == UNSET ? suitsInnerN(g, s) : s->knobs[INNER]);
  bool reusesPanel = (hasManyTiles || !inPlace) && !wantsInnerN;
  cutK(g, knobOr(s, KC, reusesPanel ? machineOf(g)->blocking.kc : MAX_RUNNING_SUM));
  if (g->c.sum->kind != TERM_REDUCE) return "a block of K would have no loop";
  if (mayTakeAllPanels && !g->blocks.count) knobOr(s, INNER, wantsInnerN);
  else if (s->knobs[INNER] > 0)
    return "'inner = n' needs 'pack = none', one block of K, several tiles, and another 'outer'";
  if ((refusal = chooseEpilogue(g, s))) return refusal;
  if (mr > 1 && matrixDotFor(p, g->c.sum, g->c.left)) knobOr(s, MATRIX, true);
  else if (s->knobs[MATRIX] > 0) return "the CPU has no instruction on matrices for these operands and steps";
  if (s->knobs[MATRIX] > 0 && knobOr(s, KU, 2) != 2) return "'matrix' needs 'ku = 2'";
  int64_t ku = knobOr(s, KU, usualKu(p, g->c.sum, g->c.left, mr * s->knobs[NR] / p->kernel->lanes));
  if (!exprExactQuotient(extentOf(g->k.items[g->k.count - 1]), exprConstant(m->pool, ku)))
    return "'ku' must divide the last loop along K";
  if (hasEdge(m, mr)) knobOr(s, EDGE, isEdgeWorthATile(m, mr));
  knobOr(s, MC, guessMc(g, s));
  choosePrefetches(g, s, hasManyTiles);
  return NULL;
}
