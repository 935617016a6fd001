// Reads a factor of a contraction as small whole numbers, with zero points and scales that its sum does not
// vary.
#pragma once

#include "pipeline/arrange/arrange.h"
#include "pipeline/linalg/intervals.h"
#include "pipeline/linalg/trace.h"

typedef struct {
  Place value;
  bool isSubtracted;
} Addend;

/// The factor is `(level + addends) * scales`. The last two are in the contraction's loops.
typedef struct {
  Access operand;
  /// In the operand's dimensions. Without a level, its elements are the levels.
  Place level;
  bool isUnsigned; ///< How the elements are then read.
  Place guard;     ///< If set, the factor is 0 wherever this is false.
  Interval values; ///< Of the level.
  LIST(Addend) addends;
  LIST(Place) scales;
} Levels;

/// `factor` is a value in the contraction's body. False unless its levels fit in a byte.
bool readLevels(Arranger *r, const ContractionOp *product, MlirValue factor, Levels *levels);
/// Of the sum of the addends.
Interval addendsOf(Arranger *r, const Levels *levels);
