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
  ContractionOp product;
  Access sums;
  Access last;   ///< The adjusted sums, perhaps in another shape or a narrower type.
  Access source; ///< The sums in the loops of that shape.
  LIST(Adjustment) adjustments;
  bool scales;
  MlirLocation origin;
} Projection;

bool findProjection(Arranger *r, MlirOperation op, Projection *found);
