// Bags of rows, whose loops end where the data says. Known answers, since the reference shares the lowering.
// RUN: %run-each %s | FileCheck %s
// RUN: %run-each %s --mode reference | FileCheck %s

!t = !fuse.tensor<[3, 2], f32>
!index = !fuse.tensor<[5], i64>
!bounds = !fuse.tensor<[4], i32>

// CHECK-LABEL: @bags
// CHECK: f32[3, 2] = [-3, 14, 0, 0, 31, 32]
// CHECK-NEXT: f32[3, 2] = [5, 8, 0, 0, 3, 4]
// CHECK-NEXT: i64[3, 2] = [2, 0, 0, 0, 1, 1]
fuse.graph @bags() -> (!t, !t, !fuse.tensor<[3, 2], i64>) {
  %x = fuse.literal dense<[[1.0, 8.0], [3.0, 4.0], [5.0, 2.0]]> : tensor<3x2xf32> -> !t
  %index = fuse.literal dense<[0, 2, 1, 1, 2]> : tensor<5xi64> -> !index
  %weights = fuse.literal dense<[2.0, -1.0, 3.0, 4.0, 2.0]> : tensor<5xf32> -> !fuse.tensor<[5], f32>
  %bounds = fuse.literal dense<[0, 2, 2, 5]> : tensor<4xi32> -> !bounds
  %fewer = fuse.literal dense<[0, 2, 2, 4]> : tensor<4xi32> -> !bounds
  %sums = fuse.bag_sum %x, %index, %bounds weights %weights : (!t, !index, !bounds, !fuse.tensor<[5], f32>) -> !t
  %maxima, %rows = fuse.bag_max %x, %index, %fewer : (!t, !index, !bounds) -> (!t, !fuse.tensor<[3, 2], i64>)
  fuse.return %sums, %maxima, %rows : !t, !t, !fuse.tensor<[3, 2], i64>
}
