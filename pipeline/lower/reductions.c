// Lowerings of reductions.
#include "pipeline/lower/lowering.h"

static Tensor reduceInput(Lowering *l, DType as, Reducer reducer) {
  return reduceTensor(l, operand(l, "input"), reducedDims(l->node), as, reducer);
}

void lowerSum(Lowering *l) { yieldTensor(l, reduceInput(l, resultType(l, 0)->dtype, REDUCE_SUM)); }
void lowerProd(Lowering *l) { yieldTensor(l, reduceInput(l, resultType(l, 0)->dtype, REDUCE_PRODUCT)); }
void lowerAmax(Lowering *l) { yieldTensor(l, reduceInput(l, resultType(l, 0)->dtype, REDUCE_MAX)); }
void lowerAmin(Lowering *l) { yieldTensor(l, reduceInput(l, resultType(l, 0)->dtype, REDUCE_MIN)); }
void lowerAny(Lowering *l) { yieldTensor(l, reduceInput(l, FUSE_BOOL, REDUCE_MAX)); }
void lowerAll(Lowering *l) { yieldTensor(l, reduceInput(l, FUSE_BOOL, REDUCE_MIN)); }

Tensor meanOf(Lowering *l, const Tensor *input, DimSet dims, DType as) {
  Tensor sum = reduceTensor(l, input, dims, as, REDUCE_SUM);
  Nest nest = beginNest(l->function, sum.shape);
  Scalar total = readHere(&nest, &sum, sum.dtype);
  Scalar count = readIndex(&nest, reducedCount(l, &input->shape, dims), sum.dtype);
  return mapResult(&nest, scalarDivide(&nest.b, total, count));
}

void lowerMean(Lowering *l) {
  yieldTensor(l, meanOf(l, operand(l, "input"), reducedDims(l->node), computeType(resultType(l, 0)->dtype)));
}

static Tensor sumDistances(Lowering *l, const Tensor *input, const Tensor *centre, DimSet dims,
                           bool squared) {
  Nest nest = beginReduction(l, &input->shape, dims);
  Scalar x = readHere(&nest, input, centre->dtype);
  Scalar distance = scalarSubtract(&nest.b, x, readHere(&nest, centre, centre->dtype));
  return reduceResult(&nest, squared ? scalarMultiply(&nest.b, distance, distance) : distance, REDUCE_SUM);
}

void centredMoments(Lowering *l, const Tensor *input, DimSet dims, DType as, Tensor *mean, Tensor *squares) {
  *mean = meanOf(l, input, dims, as);
  *squares = sumDistances(l, input, mean, dims, true);
}

/// The same sum in one pass over the input. Centring on the first element loses at most log2(count)
/// bits to cancellation, and f64 has 29 to spare over the narrower floats that this is used for.
static Tensor squaresInOnePass(Lowering *l, const Tensor *input, DimSet dims) {
  Shape kept = input->shape;
  for (int i = 0; i < kept.rank; i++)
    if (dims >> i & 1) kept.sizes[i] = exprConstant(l->pool, 1);
  Nest nest = beginNest(l->function, kept);
  Tensor centre = mapResult(&nest, readInside(&nest, input, nest.index, scalarLiteral(&nest.b, FUSE_F64, 0)));
  Tensor sums = sumDistances(l, input, &centre, dims, false);
  Tensor squares = sumDistances(l, input, &centre, dims, true);

  nest = beginNest(l->function, kept);
  Builder *b = &nest.b;
  Scalar sum = readHere(&nest, &sums, FUSE_F64);
  Scalar shift = scalarDivide(b, sum, readIndex(&nest, reducedCount(l, &input->shape, dims), FUSE_F64));
  Scalar excess = scalarMultiply(b, sum, shift);
  Scalar centred = scalarSubtract(b, readHere(&nest, &squares, FUSE_F64), excess);
  return mapResult(&nest, scalarMaximum(b, centred, scalarLiteral(b, FUSE_F64, 0)));
}

void lowerVar(Lowering *l) {
  const Tensor *input = operand(l, "input"), *correction = operand(l, "correction");
  DimSet dims = reducedDims(l->node);
  Tensor mean, squares;
  if (input->dtype == FUSE_F64) centredMoments(l, input, dims, FUSE_F64, &mean, &squares);
  else squares = squaresInOnePass(l, input, dims);
  Nest nest = beginNest(l->function, squares.shape);
  Builder *b = &nest.b;
  Scalar count = readIndex(&nest, reducedCount(l, &input->shape, dims), FUSE_F64);
  count = scalarSubtract(b, count,
                         correction ? readHere(&nest, correction, FUSE_F64) : scalarLiteral(b, FUSE_F64, 1));
  count = scalarMaximum(b, count, scalarLiteral(b, FUSE_F64, 0));
  yieldTensor(l, mapResult(&nest, scalarDivide(b, readHere(&nest, &squares, FUSE_F64), count)));
}

/// The least position that holds the extreme value. With a NaN, that is NaN, and only NaNs match.
static void lowerPosition(Lowering *l, Reducer reducer) {
  const Tensor *input = operand(l, "input");
  DimSet dims = reducedDims(l->node);
  Tensor extreme = reduceInput(l, input->dtype, reducer);
  Nest nest = beginReduction(l, &input->shape, dims);
  Builder *b = &nest.b;
  Expr position = exprConstant(l->pool, 0);
  for (int i = 0; i < input->shape.rank; i++)
    if (dims >> i & 1) position = exprAdd(exprMultiply(position, input->shape.sizes[i]), nest.index[i]);
  DType dtype = position->high < INT32_MAX ? FUSE_I32 : FUSE_I64;
  Scalar x = readHere(&nest, input, extreme.dtype);
  Scalar matches = scalarEqual(b, x, readHere(&nest, &extreme, extreme.dtype));
  if (isFloat(x.type)) matches = scalarOr(b, matches, scalarNotEqual(b, x, x));
  Scalar here = readIndex(&nest, position, dtype);
  yieldTensor(
      l, reduceResult(&nest, scalarWhere(b, matches, here, identityOf(b, dtype, REDUCE_MIN)), REDUCE_MIN));
}

void lowerArgmax(Lowering *l) { lowerPosition(l, REDUCE_MAX); }
void lowerArgmin(Lowering *l) { lowerPosition(l, REDUCE_MIN); }
