// Schedules a contraction as a product of two matrices, whatever loops its rows, columns and steps are
// made of. A task takes a block of rows and a panel of columns that is one tile wide. The panel is read
// in place if the operand is already laid out so, and is otherwise copied to scratch space.
#include "pipeline/linalg/index.h"
#include "pipeline/vectorize/contraction.h"

#include <math.h>

/// A panel is worth copying if this many rows reuse it.
static const double PACKING_ROWS = 12;
/// The steps of a panel that are taken at a time; they stay in the L2 cache.
enum { BLOCK_STEPS = 1024 };
/// The rows of a task: where all panels stay in the L2 cache, where each is read from beyond it, and
/// where each is copied.
static const double CACHED_ROWS = 48, STREAMED_ROWS = 256, COPIED_ROWS = 1024;
/// What stays in the L2 cache beside the other operand, and what stays in the L1 cache.
static const double CACHED_BYTES = 1 << 18, NEAR_BYTES = 1 << 14;
/// With fewer tasks than this, blocks of rows are made shorter.
static const double ENOUGH_TASKS = 8;
enum { NEEDED_LOOPS = 16 };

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
  s->c.left = rewriteTerm(r, s->c.left);
  s->c.right = rewriteTerm(r, s->c.right);
  if (s->stream) s->stream = rewriteTerm(r, s->stream);
  Term element = rewriteTerm(r, s->c.sum->operands[0]);
  t->origin = s->c.sum->origin;
  s->c.sum = termReduce(t, s->c.sum->name, element, s->steps);
  return blocks;
}

/// Whether the rows are outermost in the left operand. The kernel that stored it divided them among the
/// threads.
static bool rowsLead(const Panels *s) {
  Term load = onlyLoad(s->p->kernel->terms.arena, s->c.left);
  if (!load || !s->rows.count || !s->inPlace) return false;
  EACH(batch, s->batches)
    if (firstStep(load->expr, *batch) > firstStep(load->expr, s->rows.items[0])) return false;
  return s->batches.count;
}

/// The rows of a task, in multiples of `unit`.
static int64_t blockRows(const Panels *s, double steps, bool isBlocked, int64_t unit) {
  double rows = tripsIn(s->rows), columns = tripsIn(s->columns);
  bool isCached = steps * columns * typeBytes(s->c.right->type) <= CACHED_BYTES;
  double most = !s->inPlace ? COPIED_ROWS / (1 + isBlocked) : isCached ? CACHED_ROWS : STREAMED_ROWS;
  double others = rowsLead(s) ? 1 : tripsIn(s->batches) * ceil(columns / (double)s->width),
         count = fmax(ceil(rows / most), 1);
  double least = s->inPlace ? 2.0 * s->tile.rows : CACHED_ROWS;
  while (rows / (count + 1) >= least &&
         (count * others < 2 || (count * others < ENOUGH_TASKS && fmod(count * others, 2))))
    count++;
  if (!exprIsConstant(flatExtent(s->p->kernel->terms.exprs, s->rows)) && count == 1) rows = most;
  return (int64_t)ceil(fmax(rows, 1) / count / (double)unit) * unit;
}

/// Adds the stages that copy a block of the panel, and returns the load of its column `wanted`.
static Term copyBlock(Panels *s, StageList *stages, Piece panel, Expr wanted) {
  Terms *t = &s->p->kernel->terms;
  Expr column = newVectorLoop(s->p, s->phase, s->stream ? exprConstant(t->exprs, s->width) : panel.extent);
  Rewriter *r = rewriterCreate(t);
  bindDigits(r, s->columns, exprAdd(panel.start, column));
  return copyPanel(s->p, s->phase, stages, rewriteTerm(r, s->c.right), s->steps, column, s->width, wanted);
}

/// While the tiles of a task go over one block, each fetches its share of the next.
static Prefetch nextBlock(const Panels *s, Term stream, Expr row, int64_t rows) {
  int64_t count, tiles = (rows + s->tile.rows - 1) / s->tile.rows, share = (s->width + tiles - 1) / tiles;
  Expr step = paddedPosition(row->pool, s->steps, &count),
       tile = exprFloorDivide(row, exprConstant(row->pool, s->tile.rows));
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

/// The pieces that a task works on.
typedef struct {
  int64_t rows;
  Piece block, chunk, panel; ///< Of all rows, of the block's rows, and of all columns.
  Buffer *sums;
  Expr firstSum; ///< The row of `sums` at which the chunk starts.
} Task;

static Rewriter *bindTask(const Panels *s, const Task *task, Expr row, Expr column, Expr *place) {
  Rewriter *r = rewriterCreate(&s->p->kernel->terms);
  bindDigits(r, s->rows, exprAdd(exprAdd(task->block.start, task->chunk.start), row));
  bindDigits(r, s->columns, exprAdd(task->panel.start, column));
  *place = exprAdd(exprScale(exprAdd(task->firstSum, row), s->width), column);
  return r;
}

/// Adds the stages for one block of steps: to `once` what its chunks share, and the rest to `each`.
static void stageProducts(Panels *s, const Task *task, bool isBlocked, StageList *once, StageList *each) {
  Program *p = s->p;
  Terms *t = &p->kernel->terms;
  Tiles tiles = {.row = newLoop(p, task->chunk.extent),
                 .column = newLoop(p, exprConstant(t->exprs, s->width)),
                 .allRows = flatExtent(t->exprs, s->rows),
                 .height = s->tile.rows,
                 .sums = task->sums};
  Rewriter *r = bindTask(s, task, tiles.row, tiles.column, &tiles.place), *copied = rewriterCreate(t);
  Term right = s->inPlace ? rewriteTerm(r, s->stream) : copyBlock(s, once, task->panel, tiles.column);
  if (!s->inPlace) tableSet(&copied->done, rewriteTerm(r, s->c.right), right);
  ExprList loops = LOOPS(t->arena, tiles.row);
  EACH(step, s->steps) PUSH(t->arena, loops, *step);
  Term left = rewriteTerm(r, s->c.left);
  tableSet(&copied->done, left, copyRows(p, s->phase, each, left, loops));
  tiles.sum = rewriteTerm(copied, rewriteTerm(r, s->c.sum));
  double bytes = tripsIn(s->steps) * typeBytes(right->type);
  if (bytes * (double)s->width > NEAR_BYTES) tiles.stream = right;
  if (s->inPlace && tiles.allRows->high > s->tile.rows && bytes * tripsIn(s->columns) > CACHED_BYTES / 4)
    tiles.later = nextBlock(s, right, exprAdd(task->chunk.start, tiles.row), task->rows);
  if (isBlocked) tiles.start = termLoad(t, task->sums, tiles.place, t->always);
  stageTiles(p, s->phase, each, &tiles);
}

static void stageResults(const Panels *s, const Task *task, Term sum, StageList *stages) {
  Terms *t = &s->p->kernel->terms;
  Expr row = newLoop(s->p, task->chunk.extent), column = newLoop(s->p, task->panel.extent), place;
  Rewriter *r = bindTask(s, task, row, column, &place);
  tableSet(&r->done, sum, termLoad(t, task->sums, place, t->always));
  stageEpilogue(s->p, s->phase, stages, rewriteStores(r, s->p->stores), row, column);
}

bool schedulePanels(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Panels s;
  if (!findPanels(p, phase, &s)) return false;
  followEpilogue(&s);
  s.width = (int64_t)s.tile.vectors * p->kernel->lanes;
  Term sum = s.c.sum;
  if (!s.inPlace) pairSteps(p, &s.c, &s.steps);
  Expr rows = flatExtent(t->exprs, s.rows);
  ExprList blocks = blockSteps(&s, rows->high > s.tile.rows || !s.inPlace ? BLOCK_STEPS : MAX_RUNNING_SUM);
  if (s.c.sum->kind != TERM_REDUCE) return false;
  Task task = {.rows = blockRows(&s, tripsIn(sum->over), blocks.count, chunkRows(&s))};
  task.block = cutIntoPieces(p, rows, task.rows);
  task.chunk = cutIntoPieces(p, task.block.extent, chunkRows(&s));
  task.panel = cutIntoPieces(p, flatExtent(t->exprs, s.columns), s.width);
  task.sums = addScratch(phase, sum->type,
                         exprConstant(t->exprs, s.width * (blocks.count ? task.rows : chunkRows(&s))));
  task.firstSum = exprScale(task.chunk.start, blocks.count > 0);
  if (rowsLead(&s)) appendLoop(t->arena, &phase->tasks, task.block.loop);
  EACH(batch, s.batches) PUSH(t->arena, phase->tasks, *batch);
  if (!rowsLead(&s)) appendLoop(t->arena, &phase->tasks, task.block.loop);
  appendLoop(t->arena, &phase->tasks, task.panel.loop);
  phase->rows = LOOPS(t->arena, task.chunk.loop);
  if (blocks.count) { // All blocks of steps are summed before the first epilogue.
    Expr all = newVectorLoop(p, phase, exprConstant(t->exprs, s.width * task.rows));
    stageStore(t->arena, &phase->packing, LOOPS(t->arena, all), task.sums, all,
               termIdentity(t, sum->name, sum->type));
    RowStage eachBlock = {.loops = blocks}, eachChunk = {.loops = phase->rows};
    stageProducts(&s, &task, true, &eachBlock.inner, &eachChunk.inner);
    PUSH(t->arena, eachBlock.inner, eachChunk);
    PUSH(t->arena, phase->packing, eachBlock);
  } else {
    stageProducts(&s, &task, false, &phase->packing, &phase->stages);
  }
  stageResults(&s, &task, sum, &phase->stages);
  return true;
}
