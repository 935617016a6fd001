// For contractions with too few rows or columns to be worth a panel. The tile of accumulators is made by
// unrolling the parallel loops, and reads both operands where they are.
#include "pipeline/schedule/contraction.h"
#include "pipeline/schedule/row_nests.h"
#include "pipeline/schedule/tasks.h"

enum { MR, NR };

/// The longest shared loop that changes `moving` and not `fixed`.
static Expr reuseLoop(const Program *p, Term fixed, Term moving) {
  Expr best = NULL;
  EACH(loop, p->shared) {
    bool reuses = (moving->loops & ~fixed->loops & bitOf(*loop)) != 0;
    if (reuses && (!best || exprEstimate(extentOf(*loop)) >= exprEstimate(extentOf(best)))) best = *loop;
  }
  return best;
}

/// Gives each store `count` copies for consecutive positions of `loop`, and returns the loop over such
/// groups. The last group repeats the last position, and stores the same value again.
static Expr unrollAndJam(Program *p, Expr loop, int count) {
  Terms *t = &p->kernel->terms;
  Expr extent = extentOf(loop);
  if (exprIsConstant(extent)) { // Groups of even size repeat least.
    int64_t groups = (extent->value + count - 1) / count;
    count = (int)((extent->value + groups - 1) / groups);
  }
  Expr groups = newLoop(p, exprCeilDivide(extent, exprConstant(t->exprs, count)));
  StoreList copies = {0};
  for (int i = 0; i < count; i++) {
    Rewriter *r = rewriterCreate(t);
    Expr position = exprOffset(exprScale(groups, count), i);
    replaceLoop(r, loop, i ? exprMin(position, exprOffset(extent, -1)) : position, 0, NULL);
    StoreList copy = rewriteStores(r, p->stores);
    EACH(store, copy) PUSH(t->arena, copies, *store);
  }
  p->stores = copies;
  p->shared = withoutLoops(t->arena, p->shared, bitOf(loop));
  return groups;
}

static const char *complete(Program p, Schedule *s) {
  Contraction c;
  const char *refusal = findGroupedContraction(&p, &c);
  if (refusal) return refusal;
  Expr row = reuseLoop(&p, c.right, c.left), reused = reuseLoop(&p, c.left, c.right),
       vector = sharedVectorLoop(&p);
  if (!row && !reused) return "no loop reuses either operand";
  // Three quarters of the registers accumulate, and the others hold operands.
  int64_t accumulators =
      p.kernel->machine->target.registers * 3 / (typeBytes(c.sum->type) > 4 ? 8 : 4) / c.sum->level;
  int64_t columns = accumulators > 12 ? 4 : 2, lanes = p.kernel->lanes;
  if (vector) {
    while (columns > 1 && (double)(columns * lanes) > exprEstimate(extentOf(vector))) columns /= 2;
    columns = knobOr(s, NR, columns * lanes) / lanes;
    if (s->knobs[NR] % lanes || (columns != 1 && columns != 2 && columns != MAX_UNROLL))
      return refuse(&p, "'nr' must be 1, 2 or 4 vectors of %d lanes", p.kernel->lanes);
  } else if (reused && (row || s->knobs[NR] != UNSET)) {
    columns = knobOr(s, NR, columns);
  } else if (reused) {
    s->knobs[NR] = MAX_TILE_ROWS;
  }
  int64_t rows = row ? knobOr(s, MR,
                              accumulators / columns > MAX_TILE_ROWS ? MAX_TILE_ROWS
                              : accumulators < columns               ? 1
                                                                     : accumulators / columns)
                     : 1;
  return rows * (vector || reused ? columns : 1) > p.kernel->machine->target.registers
             ? "the tile has more sums than there are registers"
             : NULL;
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Contraction c;
  findGroupedContraction(p, &c);
  Expr row = reuseLoop(p, c.right, c.left), reused = reuseLoop(p, c.left, c.right),
       vector = sharedVectorLoop(p);
  Expr none = exprConstant(t->exprs, 0), panels = none, lanes = none;
  phase->blocksSums = mayBeLong(c.sum);
  if (vector) {
    Rewriter *r = rewriterCreate(t);
    Tile tile = tileLoop(p, r, vector, exprConstant(t->exprs, s->knobs[NR]));
    p->shared = withoutLoops(t->arena, p->shared, bitOf(vector));
    rewriteProgram(p, r);
    panels = tile.outer;
    lanes = tile.inner;
    phase->rowsUnroll = (int)s->knobs[NR] / p->kernel->lanes;
    while (phase->rowsUnroll > 1 && (int64_t)phase->rowsUnroll * p->kernel->lanes > extentOf(lanes)->high)
      phase->rowsUnroll /= 2;
  } else if (reused) {
    panels = unrollAndJam(p, reused, (int)s->knobs[NR]);
  }
  Expr groups = row ? unrollAndJam(p, row, (int)s->knobs[MR]) : none;
  ExprList loops = withoutLoops(t->arena, p->shared, 0);
  appendLoop(t->arena, &loops, panels);
  appendLoop(t->arena, &loops, groups);
  appendLoop(t->arena, &loops, lanes);
  divideIntoTasks(phase, loops);
  nestStores(phase, p->stores);
}

const Strategy DOTS = {
    .name = "dots",
    .knobs = {[MR] = {"mr", 1, 12, .steps = BY_ONES}, [NR] = {"nr", 1, 64, .dependents = 1 << MR}},
    .takesVectorLoops = true,
    .complete = complete,
    .build = build,
};
