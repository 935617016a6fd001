// How values are held in terms and in memory, where that differs from their types.
#pragma once

#include "pipeline/terms/term.h"

/// i16 for a 16-bit float, i64 for `index`, and otherwise the type itself.
MlirType heldType(MlirType type);
/// The same, but i8 for i1.
MlirType memoryType(MlirType type);
bool isNarrowFloatType(MlirType type);

/// From a held value of `type` to f32, if that is a 16-bit float; and back, rounding to nearest even.
Term widen(Terms *t, Term x, MlirType type);
/// What `x` was widened from, if that is a bf16; otherwise null.
Term bitsOfBf16(Term x);
Term narrow(Terms *t, Term x, MlirType type);
/// The f32 that `x` is, after it was rounded to 16 bits and widened again; otherwise `x`.
Term beforeRounding(Terms *t, Term x);

Term heldConstant(Terms *t, MlirAttribute value);
Term fromMemory(Terms *t, Term loaded, MlirType type);
Term toMemory(Terms *t, Term value);
