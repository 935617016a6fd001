// fuse-fold-weights: moves work from activations to frozen weights, where it is done once. What scales a
// product's columns goes into its weights, and products that share their left operand become one.
#include "dialect/origins.h"
#include "pipeline/arrange/projections.h"
#include "pipeline/passes.h"

#include <string.h>

typedef LIST(Projection) Projections;

/// The factor of the product's body that reads `tensor`, through casts alone; else it has no value.
static Place factorOf(Arranger *r, const Projection *j, MlirValue tensor, bool *isCast) {
  MlirValue element;
  Access read;
  combinerOf(j->product.s, 0, &element);
  for (int i = 0; i < 2; i++) {
    Place factor = {operandAt(definerOf(element), i), visitOf(j->product.s)}, source = factor;
    *isCast = opIs(definerOf(factor.value), "arith.extf");
    if (*isCast) source = operandPlace(factor, 0);
    if (accessOf(r->analysis, source, &read) && read.tensor.ptr == tensor.ptr) return factor;
  }
  return (Place){0};
}

static bool isScaling(const Adjustment *step) {
  return strcmp(step->name, "arith.mulf") == 0 || strcmp(step->name, "arith.divf") == 0;
}

/// `byLoop` gives the product's loops in the nest. Weights take only the scalings.
static MlirValue adjusted(Arranger *r, Nest *nest, const Projection *j, const Expr *byLoop, MlirValue x,
                          bool isWeight) {
  EACH(step, j->adjustments) {
    if (isWeight && !isScaling(step)) continue;
    Place operand = {step->operand.value, rebindVisit(step->operand.at, byLoop)};
    x = buildBinary(&nest->b, step->name, x, replayPlace(r->analysis, nest, operand));
  }
  return x;
}

static void bindLoops(const Structured *s, const Access *access, const Expr *index, Expr *byLoop) {
  for (int loop = 0; loop < s->loopCount; loop++) byLoop[loop] = exprConstant(s->pool, 0);
  for (int i = 0; i < access->rank; i++)
    if (access->index[i]->loops) byLoop[access->index[i]->value] = index[i];
}

/// Moves the frozen work that `op` needs from after it to before it.
static void bringForward(Arena *arena, MlirOperation op) {
  ValueList used = valuesUsedBy(arena, op);
  EACH(value, used) {
    MlirOperation definer = definerOf(*value);
    if (!definer.ptr || mlirOperationGetBlock(definer).ptr != mlirOperationGetBlock(op).ptr ||
        mlirOperationIsBeforeInBlock(definer, op))
      continue;
    mlirOperationMoveBefore(definer, op);
    bringForward(arena, definer);
  }
}

static MlirValue finishFrozen(Nest *nest, MlirValue element) {
  MlirValue tensor = finishMap(nest, element);
  bringForward(nest->b.arena, definerOf(tensor));
  return tensor;
}

static MlirValue scaledWeights(Arranger *r, const Projection *j) {
  const Access *right = &j->product.right;
  if (!j->scales) return right->tensor;
  Expr byLoop[MAX_LOOPS];
  Nest nest = beginNest(r->function, *shapeOf(r->analysis, right->tensor));
  nest.type = typeOf(right->tensor);
  bindLoops(j->product.s, right, nest.index, byLoop);
  return finishFrozen(
      &nest, adjusted(r, &nest, j, byLoop, readElement(&nest, right->tensor, &nest.shape, nest.index), true));
}

/// The shape of the sums, with one row.
static Shape columnShape(Arranger *r, const Projection *j) {
  Shape shape = *shapeOf(r->analysis, j->sums.tensor);
  for (int i = 0; i < shape.rank; i++)
    if (j->sums.index[i]->loops & j->product.rows) shape.sizes[i] = exprConstant(r->analysis->pool, 1);
  return shape;
}

/// What the adjustments make of a sum of zero.
static MlirValue offsets(Arranger *r, const Projection *j) {
  Expr byLoop[MAX_LOOPS];
  Nest nest = beginNest(r->function, columnShape(r, j));
  bindLoops(j->product.s, &j->sums, nest.index, byLoop);
  return finishFrozen(
      &nest, adjusted(r, &nest, j, byLoop, buildZero(&nest.b, elementOf(typeOf(j->sums.tensor))), false));
}

/// Adds the offsets, if any, to the sums at `at`, and narrows the total to `element`.
static MlirValue finishSums(Nest *nest, const Projection *j, const Access *at, const Shape *shape,
                            MlirValue shifts, MlirType element) {
  Shape columns = *shape;
  Expr index[MAX_RANK];
  for (int i = 0; i < shape->rank; i++) {
    bool isRow = j->sums.index[i]->loops & j->product.rows;
    index[i] = isRow ? exprScale(at->index[i], 0) : at->index[i];
    if (isRow) columns.sizes[i] = exprOffset(index[i], 1);
  }
  MlirValue x = readElement(nest, at->tensor, shape, at->index);
  if (shifts.ptr) x = buildBinary(&nest->b, "arith.addf", x, readElement(nest, shifts, &columns, index));
  if (!mlirTypeEqual(typeOf(x), element)) x = buildValue(&nest->b, "arith.truncf", element, VALUES(x));
  return finishMap(nest, x);
}

static Nest beginLast(Arranger *r, const Projection *j) {
  Nest nest = beginNest(r->function, *shapeOf(r->analysis, j->last.tensor));
  nest.type = typeOf(j->last.tensor);
  return nest;
}

static void replaceLast(const Projection *j, MlirValue replacement) {
  setAttribute(definerOf(replacement), ORDER_ATTRIBUTE,
               attributeOf(definerOf(j->last.tensor), ORDER_ATTRIBUTE));
  mlirValueReplaceAllUsesOfWith(j->last.tensor, replacement);
}

static void foldScales(Arranger *r, const Projection *j) {
  const Structured *s = j->product.s;
  Function *f = r->function;
  const Shape *shape = shapeOf(r->analysis, j->sums.tensor);
  f->b = builderBefore(f->b.arena, s->op);
  f->b.origin = j->origin;
  MlirValue weights = scaledWeights(r, j), shifts = offsets(r, j);
  replaceOperand(r, s, j->product.right.tensor, weights);
  MlirType type = typeOf(j->sums.tensor);
  mlirOperationSetOperand(s->op, s->inputCount, buildFill(f, buildZero(&f->b, elementOf(type)), shape, type));
  f->b.before = definerOf(j->last.tensor);
  Nest nest = beginLast(r, j);
  replaceLast(j, finishSums(&nest, j, &j->source, shape, shifts, elementOf(nest.type)));
}

/// The dimension of the sums that their one loop of columns runs along, or -1 unless the weights are a
/// matrix.
static int columnDim(const Projection *j) {
  const ContractionOp *p = &j->product;
  if (p->slides || p->batches || __builtin_popcountll(p->columns) != 1 ||
      __builtin_popcountll(p->s->reduced) != 1)
    return -1;
  int dim = 0;
  while (!(j->sums.index[dim]->loops & p->columns)) dim++;
  return dim;
}

/// The left factor, in the loops of the sums' dimensions and then the reduced one.
static Place leftFactor(Arranger *r, const Projection *j) {
  const Structured *s = j->product.s;
  Expr index[MAX_RANK], byLoop[MAX_LOOPS];
  for (int i = 0; i < j->sums.rank; i++)
    index[i] = exprLoop(i, shapeOf(r->analysis, j->sums.tensor)->sizes[i]);
  bindLoops(s, &j->sums, index, byLoop);
  int step = __builtin_ctzll(s->reduced);
  byLoop[step] = exprLoop(j->sums.rank, s->extents[step]);
  Place factor = factorOf(r, j, j->product.left.tensor, &(bool){0});
  return (Place){factor.value, rebindVisit(factor.at, byLoop)};
}

static bool canJoin(Arranger *r, const Projection *j, const Projection *k) {
  const Shape *x = shapeOf(r->analysis, j->sums.tensor), *y = shapeOf(r->analysis, k->sums.tensor);
  MlirValue tensors[][2] = {{j->product.right.tensor, k->product.right.tensor},
                            {j->last.tensor, k->last.tensor}};
  bool joins = columnDim(j) >= 0 && columnDim(j) == columnDim(k) && x->rank == y->rank &&
               mlirOperationGetBlock(j->product.s->op).ptr == mlirOperationGetBlock(k->product.s->op).ptr;
  for (int i = 0; joins && i < x->rank; i++) joins = i == columnDim(j) || x->sizes[i] == y->sizes[i];
  for (int i = 0; joins && i < LENGTH(tensors); i++)
    joins = mlirTypeEqual(elementOf(typeOf(tensors[i][0])), elementOf(typeOf(tensors[i][1])));
  return joins && samePlace(r->analysis, leftFactor(r, j), leftFactor(r, k));
}

static Expr widthOf(const Projection *j) {
  return j->product.s->extents[__builtin_ctzll(j->product.columns)];
}

/// Puts the weights side by side in a matrix of steps and columns, or the offsets in one row.
static MlirValue concatenate(Arranger *r, Projections all, Shape shape, int dim, bool areWeights) {
  MlirValue *pieces = NEW(r->function->b.arena, MlirValue, all.count), value = {0};
  for (int i = 0; i < all.count; i++) pieces[i] = (areWeights ? scaledWeights : offsets)(r, &all.items[i]);
  Nest nest = beginNest(r->function, shape);
  Expr column = nest.index[dim];
  value = buildZero(&nest.b, elementOf(typeOf(pieces[0])));
  for (int i = 0; i < all.count; i++) {
    const Projection *j = &all.items[i];
    const Access *access = areWeights ? &j->product.right : &j->sums;
    Shape own = areWeights ? *shapeOf(r->analysis, access->tensor) : columnShape(r, j);
    Expr index[MAX_RANK];
    for (int k = 0; k < own.rank; k++)
      index[k] = access->index[k]->loops & j->product.columns      ? column
                 : access->index[k]->loops & j->product.s->reduced ? nest.index[0]
                                                                   : exprConstant(column->pool, 0);
    Guard inside = beginBoundsGuard(&nest, &own, index);
    value = endGuard(&nest, inside, readElement(&nest, pieces[i], &own, index), value);
    column = exprSubtract(column, widthOf(j));
  }
  return finishFrozen(&nest, value);
}

static void join(Arranger *r, Projections all) {
  Function *f = r->function;
  const Projection *first = all.items;
  const Structured *s = first->product.s;
  int dim = columnDim(first);
  Shape shape = *shapeOf(r->analysis, first->sums.tensor), row = columnShape(r, first);
  bool shifts = false;
  f->b = builderBefore(f->b.arena, s->op);
  shape.sizes[dim] = exprConstant(s->pool, 0);
  EACH(j, all) {
    f->b.origin = originUnite(f->b.arena, f->b.origin, j->origin);
    row.sizes[dim] = shape.sizes[dim] = exprAdd(shape.sizes[dim], widthOf(j));
    shifts |= j->adjustments.count;
  }
  Shape matrix = {2, {s->extents[__builtin_ctzll(s->reduced)], shape.sizes[dim]}};
  MlirValue weights = concatenate(r, all, matrix, 1, true);
  MlirValue biases = shifts ? concatenate(r, all, row, dim, false) : (MlirValue){0};
  Nest nest = beginNest(f, shape);
  Expr step = addReducedLoop(&nest, matrix.sizes[0]);
  MlirValue x = replayPlace(r->analysis, &nest, leftFactor(r, first));
  MlirValue w = readElement(&nest, weights, &matrix, (Expr[]){step, nest.index[dim]});
  if (!mlirTypeEqual(typeOf(w), typeOf(x))) w = buildValue(&nest.b, "arith.extf", typeOf(x), VALUES(w));
  MlirValue sums = finishReduction(&nest, buildBinary(&nest.b, "arith.mulf", x, w), "arith.addf",
                                   combinerIdentity("arith.addf", typeOf(x), false));
  MlirType element = elementOf(typeOf(first->last.tensor));
  if (shifts || !mlirTypeEqual(element, typeOf(x))) {
    nest = beginNest(f, shape);
    Access own = {.tensor = sums, .rank = shape.rank};
    memcpy((void *)own.index, (const void *)nest.index, sizeof own.index);
    sums = finishSums(&nest, first, &own, &shape, biases, element);
  }
  Expr start = exprConstant(s->pool, 0);
  EACH(j, all) {
    f->b.origin = j->origin;
    nest = beginLast(r, j);
    j->source.index[dim] = exprAdd(j->source.index[dim], start);
    replaceLast(j, finishMap(&nest, readElement(&nest, sums, &shape, j->source.index)));
    start = exprAdd(start, widthOf(j));
  }
}

/// Narrow weights would be rounded again by a scale.
static bool isFoldable(Arranger *r, const Projection *j) {
  bool isCast;
  return factorOf(r, j, j->product.left.tensor, &isCast).value.ptr &&
         factorOf(r, j, j->product.right.tensor, &isCast).value.ptr &&
         !(j->scales && typeBytes(typeOf(j->product.right.tensor)) < (isCast ? 8 : 4));
}

static bool foldFunction(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  Function f = {.op = function};
  Arranger r = {&a, &f, NULL, {.arena = arena}, {.arena = arena}, {.arena = arena}, {0}, internerIn(arena)};
  OpList ops = stepsOf(arena, function);
  bool hasWeights = noteFrozenArguments(&r);
  EACH(op, ops) hasWeights |= opIs(*op, "arith.constant") && isTensor(resultAt(*op, 0));
  if (!hasWeights || !isUnarranged(arena, function)) return true;
  f = openFunction(a.pool, function);
  EACH(op, ops) noteFrozen(&r, *op);
  Projections all = {0};
  Projection found;
  EACH(op, ops)
    if (findProjection(&r, *op, &found) && isFoldable(&r, &found)) PUSH(arena, all, found);
  // What is built reads the operands that the analysis saw, so later products go first.
  Projections *groups = NEW(arena, Projections, all.count + 1);
  for (int i = 0; i < all.count; i++) {
    int leader = 0;
    while (leader < i && !(groups[leader].count && canJoin(&r, &all.items[leader], &all.items[i]))) leader++;
    PUSH(arena, groups[leader], all.items[i]);
  }
  for (int i = all.count - 1; i >= 0; i--) {
    if (groups[i].count > 1) join(&r, groups[i]);
    else if (groups[i].count && all.items[i].scales) foldScales(&r, &all.items[i]);
  }
  if (!closeFunction(&f)) return false;
  eraseDeadOps(arena, function);
  return true;
}

static bool run(Pass *pass) {
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (!foldFunction(pass->arena, *function)) return false;
  return true;
}

const PassInfo FOLD_WEIGHTS_PASS = {
    .name = "fuse-fold-weights",
    .summary = "Fold batch norms into frozen weights, and join products that share an input",
    .run = run};
