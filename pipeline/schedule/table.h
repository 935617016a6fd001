// Schedules that are given from outside the kernels, as a dictionary from a kernel's name to its `schedules`.
// A name is a key, or `kernel` and the number that explanations show.
#pragma once

#include "pipeline/linalg/function.h"

/// On a module.
#define TABLE_ATTRIBUTE "fuse.schedules"
#define NUMBER_PREFIX "kernel"

/// A kernel on buffers, and its names.
typedef struct {
  MlirOperation op;
  int number;
  const char *key;
} NamedKernel;
typedef LIST(NamedKernel) NamedKernels;

/// These emit an error before they return false or null.
bool nameKernels(Arena *arena, MlirOperation module, MlirOperation function, NamedKernels *kernels);
/// `name` is for messages.
MlirAttribute parseScheduleTable(Arena *arena, MlirContext context, const char *text, const char *name);
/// Copies the entries of the module's table to the kernels that have no schedules, and removes the table.
bool applyScheduleTable(Arena *arena, MlirOperation module);
/// Adds to the module's table. Entries that it has stay as they are.
void extendScheduleTable(Arena *arena, MlirOperation module, MlirAttribute entries);
bool hasOnlyKeys(Arena *arena, MlirAttribute table);
