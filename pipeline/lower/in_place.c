#include "pipeline/lower/in_place.h"

#include "dialect/origins.h"

#include <string.h>

static Tensor residing(Lowering *l, Tensor tensor, InPlaceDestination inPlace) {
  inPlace.whole.inPlace = NULL;
  tensor.inPlace = COPY(l->pool->arena, &inPlace, 1);
  return tensor;
}

Tensor asWhole(Lowering *l, Tensor tensor) {
  InPlaceDestination inPlace = {tensor, tensor.value, {0}, mlirLocationUnknownGet(l->function->b.context)};
  for (int i = 0; i < tensor.shape.rank; i++) inPlace.index[i] = exprLoop(i, tensor.shape.sizes[i]);
  return residing(l, tensor, inPlace);
}

static bool isWhole(const Tensor *tensor) {
  const InPlaceDestination *inPlace = tensor->inPlace;
  bool same = inPlace && inPlace->whole.shape.rank == tensor->shape.rank;
  for (int i = 0; same && i < tensor->shape.rank; i++)
    same = inPlace->whole.shape.sizes[i] == tensor->shape.sizes[i] &&
           inPlace->index[i] == exprLoop(i, tensor->shape.sizes[i]);
  return same;
}

/// The views that led to a version are not computed, so what made it takes their origins: a scatter, or the
/// op that computes the condition of a branch or a loop.
static void addOrigin(Lowering *l, MlirValue whole, MlirLocation origin) {
  MlirOperation op = definerOf(whole);
  if (layoutsOf(op).ptr) {
    MlirValue condition = operandAt(opIs(op, "scf.if") ? op : terminatorOf(op, 0), 0);
    op = definerOf(operandAt(definerOf(condition), 0));
  }
  mlirOperationSetLocation(op, originUnite(l->pool->arena, locationOf(op), origin));
}

MlirValue settledValue(Lowering *l, const Tensor *tensor) {
  if (!isWhole(tensor) || !definerOf(tensor->inPlace->whole.value).ptr) return tensor->value;
  addOrigin(l, tensor->inPlace->whole.value, tensor->inPlace->origin);
  return tensor->inPlace->whole.value;
}

static void indexInWhole(const Tensor *tensor, const Expr *index, Expr *inWhole) {
  const InPlaceDestination *inPlace = tensor->inPlace;
  LoopSet all = loopBit(tensor->shape.rank) - 1;
  for (int i = 0; i < inPlace->whole.shape.rank; i++)
    inWhole[i] = exprSubstitute(inPlace->index[i], all, index);
}

static bool haveEqualTotals(Lowering *l, const Tensor *a, const Tensor *b) {
  return elementTotal(l->pool, &a->shape) == elementTotal(l->pool, &b->shape);
}

void yieldViewAt(Lowering *l, Nest *nest, const Expr *index) {
  /// Chains of views longer than any update needs are not followed.
  enum { MAX_INDEX_WEIGHT = 200, MAX_ORIGINS = 32 };
  const Tensor *input = operand(l, "input");
  yieldInputAt(l, nest, index);
  if (!input->inPlace) return;
  Tensor *view = &l->results.items[l->results.count - 1];
  InPlaceDestination inPlace = *input->inPlace;
  indexInWhole(input, index, inPlace.index);
  for (int i = 0; i < inPlace.whole.shape.rank; i++)
    if (inPlace.index[i]->weight > MAX_INDEX_WEIGHT) return;
  if (mlirLocationIsAFused(inPlace.origin) && mlirLocationFusedGetNumLocations(inPlace.origin) > MAX_ORIGINS)
    return;
  if (!haveEqualTotals(l, view, input)) inPlace.base = inPlace.whole.value;
  inPlace.origin = originUnite(l->pool->arena, inPlace.origin, l->function->b.origin);
  *view = residing(l, *view, inPlace);
}

/// Gives the node what its input views, as it is in a later version of the whole.
static void yieldFromWhole(Lowering *l, const Tensor *input, Tensor whole) {
  InPlaceDestination inPlace = *input->inPlace;
  inPlace.whole = whole;
  addOrigin(l, whole.value, originUnite(l->pool->arena, inPlace.origin, l->function->b.origin));
  inPlace.origin = mlirLocationUnknownGet(l->function->b.context);
  Tensor result = whole;
  if (!isWhole(input)) {
    Nest nest = beginNest(l->function, input->shape);
    result = mapResult(&nest, readAt(&nest, &whole, inPlace.index, whole.dtype));
  }
  yieldTensor(l, residing(l, result, inPlace));
}

bool yieldIfInPlace(Lowering *l, const Expr *index) {
  const Tensor *input = operand(l, "input"), *source = operand(l, "source");
  const InPlaceDestination *outer = input->inPlace, *inner = source->inPlace;
  if (!outer || !inner || inner->whole.value.ptr == inner->base.ptr) return false;
  if (inner->base.ptr != outer->whole.value.ptr &&
      !(inner->base.ptr == outer->base.ptr && haveEqualTotals(l, input, source)))
    return false;
  Expr inWhole[MAX_RANK] = {0};
  indexInWhole(input, index, inWhole);
  if (memcmp(inWhole, inner->index, (size_t)outer->whole.shape.rank * sizeof *inWhole) != 0) return false;
  addOrigin(l, inner->whole.value, inner->origin);
  yieldFromWhole(l, input, inner->whole);
  return true;
}

static Tensor converted(Lowering *l, const Tensor *tensor, DType dtype) {
  Nest nest = beginNest(l->function, tensor->shape);
  return mapResult(&nest, readHere(&nest, tensor, dtype));
}

void yieldScatter(Lowering *l, Nest *nest, const Expr *index, Scalar element, DimSet ordered,
                  const Reducer *reducer) {
  const Tensor *input = operand(l, "input");
  if (reducer && isNarrowFloat(input->dtype)) {
    Tensor wide = converted(l, input, FUSE_F32);
    yieldTensor(l, scatterResult(nest, &wide, index, element, ordered, reducer));
  } else if (l->isUpdate && input->inPlace) {
    Expr inWhole[MAX_RANK] = {0};
    indexInWhole(input, index, inWhole);
    yieldFromWhole(l, input, scatterResult(nest, &input->inPlace->whole, inWhole, element, ordered, reducer));
  } else {
    yieldTensor(l, scatterResult(nest, input, index, element, ordered, reducer));
  }
}

static void markProducer(Lowering *l, MlirValue value) {
  if (definerOf(value).ptr) tableSet(&l->updates, definerOf(value).ptr, value.ptr);
}

/// A scatter is an op that has a `source` to put in its `input`.
static bool isScatter(const OpInfo *info) {
  for (int i = 0; i < info->paramCount; i++)
    if (strcmp(info->params[i].name, "source") == 0) return true;
  return false;
}

void findUpdates(Lowering *l, MlirOperation graph) {
  OpList ops = opsWithin(l->pool->arena, graph);
  for (int i = ops.count - 1; i > 0; i--) {
    MlirOperation op = ops.items[i], parent = mlirOperationGetParentOperation(op);
    const OpInfo *info = findOp(opName(op));
    bool isMarked = tableGet(&l->updates, op.ptr);
    bool yieldsUpdates =
        opIs(op, "fuse.yield") && (opIs(parent, "fuse.while") || tableGet(&l->updates, parent.ptr));
    bool passesOn = isMarked && (opIs(op, "fuse.while") || (info && (info->isView || isScatter(info))));
    if (opIs(op, "fuse.write") || yieldsUpdates || passesOn)
      for (int j = 0; j < operandCount(op); j++) markProducer(l, operandAt(op, j));
  }
}
