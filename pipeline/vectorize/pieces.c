// Loops and stages that several schedules of contractions need.
#include "pipeline/vectorize/contraction.h"

#include "pipeline/linalg/index.h"

ExprList loopList(Arena *arena, int count, const Expr *loops) {
  ExprList list = {0};
  for (int i = 0; i < count; i++) appendLoop(arena, &list, loops[i]);
  return list;
}

Expr iterationsOf(Expr loop) { return loop->kind == EXPR_LOOP ? extentOf(loop) : exprOffset(loop, 1); }
LoopSet loopSetOf(Expr loop) { return loop->kind == EXPR_LOOP ? bitOf(loop) : 0; }

Expr newVectorLoop(Program *p, Phase *phase, Expr extent) {
  Expr loop = newLoop(p, extent);
  phase->vectorLoops |= loopSetOf(loop);
  return loop;
}

void bindLoop(Rewriter *r, Expr loop, Expr value) {
  if (loop->kind == EXPR_LOOP) replaceLoop(r, loop, value, 0, NULL);
}

void bindDigits(Rewriter *r, ExprList loops, Expr position) {
  for (int i = loops.count - 1; i > 0; i--) {
    bindLoop(r, loops.items[i], exprModulo(position, extentOf(loops.items[i])));
    position = exprFloorDivide(position, extentOf(loops.items[i]));
  }
  if (loops.count) bindLoop(r, loops.items[0], position);
}

Piece cutIntoPieces(Program *p, Expr extent, int64_t length) {
  Expr whole = exprConstant(extent->pool, length);
  if (extent->high <= length) return (Piece){exprScale(whole, 0), exprScale(whole, 0), extent};
  Expr exact = exprExactQuotient(extent, whole),
       loop = newLoop(p, exact ? exact : exprCeilDivide(extent, whole));
  Expr start = exprScale(loop, length);
  return (Piece){loop, start, exact ? whole : exprMin(whole, exprSubtract(extent, start))};
}

ExprList sortedBySteps(Arena *arena, ExprList loops, Expr offset) {
  double steps[MAX_LOOPS];
  EACH(loop, loops) steps[(*loop)->value] = firstStep(offset, *loop);
  return sortedBy(arena, loops, steps);
}

Term onlyLoad(Arena *arena, Term term) {
  TermList terms = {0};
  Term found = NULL;
  collectTerms(arena, term, &(Table){.arena = arena}, &terms);
  EACH(part, terms) {
    if ((*part)->kind != TERM_LOAD) continue;
    if (found) return NULL;
    found = *part;
  }
  return found;
}

Term unrollSum(Program *p, Term sum, int count, Rewriter *unrolled) {
  Terms *t = &p->kernel->terms;
  Expr last = sum->over.items[sum->over.count - 1];
  Expr fewer = exprLoop((int)last->value, exprExactQuotient(extentOf(last), exprConstant(t->exprs, count)));
  Term element = NULL;
  replaceLoop(unrolled, last, exprScale(fewer, count), 1, &fewer);
  for (int i = 0; i < count; i++) {
    Rewriter *r = rewriterCreate(t);
    bindLoop(r, last, exprOffset(exprScale(fewer, count), i));
    Term step = rewriteTerm(r, sum->operands[0]);
    t->origin = sum->origin;
    element = element ? termCombine(t, sum->name, element, step) : step;
  }
  return termReduce(t, sum->name, element, rewriteLoops(unrolled, sum->over));
}

void stageStore(Arena *arena, StageList *stages, ExprList loops, const Buffer *buffer, Expr offset,
                Term value) {
  Store store = {.buffer = buffer, .offset = offset, .value = value, .loops = loops};
  PUSH(arena, appendStage(arena, stages, loops)->stores, store);
}

static int64_t inWholeVectors(const Program *p, Expr loop) {
  int lanes = p->kernel->lanes;
  return (extentOf(loop)->high + lanes - 1) / lanes * lanes;
}

void transposeLoads(Program *p, Phase *phase, StageList *stages, Term term, Expr along, Expr across,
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
    Piece rows = cutIntoPieces(p, extentOf(across), p->kernel->lanes),
          columns = cutIntoPieces(p, extentOf(along), p->kernel->lanes);
    Expr row = newLoop(p, rows.extent), column = newVectorLoop(p, phase, columns.extent);
    bindLoop(tiling, across, exprAdd(rows.start, row));
    bindLoop(tiling, along, exprAdd(columns.start, column));
    Expr position = exprAdd(exprScale(across, inWholeVectors(p, along)), along);
    Buffer *tile = addScratch(phase, load->type,
                              exprConstant(t->exprs, inWholeVectors(p, along) * inWholeVectors(p, across)));
    Transposition block = {rewriteTerm(tiling, load), row, column, tile, rewriteExpr(tiling, position),
                           p->kernel->lanes};
    RowStage *stage = appendStage(t->arena, stages, LOOPS(t->arena, columns.loop, rows.loop, column));
    PUSH(t->arena, stage->transpositions, block);
    tableSet(&r->done, load, termLoad(t, tile, position, t->always));
  }
}

Expr paddedPosition(ExprPool *pool, ExprList loops, int64_t *count) {
  Expr position = exprConstant(pool, 0);
  *count = 1;
  EACH(loop, loops) {
    position = exprAdd(exprScale(position, extentOf(*loop)->high), *loop);
    *count *= extentOf(*loop)->high;
  }
  return position;
}

Term copyPanel(Program *p, Phase *phase, StageList *stages, Term term, ExprList steps, Expr column,
               int64_t width, Expr wanted) {
  Terms *t = &p->kernel->terms;
  Expr last = steps.items[steps.count - 1], used = iterationsOf(column);
  Rewriter *transposed = rewriterCreate(t);
  if (2 * exprEstimate(extentOf(last)) >= p->kernel->lanes)
    transposeLoads(p, phase, stages, term, column, last, bitsOf(steps) & ~bitOf(last), transposed);
  Term copied = rewriteTerm(transposed, term);
  int64_t count;
  Expr start = exprScale(paddedPosition(t->exprs, steps, &count), width);
  const Buffer *buffer = copied->buffer;
  if (copied == term || copied->kind != TERM_LOAD || copied->expr != exprAdd(start, column)) {
    buffer = addScratch(phase, term->type, exprConstant(t->exprs, count * width));
    stageStore(t->arena, stages, followedBy(t->arena, steps, column), buffer, exprAdd(start, column), copied);
  }
  // What scratch space holds beyond the last column might be denormal, and so be slow.
  if (!exprIs(used, width)) {
    Expr unused = newVectorLoop(p, phase, exprOffset(exprScale(used, -1), width));
    stageStore(t->arena, stages, followedBy(t->arena, steps, unused), buffer,
               exprAdd(exprAdd(start, used), unused), termZero(t, term->type));
  }
  return termLoad(t, buffer, exprAdd(start, wanted), t->always);
}

Term copyRows(Program *p, Phase *phase, StageList *stages, Term term, ExprList loops) {
  Terms *t = &p->kernel->terms;
  if (term->kind == TERM_LOAD && term->operands[0] == t->always) return term;
  Term load = onlyLoad(t->arena, term);
  if (load && !load->expr->hasOpaque) loops = sortedBySteps(t->arena, loops, load->expr);
  int64_t count;
  Expr last = loops.items[loops.count - 1], lane = newVectorLoop(p, phase, extentOf(last));
  Expr position = paddedPosition(t->exprs, loops, &count);
  const Buffer *buffer = addScratch(phase, term->type, exprConstant(t->exprs, count));
  Rewriter *r = rewriterCreate(t);
  replaceLoop(r, last, lane, 1, &lane);
  stageStore(t->arena, stages, rewriteLoops(r, loops), buffer, rewriteExpr(r, position),
             rewriteTerm(r, term));
  return termLoad(t, buffer, position, t->always);
}

/// Whether some access has no stride along the loop, as where a view divides the columns into heads.
static bool hasUnevenAccess(const Program *p, StoreList stores, Expr loop) {
  TermList terms = programTerms(&(Program){.kernel = p->kernel, .stores = stores});
  bool isUneven = false;
  EACH(store, stores) isUneven |= !exprStride(store->offset, loop);
  EACH(term, terms) isUneven |= (*term)->kind == TERM_LOAD && !exprStride((*term)->expr, loop);
  return isUneven;
}

void stageEpilogue(Program *p, Phase *phase, StageList *stages, StoreList stores, Expr row, Expr column) {
  Terms *t = &p->kernel->terms;
  bool turns =
      row->kind == EXPR_LOOP && (column->kind != EXPR_LOOP || isContiguous(stores.items[0].offset, row));
  Expr along = turns ? row : column, across = turns ? column : row;
  Rewriter *transposed = rewriterCreate(t), *r = rewriterCreate(t);
  EACH(store, stores) transposeLoads(p, phase, stages, store->value, along, across, 0, transposed);
  stores = rewriteStores(transposed, stores);
  bool isUneven = along->kind == EXPR_LOOP && hasUnevenAccess(p, stores, along);
  Piece vectors = cutIntoPieces(p, iterationsOf(along), isUneven ? p->kernel->lanes : INT64_MAX);
  Expr lane = newVectorLoop(p, phase, vectors.extent);
  bindLoop(r, along, exprAdd(vectors.start, lane));
  appendStage(t->arena, stages, LOOPS(t->arena, across, vectors.loop, lane))->stores =
      rewriteStores(r, stores);
}
