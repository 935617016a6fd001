// The CPU features that generated code may use, by LLVM's names. A target has no others, so this one table
// tells whether code can run here, be it compiled in this process or exported.
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool isKnownFeature(const char *name, size_t length);
/// False for a feature that is not known.
bool hostHasFeature(const char *name, size_t length);
/// The most telling of the known features in a list that this CPU lacks, or null. Commas separate the names;
/// each may follow a `+`, or a `-` if it is not needed.
const char *missingFeature(const char *features);
