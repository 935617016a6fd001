// AMD's Zen. Measured on Zen 3 with AVX2, and on Zen 5 with AVX-512.
#include "pipeline/machine/families.h"

static const DotInstruction DOTS[] = {
    {"vdpbf16ps", "avx512bf16", FUSE_BF16, FUSE_BF16, FUSE_F32, 2}, // It takes as long as one FMA.
    {0},
};

const Family ZEN = {
    .caches = {.l1Bytes = 16 << 10,
               .l2Bytes = 256 << 10,
               .streamAhead = 2048,
               .panelAhead = 1024,
               .followsStreams = true},
    .pipes = {.fmasPerCycle = 2, .fmaLatency = 4, .loadsPerCycle = 2, .l2BytesPerCycle = 32},
    .costs = {.transpose = 5,
              .horizontalSum = 12,
              .gather = 3,
              .nearbyGather = 1.5,
              .scatter = 4,
              .weightRead = 20,
              .transform = 50},
    .blocking = {.kc = 1024, .cachedMc = 48, .streamedMc = 256, .copiedMc = 1024},
    .dots = DOTS,
};
