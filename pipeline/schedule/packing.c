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
    Transposition block = {rewriteTerm(tiling, load), row, column, tile, rewriteExpr(tiling, position),
                           p->kernel->lanes};
    LoopNest *nest = appendNest(t->arena, nests, LOOPS(t->arena, columns.loop, rows.loop, column));
    PUSH(t->arena, nest->transpositions, block);
    tableSet(&r->done, load, termLoad(t, tile, position, t->always));
  }
}

Term copyPanel(Program *p, Phase *phase, NestList *nests, Term term, ExprList steps, Expr column,
               int64_t width, Expr wanted) {
  Terms *t = &p->kernel->terms;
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

/// Whether some access has no stride along the loop, as where a view divides the columns into heads.
static bool hasUnevenAccess(const Program *p, StoreList stores, Expr loop) {
  TermList terms = programTerms(&(Program){.kernel = p->kernel, .stores = stores});
  bool isUneven = false;
  EACH(store, stores) isUneven |= !exprStride(store->offset, loop);
  EACH(term, terms) isUneven |= (*term)->kind == TERM_LOAD && !exprStride((*term)->expr, loop);
  return isUneven;
}

void nestEpilogue(Program *p, Phase *phase, NestList *nests, StoreList stores, Expr row, Expr column) {
  Terms *t = &p->kernel->terms;
  bool isTransposed =
      row->kind == EXPR_LOOP && (column->kind != EXPR_LOOP || isContiguous(stores.items[0].offset, row));
  Expr along = isTransposed ? row : column, across = isTransposed ? column : row;
  Rewriter *transposed = rewriterCreate(t), *r = rewriterCreate(t);
  EACH(store, stores) transposeLoads(p, phase, nests, store->value, along, across, 0, transposed);
  stores = rewriteStores(transposed, stores);
  bool isUneven = along->kind == EXPR_LOOP && hasUnevenAccess(p, stores, along);
  Block vectors = cutIntoBlocks(p, iterationsOf(along), isUneven ? p->kernel->lanes : INT64_MAX);
  Expr lane = newVectorLoop(p, phase, vectors.extent);
  bindLoop(r, along, exprAdd(vectors.start, lane));
  appendNest(t->arena, nests, LOOPS(t->arena, across, vectors.loop, lane))->stores = rewriteStores(r, stores);
}
