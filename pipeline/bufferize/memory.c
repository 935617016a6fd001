// fuse-plan-memory: places each `fuse.alloc` in one arena, reusing the space of buffers that are dead,
// and releases each result of a call-out after its last use.
#include "jit/runtime/abi.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/linalg/function.h"
#include "pipeline/passes.h"

typedef struct {
  Expr offset, size;
} Gap;

typedef struct {
  ExprPool *pool;
  LIST(Gap) gaps;
  Expr end;
  Expr kept; ///< The bytes of the buffers that outlast a call.
} Heap;

static void removeGap(Heap *heap, Gap *gap) { *gap = heap->gaps.items[--heap->gaps.count]; }

/// The smallest gap that provably fits, or else the end of the arena.
static Expr allocate(Heap *heap, Expr size) {
  Gap *best = NULL, *last = NULL;
  EACH(gap, heap->gaps) {
    if (exprAdd(gap->offset, gap->size) == heap->end) last = gap;
    if (exprNeverNegative(exprSubtract(gap->size, size)) &&
        (!best || exprEstimate(gap->size) < exprEstimate(best->size)))
      best = gap;
  }
  if (best) {
    Expr offset = best->offset;
    *best = (Gap){exprAdd(offset, size), exprSubtract(best->size, size)};
    if (exprIs(best->size, 0)) removeGap(heap, best);
    return offset;
  }
  Expr offset = heap->end;
  if (last && exprNeverNegative(exprSubtract(size, last->size))) {
    offset = last->offset;
    removeGap(heap, last);
  }
  heap->end = exprAdd(offset, size);
  return offset;
}

static void release(Heap *heap, Gap freed) {
  for (int i = heap->gaps.count - 1; i >= 0; i--) {
    Gap *gap = &heap->gaps.items[i];
    bool before = exprAdd(gap->offset, gap->size) == freed.offset;
    if (!before && exprAdd(freed.offset, freed.size) != gap->offset) continue;
    freed = (Gap){before ? gap->offset : freed.offset, exprAdd(gap->size, freed.size)};
    removeGap(heap, gap);
  }
  PUSH(heap->pool->arena, heap->gaps, freed);
}

/// In a branch that is not taken, sizes may be negative.
static Expr alignedBytes(ExprPool *pool, MlirValue buffer) {
  ValueType type = valueType(pool, typeOf(buffer));
  Expr lines = exprCeilDivide(byteSpan(pool, &type), exprConstant(pool, BUFFER_ALIGNMENT));
  return exprScale(opIs(scopeOf(buffer), "func.func") ? lines : exprMax(lines, exprConstant(pool, 0)),
                   BUFFER_ALIGNMENT);
}

/// What a branch or a loop uses from outside lives until the whole of it has run.
static void planBlock(Heap *heap, MlirBlock block, bool reuses) {
  Arena *arena = heap->pool->arena;
  OpList ops = opsOf(arena, block);
  Table lastUse = {.arena = arena}, places = {.arena = arena};
  ValueList *touched = NEW(arena, ValueList, ops.count), chained = {0};
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    touched[i] = regionCount(op) ? valuesUsedBy(arena, op) : operandsOf(arena, op);
    for (int j = 0; j < resultCount(op); j++) PUSH(arena, touched[i], resultAt(op, j));
    // The kernels of a chain may all run at the place of the last.
    const ChainLink *link = attributeOf(op, LINK_ATTRIBUTE).ptr
                                ? (const ChainLink *)wordsOf(arena, attributeOf(op, LINK_ATTRIBUTE))
                                : NULL;
    if (link) {
      for (int j = 0; link->previous && j < chained.count; j++) PUSH(arena, touched[i], chained.items[j]);
      chained = touched[i];
    }
    EACH(buffer, touched[i]) tableSet(&lastUse, buffer->ptr, op.ptr);
  }
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (opIs(op, "fuse.alloc") && attributeOf(op, CACHED_ATTRIBUTE).ptr) {
      setAttribute(op, "offset", writeSize(mlirOperationGetContext(op), heap->kept));
      heap->kept = exprAdd(heap->kept, alignedBytes(heap->pool, resultAt(op, 0)));
    } else if (opIs(op, "fuse.alloc")) {
      Expr size = alignedBytes(heap->pool, resultAt(op, 0));
      Gap place = {allocate(heap, size), size};
      tableSet(&places, resultAt(op, 0).ptr, COPY(arena, &place, 1));
      setAttribute(op, "offset", writeSize(mlirOperationGetContext(op), place.offset));
    }
    for (int region = 0; (opIs(op, "fuse.if") || opIs(op, "fuse.while")) && region < 2; region++)
      planBlock(heap, blockOf(op, region), reuses);
    EACH(buffer, touched[i]) {
      if (tableGet(&lastUse, buffer->ptr) != op.ptr) continue;
      tableSet(&lastUse, buffer->ptr, NULL);
      const Gap *place = tableGet(&places, buffer->ptr);
      if (place && reuses && !exprIs(place->size, 0)) release(heap, *place);
      MlirOperation definer = definerOf(*buffer);
      if (!opIs(definer, "fuse.call_out") || mlirOperationGetBlock(definer).ptr != block.ptr ||
          i + 1 == ops.count)
        continue;
      Builder b = builderBefore(arena, ops.items[i + 1]);
      b.origin = mlirValueGetLocation(*buffer);
      buildOp(&b, "fuse.release", (OpParts){.operands = VALUES(*buffer)});
    }
  }
}

static void planFunction(Arena *arena, MlirOperation function, bool reuses) {
  ExprPool *pool = poolFor(arena, function);
  Heap heap = {.pool = pool, .end = exprConstant(pool, 0), .kept = exprConstant(pool, 0)};
  planBlock(&heap, blockOf(function, 0), reuses);
  setAttribute(function, ARENA_ATTRIBUTE, writeSize(mlirOperationGetContext(function), heap.end));
  if (!exprIs(heap.kept, 0))
    setAttribute(function, CACHED_BYTES_ATTRIBUTE, writeSize(mlirOperationGetContext(function), heap.kept));
}

static bool run(Pass *pass) {
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (attributeOf(*function, REQUIREMENTS_ATTRIBUTE).ptr && !attributeOf(*function, ARENA_ATTRIBUTE).ptr)
      planFunction(pass->arena, *function, passFlag(pass, "reuse"));
  return true;
}

const PassInfo PLAN_MEMORY_PASS = {
    .name = "fuse-plan-memory",
    .summary = "Place the buffers in one arena",
    .options = {{"reuse", "Let buffers share space when their lifetimes allow", "true"}},
    .run = run,
};
