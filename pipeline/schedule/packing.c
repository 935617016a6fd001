#include "pipeline/schedule/packing.h"

#include "pipeline/schedule/code_steps.h"
#include "pipeline/terms/tiling.h"

static int64_t inWholeVectors(const Program *p, Expr loop) {
  int lanes = p->kernel->lanes;
  return (extentOf(loop)->high + lanes - 1) / lanes * lanes;
}

void transposeLoads(Program *p, Phase *phase, NestList *nests, Term term, Expr along, Expr across,
                    LoopSet others, Rewriter *r) {
  Terms *t = &p->kernel->terms;
  TermList terms = {0};
  if (along->kind != EXPR_LOOP || across->kind != EXPR_LOOP) return;
  collectTerms(t->arena, term, &(Table){.arena = t->arena}, &terms);
  EACH(item, terms) {
    Term load = *item;
    if (tableGet(&r->done, load) || (load->loops & others) || !hasSpareLoops(p, 0) ||
        !isTransposable(p, load, along, across))
      continue;
    Rewriter *tiling = rewriterCreate(t);
    Block rows = cutIntoBlocks(p, extentOf(across), p->kernel->lanes),
          columns = cutIntoBlocks(p, extentOf(along), p->kernel->lanes);
    Expr row = newLoop(p, rows.extent), column = newVectorLoop(p, phase, columns.extent);
    bindLoop(tiling, across, exprAdd(rows.start, row));
    bindLoop(tiling, along, exprAdd(columns.start, column));
    Expr position = exprAdd(exprScale(across, inWholeVectors(p, along)), along);
    Buffer *tile = addScratch(phase, load->type,
                              exprConstant(t->exprs, inWholeVectors(p, along) * inWholeVectors(p, across)));
    Transposition block = {rewriteTerm(tiling, load),
                           row,
                           column,
                           tile,
                           rewriteExpr(tiling, position),
                           p->kernel->lanes,
                           exprScale(exprStride(load->expr, along), p->kernel->lanes),
                           false};
    LoopNest *nest = appendNest(t->arena, nests, LOOPS(t->arena, columns.loop, rows.loop, column));
    PUSH(t->arena, nest->transpositions, block);
    tableSet(&r->done, load, termLoad(t, tile, position, t->always));
  }
}

/// Returns one loop for all the steps, and rewrites the term for it, if its load is contiguous along that.
static Expr mergeSteps(Program *p, Term *term, ExprList steps) {
  Terms *t = &p->kernel->terms;
  ExprList inner = loopList(t->arena, steps.count - 1, steps.items + 1);
  if (!inner.count || !exprIsConstant(flatExtent(t->exprs, inner))) return NULL;
  Expr step = newLoop(p, flatExtent(t->exprs, steps));
  Rewriter *r = rewriterCreate(t);
  bindDelinearized(r, steps, step);
  Term merged = rewriteTerm(r, *term), load = onlyLoad(t->arena, merged);
  if (!load || !isContiguous(load->expr, step)) return NULL;
  *term = merged;
  return step;
}

Term copyPanel(Program *p, Phase *phase, NestList *nests, Term term, ExprList steps, Expr column,
               int64_t width, Expr wanted) {
  Terms *t = &p->kernel->terms;
  Expr merged = mergeSteps(p, &term, steps);
  if (merged) {
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, merged, paddedPosition(t->exprs, steps, &(int64_t){0}));
    return rewriteTerm(r, copyPanel(p, phase, nests, term, LOOPS(t->arena, merged), column, width, wanted));
  }
  Expr last = steps.items[steps.count - 1], used = iterationsOf(column);
  Rewriter *transposed = rewriterCreate(t);
  if (2 * exprEstimate(extentOf(last)) >= p->kernel->lanes)
    transposeLoads(p, phase, nests, term, column, last, bitsOf(steps) & ~bitOf(last), transposed);
  Term copied = rewriteTerm(transposed, term);
  int64_t count;
  Expr start = exprScale(paddedPosition(t->exprs, steps, &count), width);
  const Buffer *buffer = copied->buffer;
  if (copied == term || copied->kind != TERM_LOAD || copied->expr != exprAdd(start, column)) {
    buffer = addScratch(phase, term->type, exprConstant(t->exprs, count * width));
    nestStore(t->arena, nests, followedBy(t->arena, steps, column), buffer, exprAdd(start, column), copied);
  }
  // What scratch space holds beyond the last column might be denormal, and so be slow.
  if (!exprIs(used, width)) {
    Expr unused = newVectorLoop(p, phase, exprOffset(exprScale(used, -1), width));
    nestStore(t->arena, nests, followedBy(t->arena, steps, unused), buffer,
              exprAdd(exprAdd(start, used), unused), termZero(t, term->type));
  }
  return termLoad(t, buffer, exprAdd(start, wanted), t->always);
}

/// Stores the term in the order of the loops, as vectors along the last, and returns its load.
static Term copyInOrder(Program *p, Phase *phase, NestList *nests, Term term, ExprList loops) {
  Terms *t = &p->kernel->terms;
  int64_t count;
  Expr last = loops.items[loops.count - 1], lane = newVectorLoop(p, phase, extentOf(last));
  Expr position = paddedPosition(t->exprs, loops, &count);
  const Buffer *buffer = addScratch(phase, term->type, exprConstant(t->exprs, count));
  Rewriter *r = rewriterCreate(t);
  replaceLoop(r, last, lane, 1, &lane);
  nestStore(t->arena, nests, rewriteLoops(r, loops), buffer, rewriteExpr(r, position), rewriteTerm(r, term));
  return termLoad(t, buffer, position, t->always);
}

Term copyRows(Program *p, Phase *phase, NestList *nests, Term term, ExprList loops) {
  Terms *t = &p->kernel->terms;
  if (term->kind == TERM_LOAD && term->operands[0] == t->always) return term;
  Term load = onlyLoad(t->arena, term);
  if (load && !load->expr->hasOpaque) loops = sortedByStride(t->arena, loops, load->expr);
  return copyInOrder(p, phase, nests, term, loops);
}

Term decodePanel(Program *p, Phase *phase, NestList *nests, Term term, ExprList steps, Expr column,
                 int64_t width, Expr wanted) {
  Terms *t = &p->kernel->terms;
  CodeLoops sorted = sortCodeLoops(p, term, steps);
  ExprList order = sorted.others, loops = LOOPS(t->arena, column);
  EACH(choice, sorted.choices) PUSH(t->arena, order, *choice);
  if (sorted.along) PUSH(t->arena, order, sorted.along);
  EACH(loop, order) PUSH(t->arena, loops, *loop);
  const Buffer *rows = copyInOrder(p, phase, nests, term, loops)->buffer;
  int64_t count;
  Expr position = paddedPosition(t->exprs, order, &count), step = newLoop(p, exprConstant(t->exprs, count));
  Term panel =
      copyPanel(p, phase, nests, termLoad(t, rows, exprAdd(exprScale(column, count), step), t->always),
                LOOPS(t->arena, step), column, width, wanted);
  Rewriter *r = rewriterCreate(t);
  bindLoop(r, step, position);
  return rewriteTerm(r, panel);
}
