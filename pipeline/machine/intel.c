// Intel's cores from Haswell on, and any x86-64 CPU with no page of its own. Measured on Ice Lake.
//
// Those with `vdpbf16ps` take longer for it than for two multiplications, so it is not listed.
#include "pipeline/machine/families.h"

const Family INTEL = {
    .caches = {.l1Bytes = 16 << 10,
               .l2Bytes = 256 << 10,
               .streamAhead = 2048, // From 1024 to 4096 measure alike.
               .panelAhead = 1024,
               .longestRowAhead = 256 << 10,
               .followsStreams = false},
    .pipes = {.fmasPerCycle = 2, .fmaLatency = 4, .loadsPerCycle = 2, .l2BytesPerCycle = 32},
    .costs = {.transpose = 5,
              .horizontalSum = 12,
              .gather = 3,
              .nearbyGather = 1.5,
              .farGather = 3,
              .scatter = 4,
              .weightRead = 20,
              .transform = 22,
              .maskedStore = 3,
              .tinyBody = 16,
              .functionBody = 16},
    .blocking = {.kc = 1024,
                 .cachedMc = 48,
                 .streamedMc = 256,
                 .copiedMc = 1024,
                 .transposed = {16, 256},
                 .largeTransposed = {64, 1024},
                 .columnRows = 8},
};
