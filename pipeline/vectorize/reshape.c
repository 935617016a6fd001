// Splits, merges, sorts and cuts a program's loops.
#include "pipeline/vectorize/program.h"

#include <math.h>
#include <stdlib.h>

/// Beyond this many pieces, a concatenation is left to masks.
enum { MAX_PIECES = 48, MAX_PIECES_IN_A_ROW = 6 };
/// Pieces stay in one phase if the loops around them give threads this many rows.
static const double ENOUGH_ROWS = 16;

static ExprList programExprs(const Program *p, TermList terms) {
  ExprList exprs = {0};
  EACH(store, p->stores) PUSH(p->kernel->terms.arena, exprs, store->offset);
  EACH(term, terms)
    if ((*term)->expr) PUSH(p->kernel->terms.arena, exprs, (*term)->expr);
  return exprs;
}

static bool splitOnce(Program *p) {
  ExprList exprs = programExprs(p, programTerms(p));
  Expr loop, factor;
  EACH(e, exprs) {
    if (!hasSpareLoops(p, 1) || !findSplit(*e, &loop, &factor)) continue;
    Rewriter *r = rewriterCreate(&p->kernel->terms);
    tileLoop(p, r, loop, factor);
    rewriteProgram(p, r);
    return true;
  }
  return false;
}

static Expr forgetLoops(Expr atom, void *data) {
  (void)data;
  return atom->kind == EXPR_OPAQUE ? exprOpaque(atom->pool, atom->source, 0) : NULL;
}

static bool goTogether(ExprList loops, Expr a, Expr b) {
  return containsLoop(loops, a) == containsLoop(loops, b);
}

/// The indices inside an opaque atom are among `exprs` themselves, so the atom can be taken as fixed.
static bool canMerge(const Program *p, TermList terms, ExprList exprs, Expr outer, Expr inner) {
  if (outer == inner || extentOf(outer)->loops || extentOf(inner)->loops ||
      !goTogether(p->shared, outer, inner))
    return false;
  EACH(e, exprs) {
    if (!((*e)->loops & (bitOf(outer) | bitOf(inner)))) continue;
    Expr plain = (*e)->hasOpaque ? exprRewrite(*e, forgetLoops, NULL) : *e;
    Expr step = exprStride(plain, inner);
    if (!step || step->loops || exprStride(plain, outer) != exprMultiply(step, extentOf(inner))) return false;
  }
  EACH(store, p->stores)
    if (!goTogether(store->loops, outer, inner)) return false;
  EACH(term, terms)
    if (!goTogether((*term)->over, outer, inner)) return false;
  return true;
}

static bool mergeOnce(Program *p) {
  TermList terms = programTerms(p);
  ExprList exprs = programExprs(p, terms), loops = programLoops(p);
  loops = withoutLoops(p->kernel->terms.arena, loops, boundingLoops(loops));
  EACH(outer, loops) {
    EACH(inner, loops) {
      if (!canMerge(p, terms, exprs, *outer, *inner)) continue;
      Rewriter *r = rewriterCreate(&p->kernel->terms);
      Expr merged = exprLoop((int)(*inner)->value, exprMultiply(extentOf(*outer), extentOf(*inner)));
      replaceLoop(r, *outer, exprScale(merged, 0), 0, NULL);
      replaceLoop(r, *inner, merged, 1, &merged);
      rewriteProgram(p, r);
      return true;
    }
  }
  return false;
}

typedef struct {
  Expr loop;
  double stride;
} RankedLoop;

static int compareRanks(const void *a, const void *b) {
  const RankedLoop *x = a, *y = b;
  return x->stride != y->stride ? (x->stride < y->stride) - (x->stride > y->stride)
                                : (int)(x->loop->value - y->loop->value);
}

/// The loop's stride in the largest access that moves with it; a store wins a tie.
static double strideOf(const Program *p, TermList terms, ExprList loops, Expr loop) {
  ExprList exprs = programExprs(p, (TermList){0});
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD) PUSH(p->kernel->terms.arena, exprs, (*term)->expr);
  double largest = 0, stride = 0;
  EACH(e, exprs) {
    if (!((*e)->loops & bitOf(loop)) || tripsOver(loops, (*e)->loops) <= largest) continue;
    Expr step = exprStride(*e, loop);
    largest = tripsOver(loops, (*e)->loops);
    stride = step ? fabs(exprEstimate(step)) : largest / exprEstimate(extentOf(loop));
  }
  return stride;
}

ExprList sortedBy(Arena *arena, ExprList loops, const double *strides) {
  RankedLoop ranked[MAX_LOOPS];
  for (int i = 0; i < loops.count; i++)
    ranked[i] = (RankedLoop){loops.items[i], strides[loops.items[i]->value]};
  qsort(ranked, (size_t)loops.count, sizeof *ranked, compareRanks);
  ExprList sorted = {0};
  for (int i = 0; i < loops.count; i++) PUSH(arena, sorted, ranked[i].loop);
  return sorted;
}

void sortLoops(Program *p, LoopSet innermost) {
  Terms *t = &p->kernel->terms;
  TermList terms = programTerms(p);
  ExprList loops = programLoops(p);
  double strides[MAX_LOOPS];
  LoopSet bounding = boundingLoops(loops);
  EACH(loop, loops)
    strides[(*loop)->value] = innermost & bitOf(*loop)  ? -1
                              : bounding & bitOf(*loop) ? INFINITY
                                                        : strideOf(p, terms, loops, *loop);
  Rewriter *r = rewriterCreate(t);
  EACH(term, terms) {
    if ((*term)->kind != TERM_REDUCE) continue;
    Term element = rewriteTerm(r, (*term)->operands[0]);
    t->origin = (*term)->origin;
    tableSet(&r->done, *term,
             termReduce(t, (*term)->name, element, sortedBy(t->arena, (*term)->over, strides)));
  }
  rewriteProgram(p, r);
  p->shared = sortedBy(t->arena, p->shared, strides);
  EACH(store, p->stores)
    if (!p->isOrdered) store->loops = sortedBy(t->arena, store->loops, strides);
}

void simplifyLoops(Program *p) {
  while (splitOnce(p)) {
  }
  while (mergeOnce(p)) {
  }
  sortLoops(p, 0);
}

/// Adds the positions along `loop` at which a conjunction of index conditions changes.
static void addSeams(Arena *arena, Term condition, Expr loop, ExprList *seams) {
  for (int i = 0; termIs(condition, "arith.andi") && i < 2; i++)
    addSeams(arena, condition->operands[i], loop, seams);
  if (condition->kind != TERM_CONDITION) return;
  Expr step = exprStride(condition->expr, loop);
  if (!step || !exprIsConstant(step) || !step->value) return;
  Expr rest = exprSubtract(condition->expr, exprMultiply(step, loop));
  // Inner loops may move the condition too, provided that they never change its outcome.
  Expr steps = exprFloorDivide(rest, exprConstant(step->pool, llabs(step->value)));
  if (steps->loops || steps->hasOpaque) return;
  Expr seam = step->value > 0 ? exprScale(steps, -1) : exprOffset(steps, 1);
  EACH(known, *seams)
    if (*known == seam) return;
  if (!exprIs(seam, 0) && seam != extentOf(loop) && exprNeverNegative(seam) &&
      exprNeverNegative(exprSubtract(extentOf(loop), seam)))
    PUSH(arena, *seams, seam);
}

static int compareSeams(const void *a, const void *b) {
  double x = exprEstimate(*(const Expr *)a), y = exprEstimate(*(const Expr *)b);
  return (x > y) - (x < y);
}

/// The ends of the pieces. Padding chooses between a load and a constant, and masks serve that well.
static ExprList findSeams(const Program *p, TermList terms, Expr loop) {
  Arena *arena = p->kernel->terms.arena;
  ExprList seams = {0};
  EACH(term, terms) {
    bool choosesSource =
        termIs(*term, "arith.select") && (*term)->operands[1]->loops && (*term)->operands[2]->loops;
    if (choosesSource) addSeams(arena, (*term)->operands[0], loop, &seams);
  }
  PUSH(arena, seams, extentOf(loop));
  qsort(seams.items, (size_t)seams.count, sizeof *seams.items, compareSeams);
  for (int i = 1; i < seams.count; i++)
    if (!exprNeverNegative(exprSubtract(seams.items[i], seams.items[i - 1]))) return (ExprList){0};
  return seams.items[seams.count - 1] == extentOf(loop) ? seams : (ExprList){0};
}

static Expr pieceStart(ExprList seams, int piece) {
  return piece ? seams.items[piece - 1] : exprScale(seams.items[0], 0);
}

static Program pieceOf(Program p, Expr loop, Expr start, Expr piece) {
  Rewriter *r = rewriterCreate(&p.kernel->terms);
  replaceLoop(r, loop, exprAdd(piece, start), 1, &piece);
  rewriteProgram(&p, r);
  return p;
}

/// Keeps the loops before `position` shared, and gives each piece stores of its own.
static Program cutWithinRows(Program p, int position, ExprList seams) {
  Arena *arena = p.kernel->terms.arena;
  Expr loop = p.shared.items[position], piece = NULL;
  Program cut = p;
  cut.shared = (ExprList){p.shared.items, position, position};
  cut.stores = (StoreList){0};
  for (int i = 0; i < seams.count; i++) {
    Expr start = pieceStart(seams, i), extent = exprSubtract(seams.items[i], start);
    if (!piece || piece->kind != EXPR_LOOP || extentOf(piece) != extent) piece = newLoop(&cut, extent);
    Program part = pieceOf(p, loop, start, piece);
    EACH(store, part.stores) {
      store->loops = withoutLoops(arena, part.shared, bitsOf(cut.shared));
      PUSH(arena, cut.stores, *store);
    }
  }
  return cut;
}

/// Pieces with loops of their own are neither cut again nor transposed by tiles.
static bool canCutWithinRows(const Program *p, TermList terms, int position) {
  ExprList rows = {p->shared.items, position, position};
  Expr last = p->shared.items[p->shared.count - 1];
  for (int inner = position + 1; inner < p->shared.count; inner++)
    if (findSeams(p, terms, p->shared.items[inner]).count > 1) return false;
  EACH(term, terms)
    if (exprEstimate(extentOf(last)) >= p->kernel->lanes && transposedLoop(p, *term, last)) return false;
  return tripsOver(rows, ~(LoopSet)0) >= ENOUGH_ROWS;
}

static void cutInto(Program p, ProgramList *pieces, int budget) {
  Arena *arena = p.kernel->terms.arena;
  simplifyLoops(&p);
  TermList terms = programTerms(&p);
  for (int position = 0; isPointwise(&p) && position < p.shared.count; position++) {
    Expr loop = p.shared.items[position];
    ExprList seams = findSeams(&p, terms, loop);
    if (seams.count < 2 || seams.count > budget) continue;
    if (canCutWithinRows(&p, terms, position) && seams.count <= MAX_PIECES_IN_A_ROW &&
        hasSpareLoops(&p, seams.count)) {
      p = cutWithinRows(p, position, seams);
      simplifyLoops(&p);
      break;
    }
    for (int i = 0; i < seams.count; i++) {
      Expr start = pieceStart(seams, i),
           piece = exprLoop((int)loop->value, exprSubtract(seams.items[i], start));
      cutInto(pieceOf(p, loop, start, piece), pieces, budget / seams.count);
    }
    return;
  }
  PUSH(arena, *pieces, p);
}

ProgramList cutAtSeams(Program p) {
  ProgramList pieces = {0};
  cutInto(p, &pieces, MAX_PIECES);
  return pieces;
}
