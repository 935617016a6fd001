// Takes apart a weight that is computed from a code.
#pragma once

#include "pipeline/terms/term.h"

/// Bits of `word`. Those above the field are zeros, unless they may be copies of its sign.
typedef struct {
  Term word;
  int shift, width;
  bool hasSign;
} BitField;

/// The weight is `(level * unit + zero) * scale + bias`, but for rounding. Any but the level may be null.
typedef struct {
  Term level;
  double unit;    ///< A power of two: a field is left where it lies in its word, which saves a shift.
  BitField field; ///< That the level is made of; or it has no width.
  Term zero, scale, bias;
} Code;

/// `shared` has the terms that neighbouring weights have in common.
Code readCode(Terms *t, Term weight, const Table *shared);
