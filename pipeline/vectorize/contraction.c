// Finds contractions, and schedules those with too few rows or columns to be worth a panel. Their tile of
// accumulators is made by unrolling the parallel loops, and reads both operands where they are.
#include "pipeline/vectorize/contraction.h"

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

bool findContraction(const Program *p, Contraction *c) {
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
  LoopSet steps = bitsOf(c->sum->over);
  return (c->left->loops & steps) && (c->right->loops & steps);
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

bool scheduleContraction(Program *p, Phase *phase) {
  Terms *t = &p->kernel->terms;
  Contraction c;
  if (!findContraction(p, &c)) return false;
  Expr row = reuseLoop(p, c.right, c.left), reused = reuseLoop(p, c.left, c.right);
  if (!row && !reused) return false;
  // Three quarters of the registers accumulate, and the others hold operands.
  int accumulators = p->kernel->target->registers * 3 / (typeBytes(c.sum->type) > 4 ? 8 : 4);
  int columns = accumulators > 12 ? 4 : 2;
  Expr none = exprConstant(t->exprs, 0), panels = none, lanes = none;
  phase->unroll = 1;
  phase->blocksSums = mayBeLong(c.sum);
  if (phase->vectorLoops & bitsOf(p->shared)) {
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
  } else if (reused) {
    panels = unrollAndJam(p, reused, row ? columns : MAX_TILE_ROWS);
  }
  Expr groups =
      row ? unrollAndJam(p, row,
                         accumulators / columns > MAX_TILE_ROWS ? MAX_TILE_ROWS : accumulators / columns)
          : none;
  ExprList loops = withoutLoops(t->arena, p->shared, 0);
  appendLoop(t->arena, &loops, panels);
  appendLoop(t->arena, &loops, groups);
  appendLoop(t->arena, &loops, lanes);
  divideIntoTasks(phase, loops);
  stageStores(phase, p->stores);
  return true;
}
