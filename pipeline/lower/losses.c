// Lowerings of losses.
#include "pipeline/lower/lowering.h"

#include <string.h>

typedef Scalar (*Penalty)(Lowering *l, Builder *b, Scalar difference);

static void lowerLoss(Lowering *l, Penalty penalty) {
  const Tensor *input = operand(l, "input");
  const char *reduction = nodeString(l->node, "reduction", "mean");
  DType as = computeType(resultType(l, 0)->dtype);
  DimSet all = (1U << input->shape.rank) - 1;
  Nest nest = beginNest(l->function, input->shape);
  Scalar x = readHere(&nest, input, as);
  Scalar difference = scalarSubtract(&nest.b, x, readHere(&nest, operand(l, "target"), as));
  Tensor loss = mapResult(&nest, penalty(l, &nest.b, difference));
  if (strcmp(reduction, "mean") == 0) loss = meanOf(l, &loss, all, as);
  else if (strcmp(reduction, "sum") == 0) loss = reduceTensor(l, &loss, all, as, REDUCE_SUM);
  yieldTensor(l, loss);
}

static Scalar squared(Lowering *l, Builder *b, Scalar difference) {
  (void)l;
  return scalarMultiply(b, difference, difference);
}

static Scalar huber(Lowering *l, Builder *b, Scalar difference) {
  Scalar delta =
      scalarLiteral(b, difference.type, nodeHas(l->node, "delta") ? nodeReal(l->node, "delta") : 1);
  Scalar distance = scalarAbsolute(b, difference);
  Scalar slope = scalarMinimum(b, distance, delta);
  Scalar half = scalarMultiply(b, slope, scalarLiteral(b, slope.type, 0.5));
  return scalarMultiply(b, slope, scalarSubtract(b, distance, half));
}

void lowerMseLoss(Lowering *l) { lowerLoss(l, squared); }
void lowerHuberLoss(Lowering *l) { lowerLoss(l, huber); }
