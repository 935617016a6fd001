// The loops of a kernel that is being planned.
#include "pipeline/fuse/plan.h"

/// Leaves loop numbers for reductions, and for the vectorizer's tiles.
enum { MAX_SPLIT_LOOPS = 28 };

int addLoop(Kernel *kernel, Expr extent) {
  PUSH(extent->pool->arena, kernel->extents, extent);
  return kernel->extents.count - 1;
}

Expr loopOf(const Kernel *kernel, int loop) { return exprLoop(loop, kernel->extents.items[loop]); }

LoopSet currentLoops(const Kernel *kernel, LoopSet loops) {
  // The parts of a loop have higher numbers than it has.
  for (int loop = 0; loop < kernel->extents.count; loop++)
    if (loops & kernel->split & loopBit(loop)) loops ^= loopBit(loop) | (LoopSet)3 << kernel->high[loop];
  return loops;
}

static void appendParts(const Kernel *kernel, Arena *arena, int loop, LoopOrder *order) {
  if (!(kernel->split & loopBit(loop))) PUSH(arena, *order, loop);
  else
    for (int part = 0; part < 2; part++) appendParts(kernel, arena, kernel->high[loop] + part, order);
}

LoopOrder currentOrder(const Kernel *kernel, Arena *arena, LoopOrder loops) {
  LoopOrder order = {0};
  EACH(loop, loops) appendParts(kernel, arena, *loop, &order);
  return order;
}

static Expr expandSplit(Expr atom, void *data) {
  const Kernel *kernel = data;
  if (!(atom->loops & kernel->split)) return NULL;
  if (atom->kind == EXPR_OPAQUE)
    return exprOpaque(atom->pool, atom->source, currentLoops(kernel, atom->loops));
  int high = kernel->high[atom->value];
  Expr parts =
      exprAdd(exprMultiply(loopOf(kernel, high), kernel->extents.items[high + 1]), loopOf(kernel, high + 1));
  return exprRewrite(parts, expandSplit, data);
}

Expr currentIndex(Kernel *kernel, Expr index) {
  for (Expr loop, factor;;) {
    if (index->loops & kernel->split) index = exprRewrite(index, expandSplit, kernel);
    if (kernel->extents.count + 2 > MAX_SPLIT_LOOPS || !findSplit(index, &loop, &factor)) return index;
    kernel->high[loop->value] = addLoop(kernel, exprExactQuotient(loop->operands[0], factor));
    addLoop(kernel, factor);
    kernel->split |= loop->loops;
    kernel->shared = currentLoops(kernel, kernel->shared);
  }
}

double tripsOf(const Kernel *kernel, LoopSet loops) {
  double trips = 1;
  EACH_LOOP(loop, loops) trips *= exprEstimate(kernel->extents.items[loop]);
  return trips;
}

LoopSet setOf(LoopOrder loops) {
  LoopSet set = 0;
  EACH(loop, loops) set |= loopBit(*loop);
  return set;
}

bool findLinearized(Expr position, Expr total, LoopOrder *loops) {
  ExprList unplaced = {0};
  exprCollect(position, EXPR_LOOP, &unplaced);
  *loops = (LoopOrder){NEW(total->pool->arena, int, unplaced.count), unplaced.count, unplaced.count};
  Expr weight = exprConstant(total->pool, 1);
  for (int place = unplaced.count - 1; place >= 0; place--) {
    Expr digit = NULL;
    EACH(loop, unplaced)
      if (exprStride(position, *loop) == weight) digit = *loop;
    if (!digit || exprIs(weight, 0)) return false;
    loops->items[place] = (int)digit->value;
    position = exprSubtract(position, exprMultiply(digit, weight));
    weight = exprMultiply(weight, digit->operands[0]);
  }
  return exprIs(position, 0) && weight == total;
}
