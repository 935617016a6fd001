#include "pipeline/schedule/prefetch.h"

#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/schedule/row_nests.h"

#include <math.h>

/// Each row of a tile takes an instruction, and taller tiles gain nothing.
enum { MOST_FETCHED_ROWS = 32 };

typedef LIST(Prefetch) Accesses;

static ExprList loopsAround(const Phase *phase, const LoopNest *nest) {
  Arena *arena = phase->kernel->terms.arena;
  ExprList loops = withoutLoops(arena, phase->tasks, 0);
  EACH(loop, phase->rows) PUSH(arena, loops, *loop);
  EACH(loop, nest->loops) PUSH(arena, loops, *loop);
  return loops;
}

static void addIfStream(const Phase *phase, ExprList loops, Prefetch access, Accesses *streams) {
  Expr offset = access.offset, vector = NULL;
  EACH(loop, loops)
    if (phase->vectorLoops & bitOf(*loop)) vector = *loop;
  if (access.buffer->scratchOffset || offset->hasOpaque || !vector || !isContiguous(offset, vector) ||
      !isSubset(offset->loops, bitsOf(loops)) ||
      tripsOver(loops, offset->loops) * typeBytes(access.buffer->element) <
          (double)phase->kernel->machine->caches.l2Bytes)
    return;
  EACH(known, *streams) {
    Expr apart = exprSubtract(known->offset, offset);
    if (known->buffer == access.buffer && exprIsConstant(apart) &&
        fabs((double)apart->value) < phase->kernel->lanes)
      return;
  }
  PUSH(phase->kernel->terms.arena, *streams, access);
}

/// The large arguments that a nest reads or writes contiguously.
static Accesses streamsOf(const Phase *phase, const LoopNest *nest) {
  Arena *arena = phase->kernel->terms.arena;
  ExprList loops = loopsAround(phase, nest);
  TermList terms = {0};
  Accesses streams = {0};
  collectNestTerms(arena, nest, &(Table){.arena = arena}, &terms);
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD)
      addIfStream(phase, loops, (Prefetch){(*term)->buffer, (*term)->expr, FOR_READING}, &streams);
  EACH(store, nest->stores)
    addIfStream(phase, loops, (Prefetch){store->buffer, store->offset, FOR_WRITING}, &streams);
  return streams;
}

/// A stream runs on into the next row, or else jumps there.
static void prefetchAhead(const Schedule *s, Phase *phase, LoopNest *nest) {
  ExprList loops = loopsAround(phase, nest);
  Accesses streams = streamsOf(phase, nest);
  EACH(stream, streams) {
    Expr vector = loops.items[loops.count - 1],
         ahead = exprConstant(vector->pool, phase->kernel->machine->caches.streamAhead /
                                                typeBytes(stream->buffer->element));
    Expr next = loops.count > 1 ? exprStride(stream->offset, loops.items[loops.count - 2]) : NULL;
    double length = fmax(exprEstimate(extentOf(vector)), 1);
    if (next && exprEstimate(next) > 2 * length && length < 2 * exprEstimate(ahead))
      ahead = exprScale(next, (int64_t)ceil(exprEstimate(ahead) / length));
    else if (s->knobs[PREFETCH] == JUMPING_STREAMS) continue;
    PUSH(vector->pool->arena, nest->prefetches,
         (Prefetch){stream->buffer, exprAdd(stream->offset, ahead), stream->purpose});
  }
}

/// Only a row's first nest reads new memory, and only its last writes it. Prefetching from the other
/// nests keeps memory busy while they compute.
static void prefetchBetweenNests(Phase *phase, LoopNest *second, const LoopNest *last, bool isShort) {
  Arena *arena = phase->kernel->terms.arena;
  LoopNest *first = phase->nests.items;
  ExprList rows = withoutLoops(arena, loopsAround(phase, first), bitsOf(first->loops) | phase->vectorLoops);
  Accesses reads = streamsOf(phase, first), writes = streamsOf(phase, last);
  EACH(read, reads) {
    Expr next = rows.count && read->purpose == FOR_READING
                    ? exprStride(read->offset, rows.items[rows.count - 1])
                    : NULL;
    if (next && phase->block) next = exprScale(next, extentOf(phase->block)->high);
    if (next && !exprIs(next, 0))
      PUSH(arena, second->prefetches,
           (Prefetch){read->buffer, exprAdd(read->offset, next), isShort ? FOR_READING : FOR_LATER});
  }
  EACH(write, writes)
    if (isShort && write->purpose == FOR_WRITING)
      PUSH(arena, (second == last ? first : second)->prefetches, *write);
}

/// Such a nest leaves memory idle for long enough to fetch any row that the L2 cache holds.
static bool hasFunction(const Phase *phase, const LoopNest *nest) {
  Arena *arena = phase->kernel->terms.arena;
  TermList terms = {0};
  collectNestTerms(arena, nest, &(Table){.arena = arena}, &terms);
  EACH(term, terms)
    if ((*term)->kind == TERM_OP && findScalarOp((*term)->name)->function &&
        ((*term)->loops & bitsOf(nest->loops)))
      return true;
  return false;
}

Expr aheadOfBlock(const KernelContext *kernel, Term load, Expr along, int64_t height) {
  if (exprEstimate(extentOf(along)) >= (double)kernel->machine->blocking.transposed.columns)
    return exprScale(exprStride(load->expr, along), kernel->lanes);
  return exprConstant(along->pool, (int64_t)fmax((double)height, 2.0 * CACHE_LINE / typeBytes(load->type)));
}

void prefetchWhileTransposing(const Schedule *s, Phase *phase, Expr row, int height) {
  LoopNest *packing = phase->packing.items;
  LoopSet known = bitsOf(phase->tasks) | bitsOf(packing->loops) | loopSetOf(row);
  if (s->knobs[PREFETCH] == NO_STREAMS || height > MOST_FETCHED_ROWS) return;
  EACH(nest, phase->nests) {
    Accesses streams = streamsOf(phase, nest);
    EACH(stream, streams) {
      if (!(stream->offset->loops & loopSetOf(row)) || !isSubset(stream->offset->loops, known)) continue;
      for (int i = 0; i < height; i++) {
        Expr offset = exprSubstituteLoop(stream->offset, row, exprConstant(row->pool, i));
        PUSH(row->pool->arena, packing->prefetches, (Prefetch){stream->buffer, offset, FOR_LATER});
      }
    }
  }
}

void completePrefetch(const Program *p, Schedule *s) {
  knobOr(s, PREFETCH, p->kernel->machine->caches.followsStreams ? JUMPING_STREAMS : ALL_STREAMS);
}

void addPrefetches(const Schedule *s, Phase *phase) {
  if (s->knobs[PREFETCH] == NO_STREAMS) return;
  LoopNest *first = phase->nests.items, *second = NULL, *last = NULL;
  EACH(nest, phase->nests) {
    if (nest == first || !first->loops.count || !sameLoops(nest->loops, first->loops)) continue;
    if (!second) second = nest;
    last = nest;
  }
  bool isShort = second && isBufferable(phase, first) &&
                 4 * tripsIn(first->loops) <= (double)phase->kernel->machine->caches.longestRowAhead;
  if (isShort || (second && isBufferable(phase, first) && hasFunction(phase, second)))
    prefetchBetweenNests(phase, second, last, isShort);
  else
    EACH(nest, phase->nests) prefetchAhead(s, phase, nest);
}
