// AArch64 with NEON. The pipes are those of LLVM's scheduling models. No hardware was timed, so the other
// figures are those of x86-64.
#include "pipeline/machine/families.h"

/// Neoverse N1 and N2, Cortex-A, and any CPU with no page of its own.
const Family ARM_TWO_PIPES = {
    .caches = {.l1Bytes = 16 << 10,
               .l2Bytes = 256 << 10,
               .streamAhead = 2048,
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
              .maskedStore = 16,
              .tinyBody = 16,
              .functionBody = 16},
    .blocking = {.kc = 1024,
                 .cachedMc = 48,
                 .streamedMc = 256,
                 .copiedMc = 1024,
                 .transposed = {16, 256},
                 .largeTransposed = {64, 1024}},
};

/// Neoverse V1 and V2, Cortex-X, and Apple's cores.
const Family ARM_FOUR_PIPES = {
    .caches = {.l1Bytes = 16 << 10,
               .l2Bytes = 256 << 10,
               .streamAhead = 2048,
               .panelAhead = 1024,
               .longestRowAhead = 256 << 10,
               .followsStreams = false},
    .pipes = {.fmasPerCycle = 4, .fmaLatency = 4, .loadsPerCycle = 3, .l2BytesPerCycle = 32},
    .costs = {.transpose = 5,
              .horizontalSum = 12,
              .gather = 3,
              .nearbyGather = 1.5,
              .farGather = 3,
              .scatter = 4,
              .weightRead = 20,
              .transform = 22,
              .maskedStore = 16,
              .tinyBody = 16,
              .functionBody = 16},
    .blocking = {.kc = 1024,
                 .cachedMc = 48,
                 .streamedMc = 256,
                 .copiedMc = 1024,
                 .transposed = {16, 256},
                 .largeTransposed = {64, 1024}},
};
