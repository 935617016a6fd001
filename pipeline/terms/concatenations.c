#include "pipeline/terms/concatenations.h"

#include "pipeline/terms/access.h"
#include "pipeline/terms/simplify.h"

#include <stdlib.h>

/// Beyond this many pieces, a concatenation is left to masks.
enum { MAX_PIECES = 48, MAX_PIECES_IN_A_ROW = 6 };
/// Pieces stay in one phase if the loops around them give threads this many rows.
static const double ENOUGH_ROWS = 16;

/// Adds the positions along `loop` at which a conjunction of index conditions changes.
static void addBoundaries(Arena *arena, Term condition, Expr loop, ExprList *boundaries) {
  for (int i = 0; termIs(condition, "arith.andi") && i < 2; i++)
    addBoundaries(arena, condition->operands[i], loop, boundaries);
  if (condition->kind != TERM_CONDITION) return;
  Expr step = exprStride(condition->expr, loop);
  if (!step || !exprIsConstant(step) || !step->value) return;
  Expr rest = exprSubtract(condition->expr, exprMultiply(step, loop));
  // Inner loops may move the condition too, provided that they never change its outcome.
  Expr steps = exprFloorDivide(rest, exprConstant(step->pool, llabs(step->value)));
  if (steps->loops || steps->hasOpaque) return;
  Expr boundary = step->value > 0 ? exprScale(steps, -1) : exprOffset(steps, 1);
  EACH(known, *boundaries)
    if (*known == boundary) return;
  if (!exprIs(boundary, 0) && boundary != extentOf(loop) && exprNeverNegative(boundary) &&
      exprNeverNegative(exprSubtract(extentOf(loop), boundary)))
    PUSH(arena, *boundaries, boundary);
}

static int compareBoundaries(const void *a, const void *b) {
  double x = exprEstimate(*(const Expr *)a), y = exprEstimate(*(const Expr *)b);
  return (x > y) - (x < y);
}

// Padding chooses between a load and a constant, and masks serve that well.
ExprList findBoundaries(const Program *p, TermList terms, Expr loop) {
  Arena *arena = p->kernel->terms.arena;
  ExprList boundaries = {0};
  EACH(term, terms) {
    bool choosesSource =
        termIs(*term, "arith.select") && (*term)->operands[1]->loops && (*term)->operands[2]->loops;
    if (choosesSource) addBoundaries(arena, (*term)->operands[0], loop, &boundaries);
  }
  PUSH(arena, boundaries, extentOf(loop));
  qsort(boundaries.items, (size_t)boundaries.count, sizeof *boundaries.items, compareBoundaries);
  for (int i = 1; i < boundaries.count; i++)
    if (!exprNeverNegative(exprSubtract(boundaries.items[i], boundaries.items[i - 1]))) return (ExprList){0};
  return boundaries.items[boundaries.count - 1] == extentOf(loop) ? boundaries : (ExprList){0};
}

static Expr pieceStart(ExprList boundaries, int piece) {
  return piece ? boundaries.items[piece - 1] : exprScale(boundaries.items[0], 0);
}

static Program pieceOf(Program p, Expr loop, Expr start, Expr piece) {
  Rewriter *r = rewriterCreate(&p.kernel->terms);
  replaceLoop(r, loop, exprAdd(piece, start), 1, &piece);
  rewriteProgram(&p, r);
  return p;
}

/// Keeps the loops before `position` shared, and gives each piece stores of its own.
static Program cutWithinRows(Program p, int position, ExprList boundaries) {
  Arena *arena = p.kernel->terms.arena;
  Expr loop = p.shared.items[position], piece = NULL;
  Program cut = p;
  cut.shared = (ExprList){p.shared.items, position, position};
  cut.stores = (StoreList){0};
  for (int i = 0; i < boundaries.count; i++) {
    Expr start = pieceStart(boundaries, i), extent = exprSubtract(boundaries.items[i], start);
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
    if (findBoundaries(p, terms, p->shared.items[inner]).count > 1) return false;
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
    ExprList boundaries = findBoundaries(&p, terms, loop);
    if (boundaries.count < 2 || boundaries.count > budget) continue;
    if (canCutWithinRows(&p, terms, position) && boundaries.count <= MAX_PIECES_IN_A_ROW &&
        hasSpareLoops(&p, boundaries.count)) {
      p = cutWithinRows(p, position, boundaries);
      simplifyLoops(&p);
      break;
    }
    for (int i = 0; i < boundaries.count; i++) {
      Expr start = pieceStart(boundaries, i),
           piece = exprLoop((int)loop->value, exprSubtract(boundaries.items[i], start));
      cutInto(pieceOf(p, loop, start, piece), pieces, budget / boundaries.count);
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
