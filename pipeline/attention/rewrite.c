// fuse-match-attention: writes each attention in one form, and marks its ops so that fusion keeps them in one
// kernel. There the division comes last, which lets the schedule go over the keys once.
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "pipeline/attention/attention.h"
#include "pipeline/machine/tile_shape.h"
#include "pipeline/passes.h"

#include <math.h>

typedef struct {
  Analysis *a;
  Function *f;
  const Attention *m;
  Shape rows, scores;     ///< The latter has the keys after the rows.
  Expr byLoop[MAX_LOOPS]; ///< From the loops of the places to those of a nest over the scores.
  MlirValue products;
  bool hasFailed;
} Writer;

static MlirValue readHere(Nest *nest, MlirValue tensor, const Shape *shape) {
  return readElement(nest, tensor, shape, nest->index);
}

static Place amongScores(const Writer *w, Place p) { return (Place){p.value, rebindVisit(p.at, w->byLoop)}; }

/// Whether the tensor is computed from positions alone, as a causal mask is.
static bool isFormula(Analysis *a, MlirValue tensor, int depth) {
  const Structured *s = definerOf(tensor).ptr && depth ? structuredOf(a, definerOf(tensor)) : NULL;
  if (!s || s->unsupported || s->reduced || s->hasAssertions) return false;
  EACH(read, s->reads)
    if (!isFormula(a, read->tensor, depth - 1)) return false;
  return true;
}

/// Puts all that lies between the products and the scores into one body.
static MlirValue readForScore(Replay *r, Place p, const Access *element) {
  enum { FORMULA_DEPTH = 6 };
  Writer *w = r->data;
  bool isInner = definerOf(element->tensor).ptr && tableGet(&w->m->isInner, definerOf(element->tensor).ptr);
  if (element->tensor.ptr == w->m->product.tensor.ptr) {
    for (int i = 0; i < element->rank; i++)
      w->hasFailed |= element->index[i] != exprSubstitute(w->m->product.index[i], ~(LoopSet)0, w->byLoop);
    return readHere(r->nest, w->products, &w->scores);
  }
  if (!(isInner || isFormula(r->a, element->tensor, FORMULA_DEPTH)) || !stepBack(r->a, &p)) {
    w->hasFailed |= isInner;
    return (MlirValue){0};
  }
  Replay inner = beginReplay(r->a, r->nest, p.at);
  inner.read = readForScore, inner.data = w;
  return replay(&inner, p.value);
}

static MlirValue writeScores(Writer *w) {
  const Attention *m = w->m;
  MlirLocation all = w->f->b.origin;
  w->f->b.origin = locationOf(definerOf(m->product.tensor));
  Nest nest = beginNest(w->f, w->scores);
  w->byLoop[m->depth->value] = addReducedLoop(&nest, m->depth->operands[0]);
  MlirValue query = replayPlace(w->a, &nest, amongScores(w, m->query));
  MlirValue product =
      buildBinary(&nest.b, "arith.mulf", query, replayPlace(w->a, &nest, amongScores(w, m->key)));
  w->products =
      finishReduction(&nest, product, "arith.addf", combinerIdentity("arith.addf", typeOf(query), false));
  w->f->b.origin = all;
  nest = beginNest(w->f, w->scores);
  Replay r = beginReplay(w->a, &nest, rebindVisit(m->score.at, w->byLoop));
  r.read = readForScore, r.data = w;
  MlirValue score = replay(&r, m->score.value);
  // What the replay did not see is still read from the old ops.
  OpList body = opsOf(nest.b.arena, nest.body);
  EACH(op, body) {
    ValueList used = valuesUsedBy(nest.b.arena, *op);
    EACH(value, used) w->hasFailed |= definerOf(*value).ptr && tableGet(&m->isInner, definerOf(*value).ptr);
  }
  return finishMap(&nest, score);
}

static MlirValue reduceKeys(Writer *w, MlirValue tensor, const char *combiner) {
  Nest nest = beginNest(w->f, w->rows);
  nest.index[w->rows.rank] = addReducedLoop(&nest, w->m->keys->operands[0]);
  MlirValue element = readHere(&nest, tensor, &w->scores);
  return finishReduction(&nest, element, combiner, combinerIdentity(combiner, typeOf(element), false));
}

static MlirValue replaced(Builder *b, MlirValue x, double old, double replacement) {
  return buildSelect(b, compareFloats(b, FLOAT_OEQ, x, buildReal(b, typeOf(x), old)),
                     buildReal(b, typeOf(x), replacement), x);
}

/// Without the replacement, a row that is all masked would be NaN here. It still is, when its total divides
/// it.
static MlirValue readShift(Writer *w, Nest *nest, MlirValue greatest, const Expr *row) {
  return replaced(&nest->b, readElement(nest, greatest, &w->rows, row), -INFINITY, 0);
}

static MlirValue readTotal(Writer *w, Nest *nest, MlirValue totals, const Expr *row) {
  MlirValue total = readElement(nest, totals, &w->rows, row);
  return w->m->replacesZero && w->m->shiftsSafely ? replaced(&nest->b, total, 0, 1) : total;
}

static void mark(const Writer *w, MlirOperation op, const char *role, MlirOperation old) {
  setAttribute(op, ATTENTION_ATTRIBUTE, stringAttribute(&w->f->b, role));
  inheritMarks(op, w->m->result->op);
  if (!old.ptr) return;
  setAttribute(op, ORDER_ATTRIBUTE, attributeOf(old, ORDER_ATTRIBUTE));
  mlirValueReplaceAllUsesOfWith(resultAt(old, 0), resultAt(op, 0));
}

static void writeAttention(Writer *w) {
  const Attention *m = w->m;
  MlirOperation before = definerOf(buildInteger(&w->f->b, indexType(&w->f->b), 0));
  MlirValue scores = writeScores(w), greatest = reduceKeys(w, scores, "arith.maximumf");
  if (w->hasFailed) return;
  Nest nest = beginNest(w->f, w->scores);
  MlirValue score = readHere(&nest, scores, &w->scores);
  MlirValue shifted = buildBinary(&nest.b, "arith.subf", score, readShift(w, &nest, greatest, nest.index));
  MlirValue weights = finishMap(&nest, buildUnary(&nest.b, "math.exp", shifted));
  MlirValue totals = reduceKeys(w, weights, "arith.addf"), statistic = {0};

  Expr row[MAX_RANK + 1];
  int count = 0;
  EACH_LOOP(dim, m->rows) row[count++] = exprLoop(dim, m->shape->sizes[dim]);
  if (m->statistic) {
    nest = beginNest(w->f, *shapeOf(w->a, resultAt(m->statistic->op, 0)));
    nest.type = typeOf(resultAt(m->statistic->op, 0));
    MlirValue logarithm = buildUnary(&nest.b, "math.log", readTotal(w, &nest, totals, row));
    statistic =
        finishMap(&nest, buildBinary(&nest.b, "arith.addf", logarithm, readShift(w, &nest, greatest, row)));
  }
  nest = beginNest(w->f, *m->shape);
  row[count] = addReducedLoop(&nest, m->keys->operands[0]);
  MlirValue weight = readElement(&nest, weights, &w->scores, row);
  MlirValue part = buildBinary(&nest.b, "arith.mulf", weight, replayPlace(w->a, &nest, m->value));
  MlirValue sums =
      finishReduction(&nest, part, "arith.addf", combinerIdentity("arith.addf", typeOf(part), false));

  nest = beginNest(w->f, *m->shape);
  nest.type = typeOf(resultAt(m->result->op, 0));
  MlirValue total = readTotal(w, &nest, totals, row);
  MlirValue share = buildBinary(&nest.b, "arith.divf", buildReal(&nest.b, typeOf(total), 1), total);
  MlirValue element = buildBinary(&nest.b, "arith.mulf", readHere(&nest, sums, m->shape), share);
  if (!mlirTypeEqual(typeOf(element), elementOf(nest.type)))
    element = buildValue(&nest.b, "arith.truncf", elementOf(nest.type), VALUES(element));
  MlirOperation result = definerOf(finishMap(&nest, element));
  for (MlirOperation op = before; op.ptr != result.ptr; op = mlirOperationGetNextInBlock(op))
    if (opIs(op, "linalg.generic")) mark(w, op, ATTENTION_PART, (MlirOperation){0});
  if (m->statistic) mark(w, definerOf(statistic), ATTENTION_STATISTIC, m->statistic->op);
  mark(w, result, ATTENTION_RESULT, m->result->op);
}

/// Sums so short that they are unrolled leave nothing to tile. Where the program spells out all weights, it
/// can afford them, and plain products are quicker for long rows or for little parallel work.
static bool isWorthTiling(const Attention *m, Expr rows, Expr features) {
  enum { FEW_ROWS = 4, MANY_ROWS = 64 };
  Expr depth = m->depth->operands[0];
  if (m->keys->operands[0]->high <= SHORT_EXTENT || depth->high <= SHORT_EXTENT || features->high < 2)
    return false;
  bool hasLongRows = depth->high > MAX_ATTENTION_FEATURES || features->high > MAX_ATTENTION_FEATURES;
  return !m->isNormalizedFirst ||
         (exprEstimate(rows) >= FEW_ROWS && !(hasLongRows && exprEstimate(rows) > MANY_ROWS));
}

static bool usesComeAfter(MlirOperation op, MlirOperation place) {
  for (MlirOpOperand use = mlirValueGetFirstUse(resultAt(op, 0)); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = ancestorIn(mlirOperationGetBlock(place), mlirOpOperandGetOwner(use));
    if (!mlirOperationIsBeforeInBlock(place, user)) return false;
  }
  return true;
}

static bool rewrite(Analysis *a, Function *f, const Attention *m) {
  Arena *arena = a->pool->arena;
  Writer w = {.a = a, .f = f, .m = m};
  Expr features = exprConstant(a->pool, 1);
  for (int dim = 0; dim < m->shape->rank; dim++) {
    Expr size = m->shape->sizes[dim];
    bool isRow = m->rows & loopBit(dim);
    w.byLoop[dim] = isRow ? exprLoop(w.rows.rank, size) : exprConstant(a->pool, 0);
    if (isRow) w.rows.sizes[w.rows.rank++] = size;
    else features = exprMultiply(features, size);
  }
  if (!isWorthTiling(m, elementTotal(a->pool, &w.rows), features) ||
      (m->statistic && !usesComeAfter(m->statistic->op, m->result->op)))
    return false;
  w.scores = w.rows;
  w.scores.sizes[w.scores.rank++] = m->keys->operands[0];
  w.byLoop[m->keys->value] = exprLoop(w.rows.rank, m->keys->operands[0]);
  OriginSet origins = originSetIn(arena);
  EACH(op, m->inner) originSetAdd(&origins, locationOf(*op));
  originSetAdd(&origins, locationOf(m->result->op));
  f->b = builderBefore(arena, m->result->op);
  f->b.origin = originSetLocation(&origins, f->b.context);
  writeAttention(&w);
  return !w.hasFailed;
}

static bool hasExponential(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops)
    if (opIs(*op, "math.exp")) return true;
  return false;
}

// From the last op to the first, so that the kernel stores its result in the layout that the last view gives
// it.
static bool matchFunction(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList steps = stepsOf(arena, function);
  Function f = openFunction(a.pool, function);
  Table replaced = {.arena = arena};
  for (int i = steps.count - 1; i >= 0; i--) {
    MlirOperation op = steps.items[i];
    const Structured *s =
        tableGet(&replaced, op.ptr) || attributeOf(op, ATTENTION_ATTRIBUTE).ptr ? NULL : structuredOf(&a, op);
    Attention found;
    if (s && recognizeAttention(&a, s, &found) && rewrite(&a, &f, &found))
      EACH(inner, found.inner) tableSet(&replaced, inner->ptr, inner->ptr);
  }
  if (!closeFunction(&f)) return false;
  eraseDeadOps(arena, function);
  return true;
}

static bool run(Pass *pass) {
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (hasExponential(pass->arena, *function) && !matchFunction(pass->arena, *function)) return false;
  return true;
}

const PassInfo MATCH_ATTENTION_PASS = {
    .name = "fuse-match-attention", .summary = "Find attention, and keep its ops for one kernel", .run = run};
