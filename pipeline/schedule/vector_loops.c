#include "pipeline/schedule/vector_loops.h"

#include "pipeline/terms/access.h"
#include "pipeline/terms/simplify.h"
#include "pipeline/terms/unroll.h"

#include <math.h>
#include <stdlib.h>

static double accessCost(const Program *p, ExprList unrollable, Expr offset, Expr vector, bool writes) {
  Expr step = exprStride(offset, vector);
  int64_t stride = step && exprIsConstant(step) ? step->value : INT64_MAX;
  if (stride == 0 || stride == 1) return 1;
  EACH(loop, unrollable)
    if (containsLoop(p->shared, vector) && fillsGaps(offset, *loop, vector)) return (double)stride;
  if (stride == -1 || (stride > 1 && stride <= MAX_SHUFFLED_STRIDE))
    return (writes ? 3.0 : 2.0) * (double)llabs(stride);
  const Costs *costs = &p->kernel->machine->costs;
  return (writes ? costs->scatter : step ? costs->gather : costs->nearbyGather) * p->kernel->lanes;
}

/// Computed indices that skip some of the elements, as in selecting and shrinking, are seldom neighbours.
static bool isFarGather(ExprList all, Term load, Expr vector) {
  return load->expr->hasOpaque && !exprStride(load->expr, vector) && load->buffer->length &&
         tripsOver(all, load->loops) < exprEstimate(load->buffer->length);
}

/// How often the code for something that varies with `loops` runs, and along which loop it is a vector.
static double executions(const Program *p, ExprList all, LoopSet loops, LoopSet chosen, Expr *vector) {
  // What is in a row's own loops is repeated for every row, whether or not it varies with them.
  if (!isSubset(loops, bitsOf(p->shared))) loops |= bitsOf(p->shared) & ~chosen;
  double count = tripsOver(all, loops & ~chosen);
  *vector = NULL;
  EACH(loop, all) {
    if (!(loops & chosen & bitOf(*loop))) continue;
    if (*vector) return INFINITY;
    *vector = *loop;
    count *= ceil(exprEstimate(extentOf(*loop)) / p->kernel->lanes);
  }
  return count;
}

/// What is inside a reduction is repeated in all loops around that, whether or not it varies with them.
static LoopSet loopsAround(TermList terms, LoopSet loops) {
  LoopSet around = 0;
  EACH(term, terms)
    if ((*term)->kind == TERM_REDUCE && (bitsOf((*term)->over) & loops)) around |= (*term)->loops;
  return around;
}

static double costWith(const Program *p, TermList terms, ExprList all, LoopSet chosen) {
  const Costs *costs = &p->kernel->machine->costs;
  double total = 0;
  ExprList unrollable = unrollableLoops(p);
  Expr vector;
  EACH(store, p->stores) {
    double count = executions(p, all, bitsOf(p->shared) | bitsOf(store->loops), chosen, &vector);
    total += count * (vector ? accessCost(p, unrollable, store->offset, vector, true) : 1);
  }
  EACH(item, terms) {
    Term term = *item;
    LoopSet loops = term->loops | bitsOf(term->over);
    if (term->kind == TERM_LOAD) loops |= loopsAround(terms, loops) & ~chosen;
    double count = executions(p, all, loops, chosen, &vector), cost = termCost(term);
    if (isinf(count)) return INFINITY;
    if (vector && term->kind == TERM_LOAD)
      cost = transposedLoop(p, term, vector)  ? costs->transpose
             : isFarGather(all, term, vector) ? costs->farGather * p->kernel->lanes
                                              : accessCost(p, unrollable, term->expr, vector, false);
    if (vector && containsLoop(term->over, vector))
      total += costs->horizontalSum * tripsOver(all, term->loops);
    if (vector && term->kind == TERM_SCAN && !containsLoop(p->shared, vector)) cost += costs->horizontalSum;
    total += count * cost;
  }
  return total;
}

/// A scan can run along lanes, but for a product of floats, which might overflow in another order.
static LoopSet orderedLoops(const Program *p) {
  if (!p->isOrdered) return 0;
  const Store *store = p->stores.items;
  Term scan = store->value->scan;
  bool isFree = scan && !termIs(scan, "arith.mulf") && store->loops.count == 1;
  return isFree ? 0 : bitsOf(store->loops);
}

static LoopSet allowedLoops(const Program *p, ExprList all) {
  return bitsOf(all) & ~(boundingLoops(all) | orderedLoops(p));
}

/// Adds the loop that gains most, until none does or one is shared.
static LoopSet chooseAmong(const Program *p, TermList terms, ExprList all, LoopSet allowed) {
  LoopSet chosen = 0;
  for (double least = costWith(p, terms, all, 0);;) {
    LoopSet best = 0;
    // Inner loops come later in the lists, and win a tie.
    for (int i = all.count - 1; i >= 0; i--) {
      LoopSet candidate = bitOf(all.items[i]) & ~chosen & allowed;
      double cost = candidate ? costWith(p, terms, all, chosen | candidate) : INFINITY;
      if (cost >= least) continue;
      least = cost;
      best = candidate;
    }
    chosen |= best;
    if (!best || (best & bitsOf(p->shared))) return chosen;
  }
}

LoopSet chooseVectorLoops(const Program *p) {
  TermList terms = programTerms(p);
  ExprList all = programLoops(p);
  LoopSet allowed = allowedLoops(p, all), chosen = chooseAmong(p, terms, all, allowed);
  if (!(chosen & bitsOf(p->shared))) return chosen;
  // A shared loop serves every nest at once, so it can beat each loop of the row and still lose to all of
  // them.
  LoopSet inner = chooseAmong(p, terms, all, allowed & ~bitsOf(p->shared));
  return costWith(p, terms, all, inner) < costWith(p, terms, all, chosen) ? inner : chosen;
}

double vectorCost(const Program *p, LoopSet loops) {
  return costWith(p, programTerms(p), programLoops(p), loops);
}

const char *whyNotVectorLoops(const Program *p, LoopSet loops) {
  LoopSet allowed = allowedLoops(p, programLoops(p));
  if (isSubset(loops, allowed))
    return isinf(vectorCost(p, loops)) ? "a value would be a vector along two loops" : NULL;
  Text reason = {.arena = p->kernel->terms.arena};
  textFormat(&reason, "the loops that can be vectorized are:%s", allowed ? "" : " none");
  EACH_LOOP(loop, allowed) textFormat(&reason, " %d", loop);
  return textString(&reason);
}

Program withVectorLoops(Program p, LoopSet loops) {
  p.vectorLoops = loops;
  sortLoops(&p, loops);
  Expr vector = sharedVectorLoop(&p);
  if (vector) unrollInterleaved(&p, vector);
  return p;
}
