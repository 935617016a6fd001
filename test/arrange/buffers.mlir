// RUN: fuse-opt %s --split-input-file --fuse-set-target=cpu=skylake-avx512 --fuse-lower --fuse-prepare-linalg \
// RUN:   --fuse-match-attention --fuse-arrange --fuse-form-kernels --fuse-bufferize --fuse-hoist-frozen \
// RUN:   | grep -E 'func.func|fuse.alloc|fuse.kernel' | FileCheck %s

// Panels are as wide as the register tile, and the last is padded.
// CHECK-LABEL: @fuse.run.packed
// CHECK-NEXT: fuse.alloc {fuse.kept} : !fuse.tensor<[4, 70, 64], f32>
// CHECK-NEXT: fuse.kernel {{.*}}fuse.once
// CHECK-NEXT: fuse.kernel
// CHECK-NOT: fuse.once
func.func @packed(%x: tensor<60x70xf32>, %w: tensor<70x250xf32> {fuse.frozen}, %start: tensor<60x250xf32>)
    -> tensor<60x250xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<60x70xf32>, tensor<70x250xf32>) outs(%start : tensor<60x250xf32>)
      -> tensor<60x250xf32>
  return %y : tensor<60x250xf32>
}

// -----

!image = !fuse.tensor<[1, 32, 6, 6], f32>
!mixing = !fuse.tensor<[32, 32, 1, 1], f32>
!taps = !fuse.tensor<[32, 1, 3, 3], f32>

// Channels come last between the layers, and no kernel only reorders or pads activations.
// CHECK-LABEL: @fuse.run.separable
// CHECK-NEXT: fuse.alloc {fuse.kept}
// CHECK-NEXT: fuse.once
// CHECK-NEXT: fuse.alloc : !fuse.tensor<[1, 32, 6, 6], f32, strides [{{.*}}, 1, 192, 32]>
// CHECK-NEXT: fuse.kernel
// CHECK-NEXT: fuse.alloc {fuse.kept}
// CHECK-NEXT: fuse.once
// CHECK-NEXT: fuse.kernel {{.*}} outs(%arg3
fuse.graph @separable(%x: !image, %w: !mixing {fuse.frozen}, %taps: !taps {fuse.frozen}) -> !image {
  %mixed = fuse.convolution %x, %w : (!image, !mixing) -> !image
  %positive = fuse.relu %mixed : (!image) -> !image
  %y = fuse.convolution %positive, %taps {padding = [1], groups = 32} : (!image, !taps) -> !image
  fuse.return %y : !image
}

// -----

!image = !fuse.tensor<[1, 64, 24, 24], f32>
!filters = !fuse.tensor<[64, 64, 3, 3], f32>

// CHECK-LABEL: @fuse.run.winograd
// CHECK: fuse.alloc {fuse.kept} : !fuse.tensor<[6, 6, 1, 64, 64], f32>
fuse.graph @winograd(%x: !image, %w: !filters {fuse.frozen}) -> !image {
  %y = fuse.convolution %x, %w {padding = [1]} : (!image, !filters) -> !image
  fuse.return %y : !image
}

// Weights that may change are packed at each call, and keep their rounding.
// CHECK-LABEL: @fuse.run.direct
// CHECK-NOT: fuse.once
// CHECK: fuse.alloc : !fuse.tensor<[1, 64, 3, 3, 64], f32>
// CHECK-NOT: fuse.once
fuse.graph @direct(%x: !image, %w: !filters) -> !image {
  %y = fuse.convolution %x, %w {padding = [1]} : (!image, !filters) -> !image
  fuse.return %y : !image
}

// -----

!row = !fuse.tensor<[100], f32>

// CHECK-LABEL: @fuse.run.constant_expression
// CHECK-NEXT: fuse.alloc {fuse.kept}
// CHECK-NEXT: fuse.once
// CHECK-NEXT: fuse.kernel {{.*}} outs(%arg2
fuse.graph @constant_expression(%x: !row, %w: !row {fuse.frozen}) -> !row {
  %raised = fuse.exp %w : (!row) -> !row
  %scale = fuse.tanh %raised : (!row) -> !row
  %y = fuse.mul %x, %scale : (!row, !row) -> !row
  fuse.return %y : !row
}

// -----

!tokens = !fuse.tensor<[1, 2, 500, 16], f32>

// No buffer holds the scores.
// CHECK-LABEL: @fuse.run.attention
// CHECK-NEXT: fuse.kernel {{.*}} outs(%arg3, %arg4
// CHECK-NOT: fuse.kernel
fuse.graph @attention(%q: !tokens, %k: !tokens, %v: !tokens) -> (!tokens, !fuse.tensor<[1, 2, 500], f32>) {
  %y, %statistic = fuse.attention %q, %k, %v {causal} : (!tokens, !tokens, !tokens) -> (!tokens, !fuse.tensor<[1, 2, 500], f32>)
  fuse.return %y, %statistic : !tokens, !fuse.tensor<[1, 2, 500], f32>
}
