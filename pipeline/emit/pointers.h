// Pointers, calls and function definitions, for the code that the runtime calls and that calls it.
#pragma once

#include "dialect/builder.h"

/// The functions that a module has declared.
typedef struct {
  MlirOperation module;
  Table declared;
} Externals;

Externals externalsOf(Arena *arena, MlirOperation module);
/// Declares the function on first use. `result` may be null.
MlirValue callExternal(Builder *b, Externals *externals, const char *name, MlirType result, Values arguments);

/// Appends a `func.func` with this body, which returns nothing, to the module.
MlirOperation defineFunction(Builder *body, MlirOperation module, const char *name);

MlirType pointerType(const Builder *b);
/// `&base[index]`; a vector of pointers if `index` is a vector.
MlirValue elementPointer(Builder *b, MlirValue base, MlirType element, MlirValue index);
/// Both are aligned as one element is.
MlirValue loadFrom(Builder *b, MlirValue pointer, MlirType type);
void storeTo(Builder *b, MlirValue pointer, MlirValue value);
/// Word `index` of an array of 64-bit words.
MlirValue loadWord(Builder *b, MlirValue words, int index, MlirType type);
