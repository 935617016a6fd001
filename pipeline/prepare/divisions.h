// Integer divisions, which trap where MLIR leaves them undefined.
#pragma once

#include "dialect/builder.h"

/// Asserts that each divisor within `root`, which may be the division itself, is not zero.
void checkDivisors(Arena *arena, MlirOperation root);
/// Has the least integer over -1 wrap, as it does in vector code.
void wrapQuotients(Arena *arena, MlirOperation root);
