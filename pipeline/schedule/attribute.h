// Schedules as `#fuse.schedule` attributes.
#pragma once

#include "pipeline/schedule/strategy.h"

/// On a `fuse.kernel`: a schedule for each of its parts.
#define SCHEDULES_ATTRIBUTE "schedules"

MlirAttribute writeSchedule(const Builder *b, const Schedule *s);
/// Returns null, or what is wrong with it. The schedule `default` has no strategy.
const char *readSchedule(const Program *p, MlirAttribute attribute, Schedule *s);
/// Such as `gemm, mr = 6`.
const char *scheduleString(Arena *arena, MlirAttribute attribute);
/// The same for a list, with semicolons.
const char *schedulesString(Arena *arena, MlirAttribute list);
/// The greatest value.
int64_t knobLimit(const Knob *knob);
