// Reductions over bags: rows whose numbers, and how many there are, are data.
#pragma once

#include "pipeline/schedule/strategy.h"

/// In rows. Passes over a longer bag keep enough loads in flight.
static const double SHORT_BAG = 8;

/// The most vectors, up to `most`, that divide a row and can have a total each; or 0.
int64_t bagTotals(const Program *p, int64_t most);
/// As many as suit the registers, so that a bag takes few passes; or 0 if unrolling reaches that.
int64_t usualBagTotals(const Program *p);
/// Gives each of `count` neighbouring vectors a store, and so a total, of its own.
void spreadColumns(Program *p, Phase *phase, int64_t count);
/// No hardware knows the next row, so each is fetched ahead. The phase must have been unrolled.
void prefetchGatheredRows(const Schedule *s, Phase *phase);
