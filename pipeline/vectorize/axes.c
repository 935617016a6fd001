// Chooses the loops that are vectorized.
#include "pipeline/vectorize/program.h"

#include <math.h>
#include <stdlib.h>

// For one vector, in the units of scalar_ops.h.
static const double TRANSPOSE_COST = 5, HORIZONTAL_COST = 12;
/// For one lane. Ice Lake takes half as long as this, and Zen twice as long.
static const double GATHER_COST = 3, SCATTER_COST = 4;
/// Computed indices are often near one another, and then need no gather.
static const double NEARBY_COST = 1.5;

bool isTransposable(const Program *p, Term load, Expr along, Expr across) {
  if (load->kind != TERM_LOAD || load->operands[0] != p->kernel->terms.always || load->expr->hasOpaque)
    return false;
  Expr step = exprStride(load->expr, along);
  return step && isContiguous(load->expr, across) && !step->loops &&
         !(exprIsConstant(step) && llabs(step->value) <= MAX_SHUFFLED_STRIDE);
}

static double accessCost(const Program *p, ExprList unrollable, Expr offset, Expr vector, bool writes) {
  Expr step = exprStride(offset, vector);
  int64_t stride = step && exprIsConstant(step) ? step->value : INT64_MAX;
  if (stride == 0 || stride == 1) return 1;
  EACH(loop, unrollable)
    if (containsLoop(p->shared, vector) && fillsGaps(offset, *loop, vector)) return (double)stride;
  if (stride == -1 || (stride > 1 && stride <= MAX_SHUFFLED_STRIDE))
    return (writes ? 3.0 : 2.0) * (double)llabs(stride);
  return (writes ? SCATTER_COST : step ? GATHER_COST : NEARBY_COST) * p->kernel->lanes;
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
      cost = transposedLoop(p, term, vector) ? TRANSPOSE_COST
                                             : accessCost(p, unrollable, term->expr, vector, false);
    if (vector && containsLoop(term->over, vector)) total += HORIZONTAL_COST * tripsOver(all, term->loops);
    if (vector && term->kind == TERM_SCAN && !containsLoop(p->shared, vector)) cost += HORIZONTAL_COST;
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
  LoopSet allowed = ~(boundingLoops(all) | orderedLoops(p)), chosen = chooseAmong(p, terms, all, allowed);
  if (!(chosen & bitsOf(p->shared))) return chosen;
  // A shared loop serves every stage at once, so it can beat each loop of the row and still lose to all of
  // them.
  LoopSet inner = chooseAmong(p, terms, all, allowed & ~bitsOf(p->shared));
  return costWith(p, terms, all, inner) < costWith(p, terms, all, chosen) ? inner : chosen;
}
