// Whole vectors of the target's width, then a masked tail.
// DEFINE: %{vectorize} = --fuse-lower --fuse-prepare-linalg --fuse-form-kernels --fuse-bufferize --fuse-vectorize
// RUN: fuse-opt %s --fuse-set-target=cpu=skylake-avx512 %{vectorize} | FileCheck %s -D#LANES=16
// RUN: fuse-opt %s --fuse-set-target=cpu=haswell %{vectorize} | FileCheck %s -D#LANES=8
// RUN: fuse-opt %s --fuse-set-target=cpu=aarch64 %{vectorize} | FileCheck %s -D#LANES=4

// CHECK: vector_bits = [[#mul(LANES, 32)]]
// CHECK: scf.for
// CHECK:   arith.addf {{.*}} : vector<{{[0-9]+}}xf32>
// CHECK:   llvm.store
// CHECK: llvm.intr.masked.store {{.*}} vector<[[#LANES]]xf32>

!t = !fuse.tensor<[n], f32>

fuse.graph @main(%x: !t, %y: !t) -> !t {
  %sum = fuse.add %x, %y : (!t, !t) -> !t
  fuse.return %sum : !t
}
