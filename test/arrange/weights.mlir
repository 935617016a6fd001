// RUN: fuse-opt %s --split-input-file --fuse-legalize --fuse-fold-weights | FileCheck %s

!image = !fuse.tensor<[1, 8, 5, 5], f32>
!filters = !fuse.tensor<[8, 8, 1, 1], f32>
!channels = !fuse.tensor<[8], f32>

// The norm is applied to the weights and to the bias, and not to the result.
// CHECK-LABEL: @folded
// CHECK-COUNT-2: fuse.batch_norm
// CHECK: %[[SUMS:.*]] = fuse.convolution %{{.*}} bias
// CHECK-NEXT: fuse.return %[[SUMS]]
fuse.graph @folded(%x: !image, %w: !filters {fuse.frozen}, %mean: !channels {fuse.frozen},
                   %variance: !channels {fuse.frozen}) -> !image {
  %sums = fuse.convolution %x, %w : (!image, !filters) -> !image
  %y = fuse.batch_norm %sums, %mean, %variance {eps = 0.1} : (!image, !channels, !channels) -> !image
  fuse.return %y : !image
}

// CHECK-LABEL: @statistics_may_change
// CHECK-NEXT: fuse.convolution
// CHECK-NEXT: fuse.batch_norm
fuse.graph @statistics_may_change(%x: !image, %w: !filters {fuse.frozen}, %mean: !channels,
                                  %variance: !channels {fuse.frozen}) -> !image {
  %sums = fuse.convolution %x, %w : (!image, !filters) -> !image
  %y = fuse.batch_norm %sums, %mean, %variance {eps = 0.1} : (!image, !channels, !channels) -> !image
  fuse.return %y : !image
}

// -----

!t = !fuse.tensor<[8, 8], f32>

// CHECK-LABEL: @joined
// CHECK: fuse.cat %arg1, %arg2
// CHECK: fuse.matmul {{.*}} -> !fuse.tensor<[8, 16], f32>
// CHECK: fuse.matmul %arg0, %arg3
fuse.graph @joined(%x: !t, %q: !t {fuse.frozen}, %k: !t {fuse.frozen}, %changing: !t) -> (!t, !t, !t) {
  %a = fuse.matmul %x, %q : (!t, !t) -> !t
  %b = fuse.matmul %x, %k : (!t, !t) -> !t
  %c = fuse.matmul %x, %changing : (!t, !t) -> !t
  fuse.return %a, %b, %c : !t, !t, !t
}
