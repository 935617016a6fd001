// Schedules a sum of products as a tile of accumulators in registers. The tile is made by unrolling the
// parallel loops, so whatever consumes the sums is their epilogue.
#include "pipeline/vectorize/program.h"

#include <math.h>

/// An operand is packed if this many rows reuse it, and its panel has at most that many steps.
static const double PACKING_ROWS = 12, MAX_PANEL_STEPS = 8192;
/// With fewer panels than this, threads divide the rows too.
static const double ENOUGH_PANELS = 6;
/// As in BLAS, a dot product is one running sum, unless it is longer than this.
static const double MAX_RUNNING_SUM = 1 << 14;
enum { MAX_TILE_ROWS = 8 };

typedef struct {
  Term sum;
  Term left, right; ///< The factors. Rows reuse the right one, and columns the left.
  Expr row, column; ///< Either may be null.
} Contraction;

/// The longest shared loop that changes `moving` and not `fixed`.
static Expr reuseLoop(const Program *p, Term fixed, Term moving) {
  Expr best = NULL;
  EACH(loop, p->shared) {
    bool reuses = (moving->loops & ~fixed->loops & bitOf(*loop)) != 0;
    if (reuses && (!best || exprEstimate(extentOf(*loop)) >= exprEstimate(extentOf(best)))) best = *loop;
  }
  return best;
}

static Term onlyReduction(const Program *p) {
  TermList terms = programTerms(p);
  Term found = NULL;
  EACH(store, p->stores)
    if (store->loops.count) return NULL;
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    if (found) return NULL;
    found = *term;
  }
  return found;
}

/// Matches a program whose one reduction, over every shared loop, has two streams with some reuse.
/// The right one is whichever varies with the innermost shared loop.
static bool findContraction(const Program *p, Contraction *c) {
  c->sum = onlyReduction(p);
  if (!c->sum || !p->shared.count || c->sum->loops != bitsOf(p->shared)) return false;
  // The streams meet in a product, or in a difference that is then squared, and so on.
  Term meeting = c->sum->operands[0];
  while (meeting->kind == TERM_OP && (meeting->count == 1 || meeting->operands[0] == meeting->operands[1]))
    meeting = meeting->operands[0];
  if (meeting->kind != TERM_OP || meeting->count != 2) return false;
  bool swaps = !(meeting->operands[1]->loops & bitOf(p->shared.items[p->shared.count - 1]));
  c->left = meeting->operands[swaps];
  c->right = meeting->operands[!swaps];
  c->row = reuseLoop(p, c->right, c->left);
  c->column = reuseLoop(p, c->left, c->right);
  LoopSet steps = bitsOf(c->sum->over);
  return (c->left->loops & steps) && (c->right->loops & steps) && (c->row || c->column);
}

static bool isPackable(const Program *p, const Contraction *c) {
  Expr last = p->shared.items[p->shared.count - 1];
  EACH(loop, c->sum->over)
    if (extentOf(*loop)->loops) return false;
  return c->row && exprEstimate(extentOf(c->row)) >= PACKING_ROWS && !(c->left->loops & bitOf(last)) &&
         2 * exprEstimate(extentOf(last)) >= p->kernel->lanes &&
         tripsOver(c->sum->over, ~(LoopSet)0) <= MAX_PANEL_STEPS &&
         !mlirTypeEqual(c->right->type, p->kernel->terms.always->type);
}

LoopSet packedContractionLoop(const Program *p) {
  Contraction c;
  return findContraction(p, &c) && isPackable(p, &c) ? bitOf(p->shared.items[p->shared.count - 1]) : 0;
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

/// Packs by transposing blocks, if the operand is a load that is contiguous along the last step.
static bool packByTransposing(Program *p, Phase *phase, Term right, ExprList steps, Expr lanes,
                              const Buffer *panel, Expr position) {
  Terms *t = &p->kernel->terms;
  Expr last = steps.items[steps.count - 1], size = exprConstant(t->exprs, p->kernel->lanes);
  if (!isTransposable(p, right, lanes, last) || steps.count > 1 ||
      exprEstimate(extentOf(last)) < p->kernel->lanes)
    return false;
  Rewriter *r = rewriterCreate(t);
  Tile across = tileLoop(p, r, last, size), along = tileLoop(p, r, lanes, size);
  if (across.inner->kind != EXPR_LOOP || along.inner->kind != EXPR_LOOP) return false;
  ExprList loops = {0};
  appendLoop(t->arena, &loops, along.outer);
  appendLoop(t->arena, &loops, across.outer);
  appendLoop(t->arena, &loops, along.inner);
  Transposition block = {rewriteTerm(r, right), across.inner, along.inner, panel, rewriteExpr(r, position)};
  PUSH(t->arena, addPackingStage(phase, loops)->transpositions, block);
  return true;
}

/// Has each task copy the right operand into a panel, whose rows are as wide as the register tile.
static void packRight(Program *p, Phase *phase, Term right, ExprList steps, Expr lanes, int64_t width) {
  Terms *t = &p->kernel->terms;
  Expr position = exprAdd(exprScale(flatPosition(t->exprs, steps), width), lanes);
  const Buffer *panel = addScratch(
      phase, right->type, exprScale(exprOffset(flatExtent(t->exprs, steps), p->kernel->lanes), width));
  if (!packByTransposing(p, phase, right, steps, lanes, panel, position)) {
    ExprList loops = withoutLoops(t->arena, steps, 0);
    appendLoop(t->arena, &loops, lanes);
    PUSH(t->arena, addPackingStage(phase, loops)->stores, (Store){panel, position, right, loops});
  }
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, right, termLoad(t, panel, position, t->always));
  p->stores = rewriteStores(r, p->stores);
}

/// Makes tasks of all the loops around a panel, and of pieces of `groups` if those are too few.
static void divideByPanels(Program *p, Phase *phase, ExprList panels, Expr groups, Expr lanes) {
  Terms *t = &p->kernel->terms;
  phase->tasks = panels;
  double count = tripsOver(panels, ~(LoopSet)0);
  if (groups->kind == EXPR_LOOP && count < ENOUGH_PANELS &&
      exprEstimate(extentOf(groups)) >= 2 * MAX_TILE_ROWS) {
    Rewriter *r = rewriterCreate(t);
    double pieces =
        fmin(2 * ceil(ENOUGH_PANELS / count / 2), floor(exprEstimate(extentOf(groups)) / MAX_TILE_ROWS));
    Tile tile = tileLoop(p, r, groups,
                         exprConstant(t->exprs, (int64_t)ceil(exprEstimate(extentOf(groups)) / pieces)));
    p->stores = rewriteStores(r, p->stores);
    appendLoop(t->arena, &phase->tasks, tile.outer);
    groups = tile.inner;
  }
  appendLoop(t->arena, &phase->rows, groups);
  appendLoop(t->arena, &phase->rows, lanes);
}

bool scheduleContraction(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Contraction c;
  if (!findContraction(p, &c)) return false;
  bool isAcross = phase->vectorLoops & bitsOf(p->shared), packs = isAcross && isPackable(p, &c);
  // Three quarters of the registers accumulate, and the others hold operands.
  int accumulators = p->kernel->target->registers * 3 / (typeBytes(c.sum->type) > 4 ? 8 : 4);
  int columns = accumulators > 12 ? 4 : 2;
  Expr none = exprConstant(t->exprs, 0), panels = none, lanes = none;
  phase->unroll = 1;
  phase->blocksSums = tripsOver(c.sum->over, ~(LoopSet)0) > MAX_RUNNING_SUM;
  if (isAcross) {
    Expr column = p->shared.items[p->shared.count - 1];
    while (columns > 1 && columns * p->kernel->lanes > exprEstimate(extentOf(column))) columns /= 2;
    int64_t width = (int64_t)columns * p->kernel->lanes;
    Rewriter *r = rewriterCreate(t);
    Tile tile = tileLoop(p, r, column, exprConstant(t->exprs, width));
    p->shared = withoutLoops(t->arena, p->shared, bitOf(column));
    rewriteProgram(p, r);
    panels = tile.outer;
    lanes = tile.inner;
    phase->unroll = columns;
    if (packs) packRight(p, phase, rewriteTerm(r, c.right), c.sum->over, lanes, width);
  } else if (c.column) {
    panels = unrollAndJam(p, c.column, c.row ? columns : MAX_TILE_ROWS);
  }
  Expr groups =
      c.row ? unrollAndJam(p, c.row,
                           accumulators / columns > MAX_TILE_ROWS ? MAX_TILE_ROWS : accumulators / columns)
            : none;
  ExprList loops = withoutLoops(t->arena, p->shared, 0);
  appendLoop(t->arena, &loops, panels);
  if (packs) {
    divideByPanels(p, phase, loops, groups, lanes);
  } else {
    appendLoop(t->arena, &loops, groups);
    appendLoop(t->arena, &loops, lanes);
    divideIntoTasks(phase, loops);
  }
  stageStores(phase, p->stores);
  return true;
}
