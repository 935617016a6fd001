// The C header of an export.
#pragma once

#include "jit/export.h"

/// With an underscore for each character that an identifier cannot have.
const char *identifierFor(Arena *arena, const char *name);
/// `prefix` is such an identifier, and starts the names that the header declares.
Text headerOf(const Export *e, const char *prefix);
