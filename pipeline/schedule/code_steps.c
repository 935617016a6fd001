#include "pipeline/schedule/code_steps.h"

#include "pipeline/terms/concatenations.h"
#include "pipeline/terms/narrow.h"
#include "pipeline/terms/tiling.h"

#include <stdlib.h>

enum { MOST_CHOICES = 32 };

static TermList termsOf(Arena *arena, Term root) {
  TermList terms = {0};
  collectTerms(arena, root, &(Table){.arena = arena}, &terms);
  return terms;
}

bool hasDecoder(Arena *arena, Term factor) {
  TermList terms = termsOf(arena, factor);
  int loads = 0;
  bool hasCodes = false;
  EACH(term, terms) {
    loads += (*term)->kind == TERM_LOAD;
    hasCodes |= termIs(*term, "arith.sitofp") || termIs(*term, "arith.uitofp");
  }
  return loads > 1 || (loads && hasCodes);
}

Term mainLoad(const Program *p, Term factor) {
  TermList terms = termsOf(p->kernel->terms.arena, factor);
  ExprList loops = programLoops(p);
  Term best = NULL;
  EACH(term, terms) {
    if ((*term)->kind != TERM_LOAD || (best && ((*term)->expr->hasOpaque > best->expr->hasOpaque))) continue;
    if (!best || (*term)->expr->hasOpaque < best->expr->hasOpaque ||
        tripsOver(loops, (*term)->expr->loops) > tripsOver(loops, best->expr->loops))
      best = *term;
  }
  return best;
}

static void splitLoop(Program *p, Expr loop) {
  Terms *t = &p->kernel->terms;
  TermList terms = programTerms(p);
  ExprList ends = findBoundaries(p, terms, loop);
  int64_t length = 0;
  EACH(end, ends) length = commonDivisor(length, exprIsConstant(*end) ? (*end)->value : 1);
  if (ends.count < 2 || length < 1 || !exprIsConstant(extentOf(loop)) ||
      extentOf(loop)->high / length > MOST_CHOICES || !hasSpareLoops(p, 1))
    return;
  Rewriter *r = rewriterCreate(t);
  Expr piece = exprConstant(t->exprs, length);
  if (length > 1) tileLoop(p, r, loop, piece);
  EACH(term, terms) {
    Expr step = (*term)->kind == TERM_CONDITION ? exprStride((*term)->expr, loop) : NULL;
    if (!step || !exprIsConstant(step) || !step->value || (*term)->expr->hasOpaque) continue;
    t->origin = (*term)->origin;
    tableSet(&r->done, *term,
             termCondition(
                 t, exprFloorDivide(rewriteExpr(r, (*term)->expr), exprScale(piece, llabs(step->value)))));
  }
  rewriteProgram(p, r);
}

void splitAtPieces(Program *p) {
  Contraction c;
  if (findContraction(p, &c)) return;
  EACH(loop, c.sum->over) splitLoop(p, *loop);
}

CodeLoops sortCodeLoops(const Program *p, Term factor, ExprList k) {
  Arena *arena = p->kernel->terms.arena;
  TermList terms = termsOf(arena, factor);
  Term load = mainLoad(p, factor);
  CodeLoops loops = {0};
  LoopSet chosen = load ? ~load->expr->loops : 0;
  EACH(term, terms)
    if ((*term)->kind == TERM_CONDITION) chosen |= (*term)->loops;
  if (load) k = sortedByStride(arena, k, load->expr);
  EACH(loop, k) {
    Expr extent = extentOf(*loop);
    if (load && !loops.along && !(chosen & bitOf(*loop)) && isContiguous(load->expr, *loop))
      loops.along = *loop;
    else if ((chosen & bitOf(*loop)) && exprIsConstant(extent) &&
             tripsIn(loops.choices) * (double)extent->value <= MOST_CHOICES)
      PUSH(arena, loops.choices, *loop);
    else PUSH(arena, loops.others, *loop);
  }
  return loops;
}
