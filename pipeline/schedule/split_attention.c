// Gives attention with few queries more tasks. One part attends to each chunk of the keys that can be seen,
// and another combines the chunks, as a softmax over their greatest scores.
#include "pipeline/schedule/online_softmax.h"
#include "pipeline/schedule/tasks.h"

enum { CHUNKS };
/// Few queries are those of at most one group of heads.
static const double FEW_QUERIES = 8, CHUNK_KEYS = 128;

static const char *complete(Program p, Schedule *s) {
  AttentionTerms is;
  if (p.keyChunk || !findAttention(&p, &is)) return "it is not attention over all of its keys";
  if (!hasSpareLoops(&p, 32) || flatExtent(p.kernel->terms.exprs, is.keys)->high < 4)
    return "it has too many loops, or too few keys";
  double rows = exprEstimate(iterationsOf(is.row)), tasks = tripsIn(is.outer) / rows;
  int64_t chunks = 1;
  while (tasks * (double)chunks < MANY_TASKS / 4.0 && 2 * (double)chunks * CHUNK_KEYS <= tripsIn(is.keys))
    chunks *= 2;
  s->isSlow = chunks < 2 || rows > FEW_QUERIES;
  knobOr(s, CHUNKS, chunks < 2 ? 2 : chunks);
  return NULL;
}

/// Has `partial` store the term for each chunk, and returns its load for the chunk `again`.
static Term passOn(Program *partial, Term term, ExprList own, Expr again) {
  Terms *t = &partial->kernel->terms;
  ExprList loops = withoutLoops(t->arena, partial->shared, 0);
  EACH(loop, own) PUSH(t->arena, loops, *loop);
  const Buffer *buffer = addTemporary(partial, term->type, flatExtent(t->exprs, loops));
  Expr position = flatPosition(t->exprs, loops);
  PUSH(t->arena, partial->stores, (Store){buffer, position, term, own});
  return termLoad(t, buffer, exprSubstituteLoop(position, partial->keyChunk, again), t->always);
}

static ProgramList split(Program p, const Schedule *s) {
  Terms *t = &p.kernel->terms;
  AttentionTerms is;
  ProgramList parts = {0};
  findAttention(&p, &is);
  Expr count = exprConstant(t->exprs, s->knobs[CHUNKS]), chunk = newLoop(&p, count),
       again = newLoop(&p, count);
  Program partial = p;
  partial.keyChunk = chunk;
  partial.shared = followedBy(t->arena, is.outer, chunk);
  partial.stores = (StoreList){0};
  ExprList chunks = LOOPS(t->arena, again);
  Term weighted = passOn(&partial, is.weighted, is.features, again);
  Term total = passOn(&partial, is.total, (ExprList){0}, again),
       greatest = passOn(&partial, is.greatest, (ExprList){0}, again);
  t->origin = is.weighted->origin;
  Term overall = termReduce(t, MAXIMUM, greatest, chunks), weight = weightOf(&is, greatest, overall);
  Rewriter *r = rewriterCreate(t);
  tableSet(&r->done, is.greatest, overall);
  tableSet(&r->done, is.total, sumOfProducts(t, weight, total, chunks));
  tableSet(&r->done, is.weighted, sumOfProducts(t, weight, weighted, chunks));
  rewriteProgram(&p, r);
  PUSH(t->arena, parts, partial);
  PUSH(t->arena, parts, p);
  return parts;
}

const Strategy SPLIT_ATTENTION = {.name = "split_attention",
                                  .knobs = {[CHUNKS] = {"chunks", 2, 256, .changesRounding = true}},
                                  .complete = complete,
                                  .split = split};
