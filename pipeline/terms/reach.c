#include "pipeline/terms/reach.h"

#include "pipeline/terms/tiling.h"

#include <math.h>

/// With these, the runtime's products of a band's number fit in 64 bits.
enum { MAX_PERIOD = 1 << 16, MAX_ADVANCE = 1 << 30 };
/// Shorter bands are taken if they bring the span down to this share.
static const double TIGHTER = 0.75;

/// The value lies between `low` and `high`, plus the band's number times `advance / period`.
typedef struct {
  double advance, period, low, high;
} Line;

static const Line UNBOUNDED = {0, 1, -INFINITY, INFINITY};

static bool isBounded(Line line) { return line.high - line.low < MAX_ADVANCE; }

static Line reduced(Line line) {
  if (!isBounded(line) || line.period > 0x1p40 || fabs(line.advance) > 0x1p52) return UNBOUNDED;
  double common = (double)commonDivisor((int64_t)fabs(line.advance), (int64_t)line.period);
  return (Line){line.advance / common, line.period / common, line.low, line.high};
}

static Line addLines(Line a, Line b, double factor) {
  double from = factor * b.low, to = factor * b.high;
  return reduced((Line){a.advance * b.period + factor * b.advance * a.period, a.period * b.period,
                        a.low + fmin(from, to), a.high + fmax(from, to)});
}

static Line divideLine(Line line, double divisor) {
  Line quotient =
      reduced((Line){line.advance, line.period * divisor, line.low / divisor, line.high / divisor});
  // Rounding down takes nothing from a whole number of divisors.
  if (quotient.period == 1) return (Line){quotient.advance, 1, floor(quotient.low), floor(quotient.high)};
  quotient.low -= (divisor - 1) / divisor;
  return quotient;
}

static Line lineOf(Expr e, Expr band) {
  if (e == band) return (Line){1, 1, 0, 0};
  if (!(e->loops & bitOf(band))) return reduced((Line){0, 1, (double)e->low, (double)e->high});
  if (e->kind == EXPR_FLOORDIV && exprIsConstant(e->operands[1]))
    return divideLine(lineOf(e->operands[0], band), (double)e->operands[1]->value);
  // A loop whose extent varies with the band still has bounds that do not.
  if (e->kind != EXPR_SUM) return reduced((Line){0, 1, (double)e->low, (double)e->high});
  Line sum = {0, 1, (double)e->value, (double)e->value};
  for (int i = 0; i < e->count; i++) sum = addLines(sum, lineOf(e->operands[i], band), (double)e->factors[i]);
  return sum;
}

/// Of all the offsets, where the first `depth` loops of the tasks make the bands.
static Line lineOfAll(const Phase *phase, ExprList offsets, int depth) {
  Terms *t = &phase->kernel->terms;
  ExprList loops = loopList(t->arena, depth, phase->tasks.items);
  Expr band = exprLoop((int)loops.items[0]->value, flatExtent(t->exprs, loops));
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, loops, band);
  Line all = lineOf(rewriteExpr(r, offsets.items[0]), band);
  EACH(offset, offsets) {
    Line line = lineOf(rewriteExpr(r, *offset), band);
    if (line.advance != all.advance || line.period != all.period) return UNBOUNDED;
    all.low = fmin(all.low, line.low);
    all.high = fmax(all.high, line.high);
  }
  return all;
}

/// Its `bandTasks` is 0 if there is none.
static Reach reachOf(const Phase *phase, const Buffer *buffer, ExprList offsets, bool isWritten) {
  Reach best = {0};
  ExprList tasks = phase->tasks;
  for (int depth = 1; depth <= tasks.count; depth++) {
    Expr inner = flatExtent(buffer->length->pool,
                            loopList(phase->kernel->terms.arena, tasks.count - depth, tasks.items + depth));
    if (!exprIsConstant(inner) || !inner->value) continue;
    Line line = lineOfAll(phase, offsets, depth);
    if (!isBounded(line) || line.advance < line.period || line.advance > MAX_ADVANCE ||
        line.period > MAX_PERIOD)
      continue;
    // The runtime rounds the shift down. The margins cover the rounding of these bounds.
    Reach reach = {buffer->argument,
                   isWritten,
                   inner->value * phase->slices,
                   (int64_t)line.advance,
                   (int64_t)line.period,
                   (int64_t)ceil(line.low - 1e-3),
                   (int64_t)floor(line.high + 1 - 1 / line.period + 1e-3) + 1};
    if (!best.bandTasks || (double)(reach.high - reach.low) < TIGHTER * (double)(best.high - best.low))
      best = reach;
  }
  return best;
}

/// Adds the offsets of an element's first byte and of its last.
static void addAccess(ExprList *offsets, const Buffer *buffer, Expr element) {
  int bytes = typeBytes(buffer->element);
  PUSH(element->pool->arena, *offsets, exprScale(element, bytes));
  PUSH(element->pool->arena, *offsets, exprOffset(exprScale(element, bytes), bytes - 1));
}

Reaches reachesOf(const Phase *phase) {
  KernelContext *kernel = phase->kernel;
  Arena *arena = kernel->terms.arena;
  TermList terms = programTerms(&(Program){.kernel = kernel, .stores = phase->formula});
  Reaches reaches = {0};
  EACH(store, phase->formula)
    if (store->value->kind == TERM_UPDATE || store->value->scan) return reaches;
  for (int argument = 0; argument < kernel->argumentCount; argument++) {
    ExprList reads = {0}, writes = {0};
    const Buffer *buffer = NULL;
    EACH(term, terms) {
      if ((*term)->kind != TERM_LOAD || (*term)->buffer->argument != argument) continue;
      buffer = (*term)->buffer;
      addAccess(&reads, buffer, (*term)->expr);
    }
    EACH(store, phase->formula) {
      if (store->buffer->argument != argument) continue;
      buffer = store->buffer;
      addAccess(&writes, buffer, store->offset);
    }
    if (!buffer || !buffer->length || (reads.count && writes.count) ||
        buffer->length->high <= kernel->machine->caches.l2Bytes / typeBytes(buffer->element))
      continue;
    Reach reach = reachOf(phase, buffer, writes.count ? writes : reads, writes.count);
    if (reach.bandTasks) PUSH(arena, reaches, reach);
  }
  return reaches;
}
