// Writes the schedules of a module on buffers for people, and for the option that takes them back.
#pragma once

#include "dialect/ir.h"

/// These give the kernels their schedules first, and emit an error before they return false.
bool writeScheduleTable(Arena *arena, MlirOperation module, Text *out);
/// A table for each candidate, on a line of its own.
bool writeCandidates(Arena *arena, MlirOperation module, Text *out);
