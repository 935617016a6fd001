// The instructions of x86-64 that LLVM would not choose by itself. Operands are vectors of whole registers.
#pragma once

#include "pipeline/emit/emit.h"

/// Whether `x` is a vector, on a CPU with AVX-512. The next three need that.
bool isForAvx512(const Emitter *e, MlirValue x);
/// x * 2^n, for a whole f32 `n`.
MlirValue scaleByPowerOfTwo(Emitter *e, Builder *b, MlirValue x, MlirValue n);
/// The mantissa of a positive `x`, between 3/4 and 3/2, and its power of two. A negative one gives NaN.
MlirValue splitFloat(Emitter *e, Builder *b, MlirValue x, MlirValue *power);
/// As below, from a table of two registers.
MlirValue permuteRegisterPairs(Emitter *e, Builder *b, MlirValue low, MlirValue high, MlirValue lanes);

bool canPermute(const Emitter *e);
/// Picks f32 lanes within each register of `table`. Only the low bits of `lanes` count.
MlirValue permuteRegisters(Emitter *e, Builder *b, MlirValue table, MlirValue lanes);
