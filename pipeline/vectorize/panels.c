// Schedules a contraction as a product of two matrices, whatever loops its rows, columns and steps are
// made of. A task takes a block of rows and a panel of columns that is one tile wide. The panel is read
// in place if the operand is already laid out so, and is otherwise copied to scratch space.
#include "pipeline/vectorize/contraction.h"

#include <math.h>

/// A panel is worth copying if this many rows reuse it.
static const double PACKING_ROWS = 12;
/// The steps of a panel that are taken at a time; they stay in the L2 cache.
enum { BLOCK_STEPS = 1024 };
/// The rows of a task: where all panels stay in the L2 cache, where each is read from beyond it, and
/// where each is copied.
static const double FEW_ROWS = 48, STREAMED_ROWS = 256, COPIED_ROWS = 1024;
static const double CACHED_BYTES = 1 << 18;
/// With fewer tasks than this, blocks of rows are made shorter.
static const double ENOUGH_TASKS = 8;
enum { NEEDED_LOOPS = 12 };

typedef struct {
  Program *p;
  Phase *phase;
  Contraction c;
  ExprList batches, rows, columns, steps;
  TileShape tile;
  int64_t width;
  Term stream;  ///< The load of the right factor, if its panels are ready.
  bool inPlace; ///< Whether tiles read that, and no copy of it.
  bool turns;   ///< Whether the epilogue has an access that is contiguous along the rows.
} Panels;

static double tripsIn(ExprList loops) { return tripsOver(loops, ~(LoopSet)0); }

static Panels orient(Program *p, Phase *phase, Term sum, Term left, Term right) {
  Arena *arena = p->kernel->terms.arena;
  Panels s = {.p = p, .phase = phase, .c = {sum, left, right}, .steps = sum->over};
  s.rows = withoutLoops(arena, p->shared, right->loops);
  s.columns = withoutLoops(arena, p->shared, left->loops | ~right->loops);
  s.batches = withoutLoops(arena, p->shared, bitsOf(s.rows) | bitsOf(s.columns));
  Term load = onlyLoad(arena, left);
  if (!load) return s;
  s.rows = sortedBySteps(arena, s.rows, load->expr);
  s.steps = sortedBySteps(arena, s.steps, load->expr);
  return s;
}

/// Whether the right factor lies in whole panels, each of them step after step.
static bool findReadyPanels(Panels *s) {
  Terms *t = &s->p->kernel->terms;
  Term load = onlyLoad(t->arena, s->c.right);
  int lanes = s->p->kernel->lanes;
  if (!load || load->operands[0] != t->always || load->expr->hasOpaque || !s->columns.count) return false;
  ExprList steps = sortedBySteps(t->arena, s->steps, load->expr),
           columns = sortedBySteps(t->arena, s->columns, load->expr);
  Expr width = exprStride(load->expr, steps.items[steps.count - 1]), count = flatExtent(t->exprs, columns);
  if (!width || !exprIsConstant(width) || width->value <= 0 || width->value % lanes ||
      width->value > INT16_MAX)
    return false;
  TileShape tile = tileOfWidth(s->p->kernel->target, typeBytes(s->c.sum->type), tripsIn(s->rows),
                               (int)width->value / lanes);
  if (tile.rows < fmin(tripsIn(s->rows), 3)) return false;
  Rewriter *r = rewriterCreate(t);
  Expr panel = exprLoop(s->p->loopCount, exprCeilDivide(count, width)),
       column = exprLoop(s->p->loopCount + 1, width);
  bindDigits(r, columns, exprAdd(exprMultiply(panel, width), column));
  Expr offset = rewriteExpr(r, load->expr), length = load->buffer->length;
  bool isWhole =
      exprExactQuotient(count, width) || (length && exprAlwaysNegative(exprSubtract(offset, length)));
  if (!isWhole || !isContiguous(offset, column)) return false;
  s->steps = steps;
  s->columns = columns;
  s->tile = tile;
  s->stream = load;
  // Converting a narrow operand costs more in each tile than once in a copy.
  s->inPlace = load == s->c.right || tripsIn(s->rows) < 2 * PACKING_ROWS;
  return true;
}

/// Takes the loop along which the result is stored as the columns, if the operand can be copied for it.
static bool findCopiedPanels(Panels *s, bool anyColumn) {
  Program *p = s->p;
  Arena *arena = p->kernel->terms.arena;
  Expr offset = p->stores.items[0].offset;
  if (!s->columns.count || tripsIn(s->rows) < PACKING_ROWS) return false;
  ExprList columns = sortedBySteps(arena, s->columns, offset);
  Expr column = columns.items[columns.count - 1];
  if (!(anyColumn || isContiguous(offset, column)) || 2 * exprEstimate(extentOf(column)) < p->kernel->lanes)
    return false;
  s->columns = LOOPS(arena, column);
  s->batches = withoutLoops(arena, p->shared, bitsOf(s->rows) | bitOf(column));
  s->tile =
      chooseTileShape(p->kernel->target, typeBytes(s->c.sum->type), tripsIn(s->rows), tripsIn(s->columns));
  return true;
}

/// If `offset` is contiguous along the rows, keeps as rows only the loops over which it stays so.
static void followAccess(Panels *s, Expr offset) {
  Arena *arena = s->p->kernel->terms.arena;
  if (s->turns || !(offset->loops & bitsOf(s->columns))) return;
  Expr run = exprConstant(offset->pool, 1);
  ExprList sorted = sortedBySteps(arena, withoutLoops(arena, s->rows, ~offset->loops), offset);
  int first = sorted.count;
  while (first > 0 && exprStride(offset, sorted.items[first - 1]) == run)
    run = exprMultiply(run, extentOf(sorted.items[--first]));
  if (2 * exprEstimate(run) < s->p->kernel->lanes) return;
  s->turns = true;
  s->rows = loopList(arena, sorted.count - first, sorted.items + first);
  s->batches = withoutLoops(arena, s->p->shared, bitsOf(s->rows) | bitsOf(s->columns));
  s->tile = tileOfWidth(s->p->kernel->target, typeBytes(s->c.sum->type), tripsIn(s->rows), s->tile.vectors);
}

static bool findPanels(Program *p, Phase *phase, Panels *s) {
  Contraction c;
  if (!hasSpareLoops(p, NEEDED_LOOPS) || !findContraction(p, &c) || boundingLoops(programLoops(p)))
    return false;
  MlirType boolean = p->kernel->terms.always->type;
  if (mlirTypeEqual(c.sum->type, boolean) || mlirTypeEqual(c.left->type, boolean) ||
      mlirTypeEqual(c.right->type, boolean))
    return false;
  Panels ways[] = {orient(p, phase, c.sum, c.left, c.right), orient(p, phase, c.sum, c.right, c.left)};
  for (int i = 0; i < 6; i++) {
    *s = ways[i % 2];
    if (i < 2 ? findReadyPanels(s) : findCopiedPanels(s, i >= 4)) return true;
  }
  return false;
}

/// Cuts the steps so that a block has at most `most`. Returns the loops over the blocks.
static ExprList blockSteps(Panels *s, int64_t most) {
  Terms *t = &s->p->kernel->terms;
  int cut = s->steps.count - 1;
  for (; cut >= 0 && extentOf(s->steps.items[cut])->high <= most; cut--)
    most /= extentOf(s->steps.items[cut])->high > 1 ? extentOf(s->steps.items[cut])->high : 1;
  ExprList blocks = loopList(t->arena, cut, s->steps.items);
  Rewriter *r = rewriterCreate(t);
  if (cut >= 0) {
    Expr loop = s->steps.items[cut], extent = extentOf(loop);
    int64_t length = most, unit = most % s->p->kernel->lanes ? 1 : s->p->kernel->lanes;
    if (exprIsConstant(extent)) { // Blocks of even length.
      int64_t count = (extent->value + most - 1) / most;
      length = (extent->value + count * unit - 1) / (count * unit) * unit;
    }
    Piece piece = cutIntoPieces(s->p, extent, length);
    Expr inner = newLoop(s->p, piece.extent);
    replaceLoop(r, loop, exprAdd(piece.start, inner), 1, &inner);
    appendLoop(t->arena, &blocks, piece.loop);
  }
  s->steps = rewriteLoops(r, withoutLoops(t->arena, s->steps, bitsOf(blocks)));
  s->c.right = rewriteTerm(r, s->c.right);
  if (s->stream) s->stream = rewriteTerm(r, s->stream);
  Term element = rewriteTerm(r, s->c.sum->operands[0]);
  t->origin = s->c.sum->origin;
  s->c.sum = termReduce(t, s->c.sum->name, element, s->steps);
  return blocks;
}

/// The rows of a task, in multiples of `unit`.
static int64_t blockRows(const Panels *s, double steps, bool isBlocked, int64_t unit) {
  double rows = tripsIn(s->rows), columns = tripsIn(s->columns);
  bool isCached = steps * columns * typeBytes(s->c.right->type) <= CACHED_BYTES;
  double most = !s->inPlace ? COPIED_ROWS / (1 + isBlocked) : isCached ? FEW_ROWS : STREAMED_ROWS;
  double others = tripsIn(s->batches) * ceil(columns / (double)s->width), count = fmax(ceil(rows / most), 1);
  double least = s->inPlace ? 2.0 * s->tile.rows : FEW_ROWS;
  while (rows / (count + 1) >= least &&
         (count * others < 2 || (count * others < ENOUGH_TASKS && fmod(count * others, 2))))
    count++;
  if (!exprIsConstant(flatExtent(s->p->kernel->terms.exprs, s->rows)) && count == 1) rows = most;
  return (int64_t)ceil(fmax(rows, 1) / count / (double)unit) * unit;
}

/// A step's place in a block.
static Expr stepPosition(const Panels *s, int64_t *count) {
  Expr position = exprConstant(s->p->kernel->terms.exprs, 0);
  *count = 1;
  EACH(step, s->steps) {
    position = exprAdd(exprScale(position, extentOf(*step)->high), *step);
    *count *= extentOf(*step)->high;
  }
  return position;
}

static ExprList stepsAnd(const Panels *s, Expr last) {
  ExprList loops = withoutLoops(s->p->kernel->terms.arena, s->steps, 0);
  appendLoop(s->p->kernel->terms.arena, &loops, last);
  return loops;
}

/// Adds the stages that copy a block of the panel, and returns the load of its column `wanted`.
static Term copyPanel(Panels *s, StageList *stages, Piece panel, Expr wanted) {
  Program *p = s->p;
  Terms *t = &p->kernel->terms;
  Expr width = exprConstant(t->exprs, s->width), last = s->steps.items[s->steps.count - 1];
  Expr column = newVectorLoop(p, s->phase, s->stream ? width : panel.extent);
  Rewriter *r = rewriterCreate(t), *transposed = rewriterCreate(t);
  bindDigits(r, s->columns, exprAdd(panel.start, column));
  Term right = rewriteTerm(r, s->c.right);
  if (2 * exprEstimate(extentOf(last)) >= p->kernel->lanes)
    transposeLoads(p, s->phase, stages, right, column, last, bitsOf(s->steps) & ~bitOf(last), transposed);
  Term copied = rewriteTerm(transposed, right);
  int64_t count;
  Expr start = exprScale(stepPosition(s, &count), s->width);
  const Buffer *buffer = copied->buffer;
  if (copied == right || copied->kind != TERM_LOAD || copied->expr != exprAdd(start, column)) {
    buffer = addScratch(s->phase, right->type, exprScale(width, count));
    stageStore(t->arena, stages, stepsAnd(s, column), buffer, exprAdd(start, column), copied);
  }
  // What scratch space holds beyond the last column might be denormal, and so be slow.
  if (iterationsOf(column) != width) {
    Expr unused = newVectorLoop(p, s->phase, exprSubtract(width, panel.extent));
    stageStore(t->arena, stages, stepsAnd(s, unused), buffer, exprAdd(exprAdd(start, panel.extent), unused),
               termZero(t, right->type));
  }
  return termLoad(t, buffer, exprAdd(start, wanted), t->always);
}

/// While the tiles of a task go over one block, each fetches its share of the next.
static Prefetch nextBlock(const Panels *s, Term stream, Expr row, int64_t rows) {
  int64_t count, tiles = (rows + s->tile.rows - 1) / s->tile.rows, share = (s->width + tiles - 1) / tiles;
  Expr step = stepPosition(s, &count), tile = exprFloorDivide(row, exprConstant(row->pool, s->tile.rows));
  Rewriter *r = rewriterCreate(&s->p->kernel->terms);
  EACH(loop, s->steps) bindLoop(r, *loop, exprScale(row, 0));
  Expr next = exprOffset(rewriteExpr(r, stream->expr), count * s->width);
  return (Prefetch){stream->buffer, exprAdd(next, exprScale(exprAdd(exprScale(tile, count), step), share)),
                    FOR_LATER};
}

/// The least number of rows that is made of whole tiles, and of whole vectors if the epilogue needs them.
static int64_t chunkRows(const Panels *s) {
  int64_t rows = s->tile.rows;
  while (s->turns && rows % s->p->kernel->lanes) rows += s->tile.rows;
  return rows;
}

static void followEpilogue(Panels *s) {
  Arena *arena = s->p->kernel->terms.arena;
  Table seen = {.arena = arena};
  TermList terms = {0};
  tableSet(&seen, s->c.sum, s->c.sum);
  EACH(store, s->p->stores) {
    followAccess(s, store->offset);
    collectTerms(arena, store->value, &seen, &terms);
  }
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD) followAccess(s, (*term)->expr);
}

bool schedulePanels(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Panels s;
  if (!findPanels(p, phase, &s)) return false;
  followEpilogue(&s);
  s.width = (int64_t)s.tile.vectors * p->kernel->lanes;
  Term whole = s.c.sum;
  Expr allRows = flatExtent(t->exprs, s.rows), width = exprConstant(t->exprs, s.width);
  bool isReused = allRows->high > s.tile.rows;
  ExprList blocks = blockSteps(&s, isReused || !s.inPlace ? BLOCK_STEPS : MAX_RUNNING_SUM);
  if (s.c.sum->kind != TERM_REDUCE) return false;
  int64_t taskRows = blockRows(&s, tripsIn(whole->over), blocks.count, chunkRows(&s));
  int64_t sumRows = blocks.count ? taskRows : chunkRows(&s);
  Piece block = cutIntoPieces(p, allRows, taskRows), chunk = cutIntoPieces(p, block.extent, sumRows);
  Piece panel = cutIntoPieces(p, flatExtent(t->exprs, s.columns), s.width);
  phase->tasks = s.batches;
  appendLoop(t->arena, &phase->tasks, block.loop);
  appendLoop(t->arena, &phase->tasks, panel.loop);

  Expr row = newLoop(p, chunk.extent), column = newVectorLoop(p, phase, width);
  Expr inBlock = exprAdd(chunk.start, row), position = exprAdd(exprMultiply(row, width), column);
  Buffer *sums = addScratch(phase, whole->type, exprScale(width, sumRows));
  Rewriter *r = rewriterCreate(t);
  bindDigits(r, s.rows, exprAdd(block.start, inBlock));
  bindDigits(r, s.columns, exprAdd(panel.start, column));
  RowStage eachBlock = {.loops = blocks};
  Term stream = s.inPlace ? rewriteTerm(r, s.stream) : copyPanel(&s, &eachBlock.inner, panel, column);
  if (!s.inPlace) tableSet(&r->done, s.c.right, stream);
  Tiles tiles = {rewriteTerm(r, s.c.sum), NULL, row, column, allRows, s.tile.rows, sums, NULL, {0}};
  double bytes = tripsIn(whole->over) * tripsIn(s.columns) * typeBytes(stream->type);
  if (tripsIn(s.steps) * (double)s.width * typeBytes(stream->type) > 1 << 14) tiles.stream = stream;
  if (s.inPlace && isReused && bytes > CACHED_BYTES / 4)
    tiles.later = nextBlock(&s, stream, inBlock, taskRows);
  if (blocks.count) {
    tiles.start = termLoad(t, sums, position, t->always);
    stageStore(t->arena, &phase->stages, LOOPS(t->arena, row, column), sums, position,
               termIdentity(t, whole->name, whole->type));
    stageTiles(p, phase, &eachBlock.inner, &tiles);
    PUSH(t->arena, phase->stages, eachBlock);
  } else {
    phase->packing = eachBlock.inner;
    appendLoop(t->arena, &phase->rows, chunk.loop);
    stageTiles(p, phase, &phase->stages, &tiles);
  }

  r = rewriterCreate(t);
  column = newLoop(p, panel.extent);
  bindDigits(r, s.rows, exprAdd(block.start, inBlock));
  bindDigits(r, s.columns, exprAdd(panel.start, column));
  tableSet(&r->done, whole, termLoad(t, sums, exprAdd(exprMultiply(row, width), column), t->always));
  stageEpilogue(p, phase, &phase->stages, rewriteStores(r, p->stores), row, column);
  return true;
}
