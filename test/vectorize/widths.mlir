// Whole vectors of the target's width, then a tail. That is stored in pieces where a masked store is slow.
// DEFINE: %{vectorize} = --fuse-lower --fuse-prepare-linalg --fuse-form-kernels --fuse-bufferize --fuse-vectorize
// RUN: fuse-opt %s --fuse-set-target=cpu=skylake-avx512 %{vectorize} | FileCheck %s -D#LANES=16 --check-prefixes=CHECK,MASKS
// RUN: fuse-opt %s --fuse-set-target=cpu=haswell %{vectorize} | FileCheck %s -D#LANES=8 --check-prefixes=CHECK,MASKS
// RUN: fuse-opt %s --fuse-set-target=cpu=aarch64 %{vectorize} | FileCheck %s -D#LANES=4 --check-prefixes=CHECK,PIECES
// RUN: fuse-opt %s --fuse-set-target=cpu=znver3 %{vectorize} | FileCheck %s -D#LANES=8 --check-prefixes=CHECK,PIECES

// CHECK: vector_bits = [[#mul(LANES, 32)]]
// CHECK: scf.for
// CHECK:   arith.addf {{.*}} : vector<{{[0-9]+}}xf32>
// CHECK:   llvm.store
// MASKS: llvm.intr.masked.store {{.*}} vector<[[#LANES]]xf32>
// PIECES: llvm.store {{.*}} vector<2xf32>
// PIECES: llvm.store {{.*}} vector<1xf32>
// PIECES-NOT: masked.store

!t = !fuse.tensor<[n], f32>

fuse.graph @main(%x: !t, %y: !t) -> !t {
  %sum = fuse.add %x, %y : (!t, !t) -> !t
  fuse.return %sum : !t
}
