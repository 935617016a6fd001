// A pass that is run too early names the one that must come first.
// DEFINE: %{prepare} = not fuse-opt %s --fuse-lower --fuse-prepare-linalg
// RUN: %{prepare} --fuse-bufferize 2>&1 | FileCheck %s -DFIRST=fuse-form-kernels
// RUN: %{prepare} --fuse-form-kernels --fuse-vectorize 2>&1 | FileCheck %s -DFIRST=fuse-bufferize
// RUN: %{prepare} --fuse-form-kernels --fuse-bufferize --fuse-vectorize --fuse-lower-calls 2>&1 \
// RUN:   | FileCheck %s -DFIRST=fuse-plan-memory
// RUN: %{prepare} --fuse-form-kernels --fuse-bufferize --fuse-plan-memory --fuse-lower-calls 2>&1 \
// RUN:   | FileCheck %s -DFIRST=fuse-vectorize

// CHECK: pass-order.mlir:{{.*}} error: {{.*}}; run {{.*}}[[FIRST]]

!t = !fuse.tensor<[4], f32>

fuse.graph @main(%x: !t) -> !t {
  %y = fuse.exp %x : (!t) -> !t
  fuse.return %y : !t
}
