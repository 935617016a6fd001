#include "pipeline/schedule/gemm.h"

#include "pipeline/schedule/code_steps.h"
#include "pipeline/schedule/matrix_dots.h"
#include "pipeline/schedule/packing.h"

static Rewriter *bindTask(const GemmTask *task, Expr row, Expr column, Expr *place) {
  Rewriter *r = rewriterCreate(&task->g.p->kernel->terms);
  bindDelinearized(r, task->g.m, exprAdd(exprAdd(task->block.start, task->chunk.start), row));
  bindDelinearized(r, task->g.n, exprAdd(task->panel.start, column));
  *place = exprAdd(exprScale(exprAdd(task->firstSum, row), task->knobs[NR]), column);
  return r;
}

/// Adds the nests that copy a block of the panel, and returns the load of its column `wanted`.
static Term copyBlock(const GemmTask *task, NestList *nests, Expr wanted) {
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

/// If the last panel has narrower tiles of its own, each kind is in a loop of one iteration or none.
static void nestPanel(const GemmTask *task, NestList *nests, Tiles tiles) {
  Program *p = task->g.p;
  Terms *t = &p->kernel->terms;
  int64_t nr = task->knobs[NR], lanes = p->kernel->lanes;
  if (task->knobs[EDGE_PANEL] <= 0) {
    nestTiles(p, task->phase, nests, &tiles);
    return;
  }
  int64_t n = flatExtent(t->exprs, task->g.n)->value;
  Expr isLast = exprMax(exprOffset(task->panel.loop, 1 - n / nr), exprConstant(t->exprs, 0));
  for (int last = 0; last < 2; last++) {
    Expr runs = newLoop(p, last ? isLast : exprOffset(exprScale(isLast, -1), 1));
    if (last) tiles.nr = (int)((n % nr + lanes - 1) / lanes * lanes);
    nestTiles(p, task->phase, &appendNest(t->arena, nests, LOOPS(t->arena, runs))->inner, &tiles);
  }
}

/// Adds the nests for one block of K: to `once` what its chunks share, and the rest to `each`.
static void nestProducts(const GemmTask *task, NestList *once, NestList *each) {
  const Gemm *g = &task->g;
  const int64_t *knobs = task->knobs;
  Program *p = g->p;
  Terms *t = &p->kernel->terms;
  Tiles tiles = {.allRows = flatExtent(t->exprs, g->m),
                 .mr = (int)knobs[MR],
                 .nr = (int)knobs[NR],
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
  if (knobs[MATRIX] > 0) tiles.matrix = matrixDotFor(p, g->c.sum, g->c.left);
  if (knobs[PREFETCH_PANEL] > 0) tiles.stream = right;
  if (knobs[PREFETCH_NEXT] > 0) prefetchNext(task, &tiles, right);
  if (g->blocks.count) tiles.start = termLoad(t, task->sums, tiles.place, t->always);
  if (knobs[EPILOGUE] == FROM_REGISTERS) {
    r = bindTask(task, tiles.row, tiles.column, &tiles.place);
    tableSet(&r->done, g->sum, tiles.sum);
    tiles.results = rewriteStores(r, p->stores);
    if (knobs[PREFETCH_NEXT] > 0) prefetchResults(task, &tiles);
  }
  nestPanel(task, each, tiles);
}

/// All blocks of K are summed before the first epilogue.
static void nestBlocks(const GemmTask *task) {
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

static void nestResults(const GemmTask *task) {
  Program *p = task->g.p;
  Terms *t = &p->kernel->terms;
  Expr row = newLoop(p, task->chunk.extent), column = newLoop(p, task->panel.extent), place;
  Rewriter *r = bindTask(task, row, column, &place);
  tableSet(&r->done, task->g.sum, termLoad(t, task->sums, place, t->always));
  nestEpilogue(p, task->phase, &task->phase->nests, rewriteStores(r, p->stores), row, column);
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  GemmTask task = {.knobs = s->knobs, .phase = phase};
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
  if (s->knobs[OUTER] == OUTER_N) appendLoop(t->arena, &phase->tasks, task.panel.loop);
  if (rowsLead) appendLoop(t->arena, &phase->tasks, task.block.loop);
  EACH(batch, g->batch) PUSH(t->arena, phase->tasks, *batch);
  if (!rowsLead) appendLoop(t->arena, &phase->tasks, task.block.loop);
  phase->rows = LOOPS(t->arena, task.chunk.loop);
  if (s->knobs[OUTER] != OUTER_N)
    appendLoop(t->arena, s->knobs[INNER] == INNER_N ? &phase->rows : &phase->tasks, task.panel.loop);
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, g->m, exprAdd(task.block.start, newLoop(p, task.block.extent)));
  if (s->knobs[INNER] != INNER_N)
    bindDelinearized(r, g->n, exprAdd(task.panel.start, newLoop(p, task.panel.extent)));
  phase->formula = rewriteStores(r, p->stores);
  if (isBlocked) nestBlocks(&task);
  else nestProducts(&task, &phase->packing, &phase->nests);
  if (s->knobs[EPILOGUE] != FROM_REGISTERS) nestResults(&task);
}

static const char *complete(Program p, Schedule *s) { return planGemm(&p, s, &(Gemm){0}); }

enum {
  TILE_KNOBS =
      1 << KU | 1 << MC | 1 << EDGE | 1 << EDGE_PANEL | 1 << EPILOGUE | 1 << MATRIX | 1 << PREFETCH_NEXT
};

const Strategy GEMM = {
    .name = "gemm",
    .knobs = {[PANELS] = {"panels", WORDS("rhs", "lhs"), .changesRounding = true, .dependsOnSizes = true,
                          .dependents = ~0U},
              [PACK] = {"pack", WORDS("none", "convert", "copy"), .dependsOnSizes = true,
                        .dependents = ~(1U << PANELS | 1U << KC)},
              [DOT] = {"dot", YES_OR_NO, .changesRounding = true, .dependents = 1 << KU},
              [NR] = {"nr", 4, 128, .steps = BY_VECTORS, .dependents = 1 << MR | TILE_KNOBS},
              [MR] = {"mr", 1, 14, .steps = BY_ONES, .dependents = TILE_KNOBS},
              [KC] = {"kc", 16, MAX_RUNNING_SUM, .changesRounding = true,
                      .dependents = 1 << INNER | TILE_KNOBS},
              [KU] = {"ku", 1, 8},
              [MC] = {"mc", 1, 1 << 14},
              [EDGE] = {"edge_tile", YES_OR_NO},
              [EDGE_PANEL] = {"edge_panel", YES_OR_NO, .dependents = 1 << EPILOGUE},
              [INNER] = {"inner", WORDS("m", "n"),
                         .dependents = 1 << MC | 1 << PREFETCH_PANEL | 1 << PREFETCH_NEXT},
              [EPILOGUE] = EPILOGUE_KNOB,
              [MATRIX] = {"matrix", YES_OR_NO, .dependents = 1 << KU},
              [OUTER] = {"outer", WORDS("batch", "m", "n"), .dependents = 1 << MC | 1 << INNER},
              [PREFETCH_PANEL] = {"prefetch", YES_OR_NO},
              [PREFETCH_NEXT] = {"prefetch_next", YES_OR_NO}},
    .complete = complete,
    .build = build,
};
