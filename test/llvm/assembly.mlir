// Assembly is printed even for a CPU that cannot run here, which then makes fuse-run fail.
// RUN: fuse-run %s --print assembly --cpu skylake-avx512 > %t.avx512 || true
// RUN: fuse-run %s --print assembly --cpu haswell > %t.avx2 || true
// RUN: fuse-run %s --print assembly --cpu aarch64 > %t.neon || true
// RUN: FileCheck %s --check-prefix=AVX512 < %t.avx512
// RUN: FileCheck %s --check-prefix=AVX2 --implicit-check-not=zmm < %t.avx2
// RUN: FileCheck %s --check-prefix=NEON < %t.neon
// RUN: %if x86_64 %{ not fuse-run %s --cpu aarch64 2>&1 | FileCheck %s --check-prefix=FOREIGN %}

// AVX512: vaddps{{.*}}zmm
// AVX512: {%k{{[1-7]}}}
// AVX2: vaddps{{.*}}ymm
// AVX2: vmaskmovps
// NEON: fadd v{{[0-9]+}}.4s
// FOREIGN: cannot run here

!t = !fuse.tensor<[n], f32>

fuse.graph @main(%x: !t, %y: !t) -> !t {
  %sum = fuse.add %x, %y : (!t, !t) -> !t
  fuse.return %sum : !t
}
