// Attention, however it is written: `sum(softmax(score) * value)` over keys, where the score follows element
// by element from `sum(query * key)`.
#pragma once

#include "pipeline/linalg/trace.h"

/// Places are in the loops of the result's dimensions, then one over the keys, and one over their features.
typedef struct {
  const Structured *result; ///< The last op, which may be a view or a cast.
  const Shape *shape;
  Expr keys, depth; ///< The two further loops.
  LoopSet rows;     ///< The result's dimensions along which scores vary. The others are its features.
  Place query, key, score, value;
  Place shift, total; ///< What is subtracted from the scores, and what the weights are divided by.
  Access product;
  bool shiftsSafely;           ///< Where all scores are minus infinity, the shift is 0.
  bool replacesZero;           ///< A total of 0 is taken for 1.
  bool isNormalizedFirst;      ///< The weights are divided before they meet the values.
  const Structured *statistic; ///< The op that gives `log(total) + shift`, or null.
  OpList inner;                ///< The ops from the products to the result, which nothing else needs.
  Table isInner;
} Attention;

/// In recognize.c.
bool recognizeAttention(Analysis *a, const Structured *result, Attention *found);
