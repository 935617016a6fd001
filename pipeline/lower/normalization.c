// Lowerings of softmax and of layer and batch normalization.
#include "pipeline/lower/lowering.h"

#include <math.h>

static Tensor mapMath(Lowering *l, const Tensor *tensor, const char *function) {
  Nest nest = beginNest(l->function, tensor->shape);
  return mapResult(&nest, scalarMath(&nest.b, function, readHere(&nest, tensor, tensor->dtype)));
}

Softmax softmaxParts(Lowering *l, const Tensor *input, DimSet dims, const Tensor *greatest) {
  Softmax parts;
  Nest nest = beginNest(l->function, input->shape);
  Scalar x = readHere(&nest, input, greatest->dtype);
  parts.shifted = mapResult(&nest, scalarSubtract(&nest.b, x, readHere(&nest, greatest, x.type)));
  parts.weights = mapMath(l, &parts.shifted, "math.exp");
  parts.total = reduceTensor(l, &parts.weights, dims, x.type, REDUCE_SUM);
  return parts;
}

/// The maximum may skip NaN, which is quicker, since a NaN reaches every result through the sum.
static Softmax softmaxAlong(Lowering *l, const Tensor *input, int dim) {
  Nest nest = beginReduction(l, &input->shape, 1U << dim);
  Scalar x = readHere(&nest, input, computeType(input->dtype));
  MlirAttribute least = mlirFloatAttrDoubleGet(nest.b.context, typeOf(x.value), -INFINITY);
  Tensor greatest = {
      .value = finishReduction(&nest, x.value, "arith.maxnumf", least), .dtype = x.type, .shape = nest.shape};
  return softmaxParts(l, input, 1U << dim, &greatest);
}

Tensor softmax(Lowering *l, const Tensor *input, int dim, MlirType type) {
  Softmax parts = softmaxAlong(l, input, dim);
  DType dtype = parts.total.dtype;
  Nest nest = beginNest(l->function, parts.total.shape);
  Scalar total = readHere(&nest, &parts.total, dtype);
  Tensor scale = mapResult(&nest, scalarDivide(&nest.b, scalarLiteral(&nest.b, dtype, 1), total));
  nest = beginNest(l->function, input->shape);
  nest.type = type;
  Scalar weight = readHere(&nest, &parts.weights, dtype);
  weight = scalarMultiply(&nest.b, weight, readHere(&nest, &scale, dtype));
  return mapResult(&nest, scalarCast(&nest.b, weight, input->dtype));
}

void lowerSoftmax(Lowering *l) {
  yieldTensor(l, softmax(l, operand(l, "input"), nodeDim(l->node), (MlirType){0}));
}

void lowerLogSoftmax(Lowering *l) {
  Softmax parts = softmaxAlong(l, operand(l, "input"), nodeDim(l->node));
  Tensor logarithm = mapMath(l, &parts.total, "math.log");
  Nest nest = beginResult(l);
  Scalar shifted = readHere(&nest, &parts.shifted, logarithm.dtype);
  yieldElement(l, &nest, scalarSubtract(&nest.b, shifted, readHere(&nest, &logarithm, logarithm.dtype)));
}

static Scalar reciprocalDeviation(Lowering *l, Builder *b, Scalar variance) {
  Scalar padded = scalarAdd(b, variance, scalarLiteral(b, variance.type, nodeReal(l->node, "eps")));
  Scalar deviation = scalarMath(b, "math.sqrt", padded);
  return scalarDivide(b, scalarLiteral(b, variance.type, 1), deviation);
}

/// Applies `combine` with an optional operand, read at the positions before `end`.
static Scalar applyOperand(Lowering *l, Nest *nest, Scalar x, Scalar (*combine)(Builder *, Scalar, Scalar),
                           const char *name, const Expr *end) {
  return operand(l, name) ? combine(&nest->b, x, readBroadcast(nest, operand(l, name), end, x.type)) : x;
}

void lowerLayerNorm(Lowering *l) {
  const Tensor *input = operand(l, "input");
  DType dtype = computeType(input->dtype);
  int rank = input->shape.rank;
  DimSet dims = (1U << rank) - (1U << (rank - nodeLength(l->node, "shape")));
  Tensor mean, squares;
  centredMoments(l, input, dims, dtype, &mean, &squares);

  Nest nest = beginNest(l->function, squares.shape);
  Scalar count = readIndex(&nest, reducedCount(l, &input->shape, dims), dtype);
  Scalar variance = scalarDivide(&nest.b, readHere(&nest, &squares, dtype), count);
  Tensor scale = mapResult(&nest, reciprocalDeviation(l, &nest.b, variance));

  nest = beginResult(l);
  Scalar x = readHere(&nest, input, dtype);
  x = scalarSubtract(&nest.b, x, readHere(&nest, &mean, dtype));
  x = scalarMultiply(&nest.b, x, readHere(&nest, &scale, dtype));
  x = applyOperand(l, &nest, x, scalarMultiply, "weight", nest.index + rank);
  yieldElement(l, &nest, applyOperand(l, &nest, x, scalarAdd, "bias", nest.index + rank));
  yieldTensor(l, mean);
  yieldTensor(l, scale);
}

void lowerBatchNorm(Lowering *l) {
  const Tensor *input = operand(l, "input"), *variance = operand(l, "variance");
  DType dtype = computeType(input->dtype);
  Nest nest = beginNest(l->function, variance->shape);
  Scalar factor = reciprocalDeviation(l, &nest.b, readHere(&nest, variance, dtype));
  Tensor scale = mapResult(&nest, applyOperand(l, &nest, factor, scalarMultiply, "weight", nest.index + 1));

  nest = beginResult(l);
  const Expr *channelEnd = nest.index + 2;
  Scalar x = applyOperand(l, &nest, readHere(&nest, input, dtype), scalarSubtract, "mean", channelEnd);
  x = scalarMultiply(&nest.b, x, readBroadcast(&nest, &scale, channelEnd, dtype));
  yieldElement(l, &nest, applyOperand(l, &nest, x, scalarAdd, "bias", channelEnd));
}
