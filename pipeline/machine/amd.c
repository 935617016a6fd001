// AMD's Zen.
#include "pipeline/machine/families.h"

/// Up to Zen 3, on which it was measured.
const Family ZEN = {
    .caches = {.l1Bytes = 16 << 10,
               .l2Bytes = 256 << 10,
               .streamAhead = 2048,
               .panelAhead = 1024,
               .longestRowAhead = 4 << 10,
               .followsStreams = true},
    .pipes = {.fmasPerCycle = 2, .fmaLatency = 4, .loadsPerCycle = 2, .l2BytesPerCycle = 32},
    .costs = {.transpose = 5,
              .horizontalSum = 12,
              .gather = 3,
              .nearbyGather = 1.5,
              .farGather = 6,
              .scatter = 4,
              .weightRead = 10,
              .transform = 15,
              .maskedStore = 42,
              .tinyBody = 32,
              .functionBody = 48},
    .blocking = {.kc = 1024,
                 .cachedMc = 48,
                 .streamedMc = 256,
                 .copiedMc = 1024,
                 .transposed = {32, 128},
                 .largeTransposed = {64, 256},
                 .columnRows = 8},
};

static const DotInstruction DOTS[] = {
    // It takes as long as one FMA.
    {"llvm.x86.avx512bf16.dpbf16ps.512", "avx512bf16", 512, FUSE_BF16, FUSE_BF16, FUSE_F32, 2, true, false},
    {0},
};

/// Zen 4 and later, with AVX-512. Measured on Zen 5.
const Family ZEN4 = {
    .caches = {.l1Bytes = 16 << 10,
               .l2Bytes = 256 << 10,
               .streamAhead = 4096,
               .panelAhead = 1024,
               .longestRowAhead = 256 << 10,
               .followsStreams = true},
    .pipes = {.fmasPerCycle = 2, .fmaLatency = 4, .loadsPerCycle = 2, .l2BytesPerCycle = 32},
    .costs = {.transpose = 5,
              .horizontalSum = 12,
              .gather = 3,
              .nearbyGather = 1.5,
              .farGather = 3,
              .scatter = 4,
              .weightRead = 20,
              .transform = 22,
              .maskedStore = 2,
              .tinyBody = 16,
              .functionBody = 48},
    .blocking = {.kc = 1024,
                 .cachedMc = 48,
                 .streamedMc = 256,
                 .copiedMc = 1024,
                 .transposed = {16, 256},
                 .largeTransposed = {64, 1024},
                 .columnRows = 16},
    .dots = DOTS,
};
