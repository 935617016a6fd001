#include "pipeline/schedule/gemm.h"

#include "pipeline/schedule/code_steps.h"
#include "pipeline/schedule/packing.h"
#include "pipeline/schedule/register_tiles.h"

/// What a task works on.
typedef struct {
  Gemm g;
  const int64_t *knobs;
  Phase *phase;
  int64_t rows, chunkRows;
  Block block, chunk, panel; ///< Of M, of the block's rows, and of N.
  Buffer *sums;
  Expr firstSum; ///< The row of `sums` at which the chunk starts.
} Task;

static Rewriter *bindTask(const Task *task, Expr row, Expr column, Expr *place) {
  Rewriter *r = rewriterCreate(&task->g.p->kernel->terms);
  bindDelinearized(r, task->g.m, exprAdd(exprAdd(task->block.start, task->chunk.start), row));
  bindDelinearized(r, task->g.n, exprAdd(task->panel.start, column));
  *place = exprAdd(exprScale(exprAdd(task->firstSum, row), task->knobs[NR]), column);
  return r;
}

/// Adds the nests that copy a block of the panel, and returns the load of its column `wanted`.
static Term copyBlock(const Task *task, NestList *nests, Expr wanted) {
  const Gemm *g = &task->g;
  Terms *t = &g->p->kernel->terms;
  int64_t nr = task->knobs[NR];
  Expr column = newVectorLoop(g->p, task->phase, g->stream ? exprConstant(t->exprs, nr) : task->panel.extent);
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, g->n, exprAdd(task->panel.start, column));
  Term right = rewriteTerm(r, g->c.right);
  bool decodesAlongK =
      !g->stream && hasDecoder(t->arena, right) && sortCodeLoops(g->p, g->c.right, g->k).along;
  return (decodesAlongK ? decodePanel : copyPanel)(g->p, task->phase, nests, right, g->k, column, nr, wanted);
}

/// While the tiles of a task go over one block, each fetches its share of the next.
static Prefetch nextBlock(const Task *task, Term stream, Expr row) {
  int64_t mr = task->knobs[MR], nr = task->knobs[NR], count;
  int64_t tiles = (task->rows + mr - 1) / mr, share = (nr + tiles - 1) / tiles;
  Expr step = paddedPosition(row->pool, task->g.k, &count),
       tile = exprFloorDivide(row, exprConstant(row->pool, mr));
  Rewriter *r = rewriterCreate(&task->g.p->kernel->terms);
  EACH(loop, task->g.k) bindLoop(r, *loop, exprScale(row, 0));
  Expr next = exprOffset(rewriteExpr(r, stream->expr), count * nr);
  return (Prefetch){stream->buffer, exprAdd(next, exprScale(exprAdd(exprScale(tile, count), step), share)),
                    FOR_LATER};
}

/// Adds the nests for one block of K: to `once` what its chunks share, and the rest to `each`.
static void nestProducts(const Task *task, NestList *once, NestList *each) {
  const Gemm *g = &task->g;
  const int64_t *knobs = task->knobs;
  Program *p = g->p;
  Terms *t = &p->kernel->terms;
  Tiles tiles = {.allRows = flatExtent(t->exprs, g->m),
                 .mr = (int)knobs[MR],
                 .ku = (int)knobs[KU],
                 .hasEdgeTile = knobs[EDGE] > 0,
                 .sums = task->sums};
  tiles.row = newLoop(p, task->chunk.extent);
  tiles.column = newLoop(p, exprConstant(t->exprs, knobs[NR]));
  Rewriter *r = bindTask(task, tiles.row, tiles.column, &tiles.place), *copied = rewriterCreate(t);
  Term right = knobs[PACK] == IN_PLACE ? rewriteTerm(r, g->stream) : copyBlock(task, once, tiles.column);
  if (knobs[PACK] != IN_PLACE) tableSet(&copied->done, rewriteTerm(r, g->c.right), right);
  ExprList loops = LOOPS(t->arena, tiles.row);
  EACH(step, g->k) PUSH(t->arena, loops, *step);
  Term left = rewriteTerm(r, g->c.left);
  tiles.factor = copyRows(p, task->phase, each, left, loops);
  tableSet(&copied->done, left, tiles.factor);
  tiles.sum = rewriteTerm(copied, rewriteTerm(r, g->c.sum));
  if (knobs[PREFETCH_PANEL] > 0) tiles.stream = right;
  if (knobs[PREFETCH_NEXT] > 0) tiles.later = nextBlock(task, right, exprAdd(task->chunk.start, tiles.row));
  if (g->blocks.count) tiles.start = termLoad(t, task->sums, tiles.place, t->always);
  nestTiles(p, task->phase, each, &tiles);
}

/// All blocks of K are summed before the first epilogue.
static void nestBlocks(const Task *task) {
  Program *p = task->g.p;
  Phase *phase = task->phase;
  Terms *t = &p->kernel->terms;
  Expr own = newVectorLoop(p, phase, exprConstant(t->exprs, task->knobs[NR] * task->chunkRows));
  nestStore(t->arena, &phase->packing, LOOPS(t->arena, task->chunk.loop, own), task->sums,
            exprAdd(exprScale(task->firstSum, task->knobs[NR]), own),
            termIdentity(t, task->g.sum->name, task->g.sum->type));
  LoopNest eachBlock = {.loops = task->g.blocks}, eachChunk = {.loops = phase->rows};
  nestProducts(task, &eachBlock.inner, &eachChunk.inner);
  PUSH(t->arena, eachBlock.inner, eachChunk);
  PUSH(t->arena, phase->packing, eachBlock);
}

static void nestResults(const Task *task) {
  Program *p = task->g.p;
  Terms *t = &p->kernel->terms;
  Expr row = newLoop(p, task->chunk.extent), column = newLoop(p, task->panel.extent), place;
  Rewriter *r = bindTask(task, row, column, &place);
  tableSet(&r->done, task->g.sum, termLoad(t, task->sums, place, t->always));
  nestEpilogue(p, task->phase, &task->phase->nests, rewriteStores(r, p->stores), row, column);
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Task task = {.knobs = s->knobs, .phase = phase};
  const Gemm *g = &task.g;
  Schedule same = *s;
  if (planGemm(p, &same, &task.g)) return;
  int64_t chunk = task.chunkRows = chunkRows(g, s), nr = s->knobs[NR];
  bool isBlocked = g->blocks.count, rowsLead = s->knobs[OUTER] == OUTER_M;
  task.rows = (s->knobs[MC] + chunk - 1) / chunk * chunk;
  task.block = cutIntoBlocks(p, flatExtent(t->exprs, g->m), task.rows);
  task.chunk = cutIntoBlocks(p, task.block.extent, chunk);
  task.panel = cutIntoBlocks(p, flatExtent(t->exprs, g->n), nr);
  task.sums = addScratch(phase, g->sum->type, exprConstant(t->exprs, nr * (isBlocked ? task.rows : chunk)));
  task.firstSum = exprScale(task.chunk.start, isBlocked);
  if (rowsLead) appendLoop(t->arena, &phase->tasks, task.block.loop);
  EACH(batch, g->batch) PUSH(t->arena, phase->tasks, *batch);
  if (!rowsLead) appendLoop(t->arena, &phase->tasks, task.block.loop);
  appendLoop(t->arena, &phase->tasks, task.panel.loop);
  phase->rows = LOOPS(t->arena, task.chunk.loop);
  if (isBlocked) nestBlocks(&task);
  else nestProducts(&task, &phase->packing, &phase->nests);
  nestResults(&task);
}

static const char *complete(Program p, Schedule *s) { return planGemm(&p, s, &(Gemm){0}); }

enum { TILE_KNOBS = 1 << KU | 1 << MC | 1 << EDGE | 1 << PREFETCH_NEXT };

const Strategy GEMM = {
    .name = "gemm",
    .knobs = {[PANELS] = {"panels", WORDS("rhs", "lhs"), .changesRounding = true, .dependents = ~0U},
              [PACK] = {"pack", WORDS("none", "convert", "copy"), .dependents = ~(1U << PANELS | 1U << KC)},
              [DOT] = {"dot", YES_OR_NO, .changesRounding = true, .dependents = 1 << KU},
              [NR] = {"nr", 4, 128, .steps = BY_VECTORS, .dependents = 1 << MR | TILE_KNOBS},
              [MR] = {"mr", 1, 14, .steps = BY_ONES, .dependents = TILE_KNOBS},
              [KC] = {"kc", 16, MAX_RUNNING_SUM, .changesRounding = true, .dependents = 1 << KU},
              [KU] = {"ku", 1, 8},
              [MC] = {"mc", 1, 1 << 14},
              [EDGE] = {"edge_tile", YES_OR_NO},
              [OUTER] = {"outer", WORDS("batch", "m"), .dependents = 1 << MC},
              [PREFETCH_PANEL] = {"prefetch", YES_OR_NO},
              [PREFETCH_NEXT] = {"prefetch_next", YES_OR_NO}},
    .complete = complete,
    .build = build,
};
