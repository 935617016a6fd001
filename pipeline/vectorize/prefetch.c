// Software prefetches. The hardware's own stop at each page, and know nothing of the next row.
#include "pipeline/vectorize/program.h"

#include <math.h>

/// How far ahead a stream is fetched. From 1024 to 4096 measure alike on Ice Lake.
enum { STREAM_DISTANCE = 2048 };
/// Less than this is likely to be in the L2 cache already.
static const double MIN_STREAM_BYTES = 1 << 18;

typedef LIST(Prefetch) Accesses;

static ExprList loopsAround(const Phase *phase, const RowStage *stage) {
  Arena *arena = phase->kernel->terms.arena;
  ExprList loops = withoutLoops(arena, phase->tasks, 0);
  EACH(loop, phase->rows) PUSH(arena, loops, *loop);
  EACH(loop, stage->loops) PUSH(arena, loops, *loop);
  return loops;
}

static void addIfStream(const Phase *phase, ExprList loops, Prefetch access, Accesses *streams) {
  Expr offset = access.offset, vector = NULL;
  EACH(loop, loops)
    if (phase->vectorLoops & bitOf(*loop)) vector = *loop;
  if (access.buffer->scratchOffset || offset->hasOpaque || !vector || !isContiguous(offset, vector) ||
      !isSubset(offset->loops, bitsOf(loops)) ||
      tripsOver(loops, offset->loops) * typeBytes(access.buffer->element) < MIN_STREAM_BYTES)
    return;
  EACH(known, *streams) {
    Expr apart = exprSubtract(known->offset, offset);
    if (known->buffer == access.buffer && exprIsConstant(apart) &&
        fabs((double)apart->value) < phase->kernel->lanes)
      return;
  }
  PUSH(phase->kernel->terms.arena, *streams, access);
}

/// The large arguments that a stage reads or writes contiguously.
static Accesses streamsOf(const Phase *phase, const RowStage *stage) {
  Arena *arena = phase->kernel->terms.arena;
  ExprList loops = loopsAround(phase, stage);
  TermList terms = {0};
  Accesses streams = {0};
  collectStageTerms(arena, stage, &(Table){.arena = arena}, &terms);
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD)
      addIfStream(phase, loops, (Prefetch){(*term)->buffer, (*term)->expr, FOR_READING}, &streams);
  EACH(store, stage->stores)
    addIfStream(phase, loops, (Prefetch){store->buffer, store->offset, FOR_WRITING}, &streams);
  return streams;
}

/// A stream runs on into the next row, or else jumps there. Zen's own prefetcher keeps up with the first
/// kind, and more requests only get in its way.
static void prefetchAhead(Phase *phase, RowStage *stage) {
  ExprList loops = loopsAround(phase, stage);
  Accesses streams = streamsOf(phase, stage);
  EACH(stream, streams) {
    Expr vector = loops.items[loops.count - 1],
         ahead = exprConstant(vector->pool, STREAM_DISTANCE / typeBytes(stream->buffer->element));
    Expr next = loops.count > 1 ? exprStride(stream->offset, loops.items[loops.count - 2]) : NULL;
    double length = fmax(exprEstimate(extentOf(vector)), 1);
    if (next && exprEstimate(next) > 2 * length && length < 2 * exprEstimate(ahead))
      ahead = exprScale(next, (int64_t)ceil(exprEstimate(ahead) / length));
    else if (isZen(phase->kernel->target)) continue;
    PUSH(vector->pool->arena, stage->prefetches,
         (Prefetch){stream->buffer, exprAdd(stream->offset, ahead), stream->purpose});
  }
}

/// Only a row's first stage reads new memory, and only its last writes it. Prefetching from the other
/// stages keeps memory busy while they compute.
static void prefetchBetweenStages(Phase *phase, RowStage *second, const RowStage *last) {
  Arena *arena = phase->kernel->terms.arena;
  RowStage *first = phase->stages.items;
  ExprList rows = withoutLoops(arena, loopsAround(phase, first), bitsOf(first->loops) | phase->vectorLoops);
  Accesses reads = streamsOf(phase, first), writes = streamsOf(phase, last);
  EACH(read, reads) {
    Expr next = rows.count && read->purpose == FOR_READING
                    ? exprStride(read->offset, rows.items[rows.count - 1])
                    : NULL;
    if (next && phase->block) next = exprScale(next, extentOf(phase->block)->high);
    if (next && !exprIs(next, 0))
      PUSH(arena, second->prefetches, (Prefetch){read->buffer, exprAdd(read->offset, next), FOR_READING});
  }
  EACH(write, writes)
    if (write->purpose == FOR_WRITING) PUSH(arena, (second == last ? first : second)->prefetches, *write);
}

void addPrefetches(Phase *phase) {
  RowStage *first = phase->stages.items, *second = NULL, *last = NULL;
  EACH(stage, phase->stages) {
    if (stage == first || !first->loops.count || !sameLoops(stage->loops, first->loops)) continue;
    if (!second) second = stage;
    last = stage;
  }
  if (second && isBufferable(first)) prefetchBetweenStages(phase, second, last);
  else
    EACH(stage, phase->stages) prefetchAhead(phase, stage);
}
