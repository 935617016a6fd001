// The instructions that add several products of integers to each lane, best first.
#include "pipeline/machine/families.h"

#define X86(name) "llvm.x86." name
#define NEON(name) "llvm.aarch64.neon." name ".v4i32.v16i8"

const DotInstruction INTEGER_DOTS[] = {
    {X86("avx512.vpdpbusd.512"), "avx512vnni", 512, FUSE_U8, FUSE_I8, FUSE_I32, 4, true, false},
    {X86("avx512.vpdpbusd.256"), "avxvnni", 256, FUSE_U8, FUSE_I8, FUSE_I32, 4, true, false},
    {X86("avx512.pmaddw.d.512"), "avx512bw", 512, FUSE_I16, FUSE_I16, FUSE_I32, 2, false, false},
    {X86("avx2.pmadd.wd"), "avx2", 256, FUSE_I16, FUSE_I16, FUSE_I32, 2, false, false},
    // Every x86-64 has SSE2, so LLVM does not always list it.
    {X86("sse2.pmadd.wd"), "sse", 128, FUSE_I16, FUSE_I16, FUSE_I32, 2, false, false},
    // These saturate, so they serve only factors that are known to be small.
    {X86("avx512.pmaddubs.w.512"), "avx512bw", 512, FUSE_U8, FUSE_I8, FUSE_I16, 4, false, false},
    {X86("avx2.pmadd.ub.sw"), "avx2", 256, FUSE_U8, FUSE_I8, FUSE_I16, 4, false, false},
    {X86("ssse3.pmadd.ub.sw.128"), "ssse3", 128, FUSE_U8, FUSE_I8, FUSE_I16, 4, false, false},
    {NEON("sdot"), "dotprod", 128, FUSE_I8, FUSE_I8, FUSE_I32, 4, true, false},
    {NEON("usdot"), "i8mm", 128, FUSE_U8, FUSE_I8, FUSE_I32, 4, true, false},
    {NEON("smmla"), "i8mm", 128, FUSE_I8, FUSE_I8, FUSE_I32, 8, true, true},
    {NEON("usmmla"), "i8mm", 128, FUSE_U8, FUSE_I8, FUSE_I32, 8, true, true},
    {0},
};
