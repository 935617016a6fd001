// The schedules that the tuner tries: those that differ from a kernel's own in one choice.
#pragma once

#include "pipeline/schedule/versions.h"

/// The kernel's `schedules` attribute.
MlirAttribute writeSchedules(const Builder *b, const Selection *selection);
/// Other legal values of that attribute. Unless `mayRound`, they are meant to give the same bits.
AttributeList listCandidates(const Builder *b, const ScheduledKernel *scheduled, bool mayRound);
