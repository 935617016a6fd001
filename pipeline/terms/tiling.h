// Cutting loops into blocks, and binding them to new ones. A loop that these functions take or give may be
// the constant 0, which stands for one iteration.
#pragma once

#include "pipeline/terms/program.h"

/// The loops among `loops` that have more than one iteration.
ExprList loopList(Arena *arena, int count, const Expr *loops);
#define LOOPS(arena, ...) loopList(arena, LENGTH(((Expr[]){__VA_ARGS__})), (Expr[]){__VA_ARGS__})
Expr iterationsOf(Expr loop);
LoopSet loopSetOf(Expr loop);
/// Has a rewriter put `value` for the loop, and drop the loop from lists.
void bindLoop(Rewriter *r, Expr loop, Expr value);
/// The same for loops whose row-major position becomes `position`.
void bindDelinearized(Rewriter *r, ExprList loops, Expr position);

/// One of the runs of `length` positions that an extent is cut into. The last may be short.
typedef struct {
  Expr loop, start, extent;
} Block;
Block cutIntoBlocks(Program *p, Expr extent, int64_t length);

/// Makes `loop` into `outer * length + inner` for a rewriter. The last tile may be short.
typedef struct {
  Expr outer, inner;
} Tile;
Tile tileLoop(Program *p, Rewriter *r, Expr loop, Expr length);

/// The place of an iteration among as many as there can be, and that number.
Expr paddedPosition(ExprPool *pool, ExprList loops, int64_t *count);
