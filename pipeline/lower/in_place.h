// Where a tensor's elements lie in memory that the graph replaces: a written input, or what a loop carries.
//
// A functional graph updates part of a tensor from the inside out: it takes views, scatters into the last,
// and scatters each result back into the view before. Knowing where each of those lies turns all of that into
// one scatter into the whole, which can be done in place.
#pragma once

#include "pipeline/lower/lowering.h"

typedef struct InPlaceDestination {
  Tensor whole;         ///< The version of the whole in which the tensor's elements are found.
  MlirValue base;       ///< An earlier version, which differs from it only in those elements.
  Expr index[MAX_RANK]; ///< In the whole, by the loops of a nest over the tensor.
  MlirLocation origin;  ///< Of the views on the way.
} InPlaceDestination;

/// Makes a tensor the whole that others can lie in.
Tensor asWhole(Lowering *l, Tensor tensor);
/// The tensor's value; that of the whole itself if it covers that, in the same order.
MlirValue settledValue(Lowering *l, const Tensor *tensor);

/// Notes in `l->updates` the nodes through which a graph's writes and loops get their new contents.
void findUpdates(Lowering *l, MlirOperation graph);

/// If the operand `source` lies at `index` of the operand `input` already, gives the node its result and
/// returns true.
bool yieldIfInPlace(Lowering *l, const Expr *index);
