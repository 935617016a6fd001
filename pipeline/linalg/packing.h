// How an operand of a contraction lies in panels. fuse-arrange writes it, and the schedule `gemm` reads it.
#pragma once

#include "dialect/glue.h"
#include "dialect/ir.h"

/// On the view through which a contraction reads a packed tensor.
#define PACKING_ATTRIBUTE "fuse.packing"

/// The tensor is `[batch..., panel, K..., nr]`, with zeros after the last column. It has no `nr` if it is not
/// packed.
typedef struct {
  int64_t nr;
} Packing;

static inline void setPacking(MlirOperation view, Packing packing) {
  setAttribute(view, PACKING_ATTRIBUTE, gluePackingGet(mlirOperationGetContext(view), packing.nr));
}

static inline Packing packingOf(MlirOperation view) {
  return (Packing){gluePackingWidth(attributeOf(view, PACKING_ATTRIBUTE))};
}
