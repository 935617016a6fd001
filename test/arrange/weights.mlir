// RUN: fuse-opt %s --fuse-lower --fuse-prepare-linalg --fuse-fold-weights | FileCheck %s
// RUN: %run-each %s --check | FileCheck %s --check-prefix=AGREES
// AGREES-COUNT-8: agrees

!image = !fuse.tensor<[1, 8, 5, 5], f32>
!filters = !fuse.tensor<[8, 8, 1, 1], f32>
!channels = !fuse.tensor<[8], f32>

// The norm is applied to the weights and to the bias. The sums get that bias alone.
// CHECK-LABEL: @folded
// CHECK: "reduction"
// CHECK: linalg.generic
// CHECK-NOT: arith.mulf
// CHECK: return
fuse.graph @folded(%x: !image, %w: !filters {fuse.frozen}, %mean: !channels {fuse.frozen},
                   %variance: !channels {fuse.frozen}) -> !image {
  %sums = fuse.convolution %x, %w : (!image, !filters) -> !image
  %y = fuse.batch_norm %sums, %mean, %variance {eps = 1.5} : (!image, !channels, !channels) -> !image
  fuse.return %y : !image
}

// CHECK-LABEL: @statistics_may_change
// CHECK: "reduction"
// CHECK: arith.subf
// CHECK: arith.mulf
fuse.graph @statistics_may_change(%x: !image, %w: !filters {fuse.frozen}, %mean: !channels,
                                  %variance: !channels {fuse.frozen}) -> !image {
  %sums = fuse.convolution %x, %w : (!image, !filters) -> !image
  %y = fuse.batch_norm %sums, %mean, %variance {eps = 1.5} : (!image, !channels, !channels) -> !image
  fuse.return %y : !image
}

!t = !fuse.tensor<[8, 8], f32>

// CHECK-LABEL: @joined
// CHECK: "reduction"{{.*}} outs(%{{.*}} : tensor<8x16xf32>)
// CHECK: "reduction"{{.*}} ins(%arg0, %arg3
// CHECK-NOT: "reduction"
fuse.graph @joined(%x: !t, %q: !t {fuse.frozen}, %k: !t {fuse.frozen}, %changing: !t,
                   %bias: !channels {fuse.frozen}) -> (!t, !t, !t) {
  %a = fuse.matmul %x, %q : (!t, !t) -> !t
  %b = fuse.matmul %x, %k bias %bias : (!t, !t, !channels) -> !t
  %c = fuse.matmul %x, %changing : (!t, !t) -> !t
  fuse.return %a, %b, %c : !t, !t, !t
}

!rows = tensor<7x6xf32>
!wide = tensor<7x5xf32>
!weights = tensor<6x5xf32>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// As other compilers write them: a sum that starts from its bias, and an op for each step of the norm. The second
// product has its own scale, and its weights come later.
// CHECK-LABEL: @from_linalg
// CHECK: "reduction"{{.*}} outs(%{{.*}} : tensor<7x10xf32>)
// CHECK-NOT: "reduction"
// CHECK-NOT: arith.divf
// CHECK: return
func.func @from_linalg(%x: !rows) -> (!wide, !wide) {
  %w = arith.constant dense<[[1., 2., 3., 4., 5.], [0., 1., 0., 2., 1.], [3., 1., 4., 1., 5.],
                             [2., 7., 1., 8., 2.], [1., 0., 1., 0., 9.], [4., 4., 2., 1., 0.]]> : !weights
  %bias = arith.constant dense<[1., -2., 3., -4., 5.]> : tensor<5xf32>
  %empty = tensor.empty() : !wide
  %start = linalg.broadcast ins(%bias : tensor<5xf32>) outs(%empty : !wide) dimensions = [0]
  %sums = linalg.matmul ins(%x, %w : !rows, !weights) outs(%start : !wide) -> !wide
  %centred = arith.subf %sums, %start : !wide
  %scaled = arith.divf %centred, %start : !wide
  %other = arith.mulf %w, %w : !weights
  %more = linalg.matmul ins(%x, %other : !rows, !weights) outs(%start : !wide) -> !wide
  %larger = arith.mulf %start, %more : !wide
  return %scaled, %larger : !wide, !wide
}

// A scale for each row cannot go into the weights.
// CHECK-LABEL: @by_row
// CHECK: linalg.matmul ins(%arg0, %cst
func.func @by_row(%x: !rows) -> !wide {
  %w = arith.constant dense<[[1., 2., 3., 4., 5.], [0., 1., 0., 2., 1.], [3., 1., 4., 1., 5.],
                             [2., 7., 1., 8., 2.], [1., 0., 1., 0., 9.], [4., 4., 2., 1., 0.]]> : !weights
  %scales = arith.constant dense<[1., 2., 3., 4., 5., 6., 7.]> : tensor<7xf32>
  %zeros = arith.constant dense<0.0> : !wide
  %sums = linalg.matmul ins(%x, %w : !rows, !weights) outs(%zeros : !wide) -> !wide
  %y = linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%scales : tensor<7xf32>) outs(%sums : !wide) {
  ^bb0(%scale: f32, %sum: f32):
    %product = arith.mulf %sum, %scale : f32
    linalg.yield %product : f32
  } -> !wide
  return %y : !wide
}
