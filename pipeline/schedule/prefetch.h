// Software prefetches. The hardware's own stop at each page, and know nothing of the next row.
#pragma once

#include "pipeline/schedule/strategy.h"

/// The first knob of the strategies that stream through rows. `jumps` leaves out streams that run straight
/// on.
enum { PREFETCH };
#define PREFETCH_KNOB [PREFETCH] = {"prefetch", WORDS("none", "jumps", "all")}

enum { NO_STREAMS, JUMPING_STREAMS, ALL_STREAMS };

void completePrefetch(const Program *p, Schedule *s);
void addPrefetches(const Schedule *s, Phase *phase);
/// No hardware follows a column of lines, so a Transposition fetches the next block along it. If the loop
/// `along` is short, it fetches the next tile, which is `height` further on.
Expr aheadOfBlock(const KernelContext *kernel, Term load, Expr along, int64_t height);
/// While the phase's packing transposes a tile of `height` values of `row`, fetches that tile of its other
/// streams.
void prefetchWhileTransposing(const Schedule *s, Phase *phase, Expr row, int height);
