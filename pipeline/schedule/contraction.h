// What the strategies for contractions share. Each sums a tile in registers, and most store it to scratch
// space and leave whatever consumes the sums to an epilogue with loops of its own.
#pragma once

#include "pipeline/machine/tile_shape.h"
#include "pipeline/schedule/strategy.h"
#include "pipeline/terms/access.h"

/// As in BLAS, a dot product is one running sum, unless it is longer than this.
enum { MAX_RUNNING_SUM = 1 << 14 };
/// At any sizes: accuracy must not depend on their hints.
static inline bool mayBeLong(Term sum) {
  return flatExtent(sum->over.items[0]->pool, sum->over)->high > MAX_RUNNING_SUM;
}

/// A reduction in which two streams meet.
typedef struct {
  Term sum;
  Term left, right; ///< The factors. Rows reuse the right one, and columns the left.
} Contraction;

/// Matches a program whose one reduction is over every shared loop, and has two streams. Returns null, or why
/// it is not one.
const char *findContraction(const Program *p, Contraction *c);
/// The same, where the streams may meet in a reduction inside `sum`.
const char *findGroupedContraction(const Program *p, Contraction *c);
/// As the first, where its loops are to be cut into tiles with `neededLoops` more.
const char *findTileable(const Program *p, int neededLoops, Contraction *c);
/// Whether the factors are simply multiplied, and the products added.
bool isSumOfProducts(const Contraction *c);
