// A product with frozen weights, together with the ops after it that scale and shift each column by what is
// frozen too: a bias, a batch norm, or both.
#pragma once

#include "pipeline/arrange/arrange.h"
#include "pipeline/linalg/trace.h"

/// `y = y op operand`, from the sum onward.
typedef struct {
  const char *name;
  Place operand;
} Adjustment;

/// Places are in the loops of the product.
typedef struct {
  Product product;
  Access sums;
  MlirOperation last; ///< It gives the adjusted sums, in the product's shape, and perhaps in a narrower type.
  LIST(Adjustment) adjustments;
  bool scales;
  MlirLocation origin;
} Projection;

bool findProjection(Arranger *r, MlirOperation op, Projection *found);
