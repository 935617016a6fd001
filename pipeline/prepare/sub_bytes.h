// Integers of 2 to 7 bits. Each is held in the low bits of a byte, as upstream's lowering stores it.
#pragma once

#include "dialect/builder.h"

bool isSubByte(MlirType element);
/// Has arithmetic on them work on bytes, between casts that vanish once their types have become i8. The other
/// bits of an operand are ignored, and those of a result are zeros.
void computeInBytes(Arena *arena, MlirOperation function);
