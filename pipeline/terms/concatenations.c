#include "pipeline/terms/concatenations.h"

#include "pipeline/terms/access.h"
#include "pipeline/terms/ragged.h"
#include "pipeline/terms/simplify.h"

#include <stdlib.h>

/// Beyond this many pieces, a concatenation is left to masks.
enum { MAX_PIECES = 48, MAX_PIECES_IN_A_ROW = 6 };
/// Pieces stay in one phase if the loops around them give threads this many rows.
static const double ENOUGH_ROWS = 16;

/// The position along `loop` at which an index condition changes, or null.
static Expr turningPoint(Term condition, Expr loop) {
  Expr step = condition->kind == TERM_CONDITION ? exprStride(condition->expr, loop) : NULL;
  if (!step || !exprIsConstant(step) || !step->value) return NULL;
  Expr rest = exprSubtract(condition->expr, exprMultiply(step, loop));
  // Inner loops may move the condition too, provided that they never change its outcome.
  Expr steps = exprFloorDivide(rest, exprConstant(step->pool, llabs(step->value)));
  if (steps->loops || steps->hasOpaque) return NULL;
  return step->value > 0 ? exprScale(steps, -1) : exprOffset(steps, 1);
}

static bool isAmong(ExprList list, Expr wanted) {
  EACH(known, list)
    if (*known == wanted) return true;
  return false;
}

/// Adds the turning points of a conjunction. With `mayExceed`, also those that some sizes put outside the
/// loop.
static void addBoundaries(Arena *arena, Term condition, Expr loop, bool mayExceed, ExprList *boundaries) {
  for (int i = 0; termIs(condition, "arith.andi") && i < 2; i++)
    addBoundaries(arena, condition->operands[i], loop, mayExceed, boundaries);
  Expr boundary = turningPoint(condition, loop);
  if (!boundary || isAmong(*boundaries, boundary) || exprIs(boundary, 0) || boundary == extentOf(loop))
    return;
  Expr rest = exprSubtract(extentOf(loop), boundary);
  if ((exprNeverNegative(boundary) || (mayExceed && exprEstimate(boundary) > 0)) &&
      (exprNeverNegative(rest) || (mayExceed && exprEstimate(rest) > 0)))
    PUSH(arena, *boundaries, boundary);
}

static int compareBoundaries(const void *a, const void *b) {
  double x = exprEstimate(*(const Expr *)a), y = exprEstimate(*(const Expr *)b);
  return (x > y) - (x < y);
}

// Padding chooses between a load and a constant, and masks serve that well.
static ExprList orderedBoundaries(const Program *p, TermList terms, Expr loop, bool mayExceed) {
  Arena *arena = p->kernel->terms.arena;
  ExprList boundaries = {0};
  EACH(term, terms) {
    bool choosesSource =
        termIs(*term, "arith.select") && (*term)->operands[1]->loops && (*term)->operands[2]->loops;
    if (choosesSource) addBoundaries(arena, (*term)->operands[0], loop, mayExceed, &boundaries);
  }
  if (boundaries.count)
    qsort(boundaries.items, (size_t)boundaries.count, sizeof *boundaries.items, compareBoundaries);
  for (int i = 1; i < boundaries.count; i++)
    if (!exprNeverNegative(exprSubtract(boundaries.items[i], boundaries.items[i - 1]))) return (ExprList){0};
  PUSH(arena, boundaries, extentOf(loop));
  return boundaries;
}

ExprList findBoundaries(const Program *p, TermList terms, Expr loop) {
  return orderedBoundaries(p, terms, loop, false);
}

static ExprList cutsOf(const Program *p, TermList terms, Expr loop) {
  ExprList boundaries = orderedBoundaries(p, terms, loop, true);
  return boundaries.count ? boundaries : findBoundaries(p, terms, loop);
}

static Expr atLeastZero(Expr e) { return exprNeverNegative(e) ? e : exprMax(e, exprScale(e, 0)); }

static Expr pieceStart(ExprList boundaries, int piece) {
  return piece ? atLeastZero(boundaries.items[piece - 1]) : exprScale(boundaries.items[0], 0);
}

static Expr pieceLength(ExprList boundaries, int piece) {
  Expr end = boundaries.items[piece], all = boundaries.items[boundaries.count - 1];
  if (!exprNeverNegative(exprSubtract(all, end))) end = exprMin(end, all);
  return atLeastZero(exprSubtract(end, pieceStart(boundaries, piece)));
}

/// `own` runs over the piece, in which each condition that turns at a boundary is known.
static Rewriter *intoPiece(const Program *p, Expr loop, ExprList boundaries, int piece, Expr own) {
  Terms *t = &p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  TermList terms = programTerms(p);
  EACH(term, terms) {
    Expr point = turningPoint(*term, loop);
    if (!point || !isAmong(boundaries, point)) continue;
    bool isPast = isAmong((ExprList){boundaries.items, piece, piece}, point);
    tableSet(&r->done, *term, isPast == (exprStride((*term)->expr, loop)->value > 0) ? t->always : t->never);
  }
  replaceLoop(r, loop, exprAdd(own, pieceStart(boundaries, piece)), 1, &own);
  return r;
}

static Program pieceOf(Program p, Expr loop, ExprList boundaries, int piece, Expr own) {
  rewriteProgram(&p, intoPiece(&p, loop, boundaries, piece, own));
  return p;
}

/// Neighbours of one length share a loop.
static Expr loopOfPiece(Program *p, ExprList boundaries, int piece, Expr previous) {
  Expr extent = pieceLength(boundaries, piece);
  return previous && previous->kind == EXPR_LOOP && extentOf(previous) == extent ? previous
                                                                                 : newLoop(p, extent);
}

/// Keeps the loops before `position` shared, and gives each piece stores of its own.
static Program cutWithinRows(Program p, int position, ExprList boundaries) {
  Arena *arena = p.kernel->terms.arena;
  Expr loop = p.shared.items[position], piece = NULL;
  Program cut = p;
  cut.shared = (ExprList){p.shared.items, position, position};
  cut.stores = (StoreList){0};
  for (int i = 0; i < boundaries.count; i++) {
    piece = loopOfPiece(&cut, boundaries, i, piece);
    Program part = pieceOf(p, loop, boundaries, i, piece);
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
    if (cutsOf(p, terms, p->shared.items[inner]).count > 1) return false;
  EACH(term, terms)
    if (exprEstimate(extentOf(last)) >= p->kernel->lanes && transposedLoop(p, *term, last)) return false;
  return tripsIn(rows) >= ENOUGH_ROWS;
}

static void cutInto(Program p, ProgramList *pieces, int budget) {
  Arena *arena = p.kernel->terms.arena;
  simplifyLoops(&p);
  TermList terms = programTerms(&p);
  for (int position = 0; isPointwise(&p) && position < p.shared.count; position++) {
    Expr loop = p.shared.items[position];
    ExprList boundaries = cutsOf(&p, terms, loop);
    if (boundaries.count < 2 || boundaries.count > budget) continue;
    if (canCutWithinRows(&p, terms, position) && boundaries.count <= MAX_PIECES_IN_A_ROW &&
        hasSpareLoops(&p, boundaries.count)) {
      p = cutWithinRows(p, position, boundaries);
      simplifyLoops(&p);
      break;
    }
    for (int i = 0; i < boundaries.count; i++) {
      Expr piece = exprLoop((int)loop->value, pieceLength(boundaries, i));
      cutInto(pieceOf(p, loop, boundaries, i, piece), pieces, budget / boundaries.count);
    }
    return;
  }
  PUSH(arena, *pieces, p);
}

ProgramList cutConcatenations(Program p) {
  ProgramList pieces = {0};
  cutInto(p, &pieces, MAX_PIECES);
  return pieces;
}

/// Each reduction over `loop` becomes a combination of those over its pieces, and each store one for a piece.
static void cutRow(Program *p, TermList terms, Expr loop, ExprList boundaries) {
  Terms *t = &p->kernel->terms;
  Rewriter *pieces[MAX_PIECES_IN_A_ROW], *whole = rewriterCreate(t);
  Expr own = NULL;
  for (int i = 0; i < boundaries.count; i++) {
    own = loopOfPiece(p, boundaries, i, own);
    pieces[i] = intoPiece(p, loop, boundaries, i, own);
  }
  EACH(item, terms) {
    Term reduction = *item;
    if (!containsLoop(reduction->over, loop)) continue;
    Term total = termIdentity(t, reduction->name, reduction->type);
    for (int i = 0; i < boundaries.count; i++)
      total = termCombine(t, reduction->name, total, rewriteTerm(pieces[i], reduction));
    tableSet(&whole->done, reduction, total);
    for (int i = 0; i < boundaries.count; i++) tableSet(&pieces[i]->done, reduction, total);
  }
  StoreList stores = {0};
  EACH(store, p->stores) {
    bool isCut = containsLoop(store->loops, loop);
    for (int i = 0; i < (isCut ? boundaries.count : 1); i++)
      PUSH(t->arena, stores, *rewriteStores(isCut ? pieces[i] : whole, (StoreList){store, 1, 1}).items);
  }
  p->stores = stores;
  simplifyLoops(p);
}

void cutReducedConcatenations(Program *p) {
  TermList terms = programTerms(p);
  ExprList loops = programLoops(p);
  LoopSet reduced = 0;
  EACH(term, terms) {
    if ((*term)->kind == TERM_REDUCE && !isSubset((*term)->loops, bitsOf(p->shared))) return;
    reduced |= bitsOf((*term)->over);
  }
  if (p->isOrdered || isRagged(p) || boundingLoops(loops)) return;
  EACH(loop, loops) {
    ExprList boundaries = reduced & bitOf(*loop) ? cutsOf(p, terms, *loop) : (ExprList){0};
    if (boundaries.count < 2 || boundaries.count > MAX_PIECES_IN_A_ROW || !hasSpareLoops(p, boundaries.count))
      continue;
    cutRow(p, terms, *loop, boundaries);
    return;
  }
}
