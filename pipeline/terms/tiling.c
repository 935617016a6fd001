#include "pipeline/terms/tiling.h"

ExprList loopList(Arena *arena, int count, const Expr *loops) {
  ExprList list = {0};
  for (int i = 0; i < count; i++) appendLoop(arena, &list, loops[i]);
  return list;
}

Expr iterationsOf(Expr loop) { return loop->kind == EXPR_LOOP ? extentOf(loop) : exprOffset(loop, 1); }
LoopSet loopSetOf(Expr loop) { return loop->kind == EXPR_LOOP ? bitOf(loop) : 0; }

void bindLoop(Rewriter *r, Expr loop, Expr value) {
  if (loop->kind == EXPR_LOOP) replaceLoop(r, loop, value, 0, NULL);
}

void bindDelinearized(Rewriter *r, ExprList loops, Expr position) {
  for (int i = loops.count - 1; i > 0; i--) {
    bindLoop(r, loops.items[i], exprModulo(position, extentOf(loops.items[i])));
    position = exprFloorDivide(position, extentOf(loops.items[i]));
  }
  if (loops.count) bindLoop(r, loops.items[0], position);
}

Block cutIntoBlocks(Program *p, Expr extent, int64_t length) {
  Expr whole = exprConstant(extent->pool, length);
  if (extent->high <= length) return (Block){exprScale(whole, 0), exprScale(whole, 0), extent};
  Expr exact = exprExactQuotient(extent, whole),
       loop = newLoop(p, exact ? exact : exprCeilDivide(extent, whole));
  Expr start = exprScale(loop, length);
  return (Block){loop, start, exact ? whole : exprMin(whole, exprSubtract(extent, start))};
}

Tile tileLoop(Program *p, Rewriter *r, Expr loop, Expr length) {
  Expr extent = extentOf(loop), exact = exprExactQuotient(extent, length);
  Tile tile = {newLoop(p, exact ? exact : exprCeilDivide(extent, length)), NULL};
  Expr start = exprMultiply(tile.outer, length);
  tile.inner = exprLoop((int)loop->value, exact ? length : exprMin(length, exprSubtract(extent, start)));
  replaceLoop(r, loop, exprAdd(start, tile.inner), 2, (Expr[]){tile.outer, tile.inner});
  return tile;
}

Expr paddedPosition(ExprPool *pool, ExprList loops, int64_t *count) {
  Expr position = exprConstant(pool, 0);
  *count = 1;
  EACH(loop, loops) {
    position = exprAdd(exprScale(position, extentOf(*loop)->high), *loop);
    *count *= extentOf(*loop)->high;
  }
  return position;
}
