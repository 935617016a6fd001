// Known answers, since the reference mode shares the lowering of ops with the others.
// RUN: %run-each %s | FileCheck %s
// RUN: %run-each %s --mode reference | FileCheck %s

// CHECK-LABEL: @statistics
// CHECK-NEXT: f32[3] = [5, 8, 11]
// CHECK-NEXT: f32[2] = [2, 6]
// CHECK-NEXT: f32[2] = [1, 4]
// CHECK-NEXT: f32[] = [1152]
fuse.graph @statistics()
    -> (!fuse.tensor<[3], f32>, !fuse.tensor<[2], f32>, !fuse.tensor<[2], f32>, !fuse.tensor<[], f32>) {
  %x = fuse.literal dense<[[1.0, 2.0, 3.0], [4.0, 6.0, 8.0]]> : tensor<2x3xf32> -> !fuse.tensor<[2, 3], f32>
  %sum = fuse.sum %x {dims = [0]} : (!fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[3], f32>
  %mean = fuse.mean %x {dims = [1]} : (!fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[2], f32>
  %variance = fuse.var %x {dims = [1]} : (!fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[2], f32>
  %product = fuse.prod %x : (!fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[], f32>
  fuse.return %sum, %mean, %variance, %product
      : !fuse.tensor<[3], f32>, !fuse.tensor<[2], f32>, !fuse.tensor<[2], f32>, !fuse.tensor<[], f32>
}

// CHECK-LABEL: @variance_is_centred
// CHECK-NEXT: = [1]
fuse.graph @variance_is_centred() -> !fuse.tensor<[], f32> {
  %x = fuse.literal dense<[1000001.0, 1000002.0, 1000003.0]> : tensor<3xf32> -> !fuse.tensor<[3], f32>
  %variance = fuse.var %x : (!fuse.tensor<[3], f32>) -> !fuse.tensor<[], f32>
  fuse.return %variance : !fuse.tensor<[], f32>
}

// CHECK-LABEL: @first_maximum_or_nan
// CHECK-NEXT: i64[2] = [1, 2]
// CHECK-NEXT: f32[2] = [5, nan]
fuse.graph @first_maximum_or_nan() -> (!fuse.tensor<[2], i64>, !fuse.tensor<[2], f32>) {
  %x = fuse.literal dense<[[1.0, 5.0, 5.0, 2.0], [9.0, 1.0, 0x7FC00000, 0x7FC00000]]> : tensor<2x4xf32>
      -> !fuse.tensor<[2, 4], f32>
  %position = fuse.argmax %x {dims = [1]} : (!fuse.tensor<[2, 4], f32>) -> !fuse.tensor<[2], i64>
  %maximum = fuse.amax %x {dims = [1]} : (!fuse.tensor<[2, 4], f32>) -> !fuse.tensor<[2], f32>
  fuse.return %position, %maximum : !fuse.tensor<[2], i64>, !fuse.tensor<[2], f32>
}

// CHECK-LABEL: @empty
// CHECK-NEXT: f32[2] = [0, 0]
// CHECK-NEXT: f32[2] = [nan, nan]
// CHECK-NEXT: f32[0] = []
fuse.graph @empty(%x: !fuse.tensor<[2, 0], f32>)
    -> (!fuse.tensor<[2], f32>, !fuse.tensor<[2], f32>, !fuse.tensor<[0], f32>) {
  %sum = fuse.sum %x {dims = [1]} : (!fuse.tensor<[2, 0], f32>) -> !fuse.tensor<[2], f32>
  %mean = fuse.mean %x {dims = [1]} : (!fuse.tensor<[2, 0], f32>) -> !fuse.tensor<[2], f32>
  %none = fuse.sum %x {dims = [0]} : (!fuse.tensor<[2, 0], f32>) -> !fuse.tensor<[0], f32>
  fuse.return %sum, %mean, %none : !fuse.tensor<[2], f32>, !fuse.tensor<[2], f32>, !fuse.tensor<[0], f32>
}

// CHECK-LABEL: @softmax_does_not_overflow
// CHECK-NEXT: = [0.5, 0, 0.5]
fuse.graph @softmax_does_not_overflow() -> !fuse.tensor<[3], f32> {
  %x = fuse.literal dense<[1000.0, 0xFF800000, 1000.0]> : tensor<3xf32> -> !fuse.tensor<[3], f32>
  %y = fuse.softmax %x {dim = 0} : (!fuse.tensor<[3], f32>) -> !fuse.tensor<[3], f32>
  fuse.return %y : !fuse.tensor<[3], f32>
}

// CHECK-LABEL: @layer_norm
// CHECK-NEXT: = [-2, 3]
// CHECK-NEXT: = [3]
// CHECK-NEXT: = [0.5]
fuse.graph @layer_norm() -> (!fuse.tensor<[2], f32>, !fuse.tensor<[1], f32>, !fuse.tensor<[1], f32>) {
  %x = fuse.literal dense<[1.0, 5.0]> : tensor<2xf32> -> !fuse.tensor<[2], f32>
  %weight = fuse.literal dense<[2.0, 3.0]> : tensor<2xf32> -> !fuse.tensor<[2], f32>
  %y:3 = fuse.layer_norm %x weight %weight {shape = [2], eps = 0.0}
      : (!fuse.tensor<[2], f32>, !fuse.tensor<[2], f32>) -> (!fuse.tensor<[2], f32>, !fuse.tensor<[1], f32>, !fuse.tensor<[1], f32>)
  fuse.return %y#0, %y#1, %y#2 : !fuse.tensor<[2], f32>, !fuse.tensor<[1], f32>, !fuse.tensor<[1], f32>
}

// CHECK-LABEL: @matmul
// CHECK-NEXT: f32[2, 2] = [119, 222, 143, 250]
fuse.graph @matmul() -> !fuse.tensor<[2, 2], f32> {
  %x = fuse.literal dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> !fuse.tensor<[2, 2], f32>
  %y = fuse.literal dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32> -> !fuse.tensor<[2, 2], f32>
  %bias = fuse.literal dense<[100.0, 200.0]> : tensor<2xf32> -> !fuse.tensor<[2], f32>
  %product = fuse.matmul %x, %y bias %bias
      : (!fuse.tensor<[2, 2], f32>, !fuse.tensor<[2, 2], f32>, !fuse.tensor<[2], f32>) -> !fuse.tensor<[2, 2], f32>
  fuse.return %product : !fuse.tensor<[2, 2], f32>
}

// CHECK-LABEL: @convolution
// CHECK-NEXT: f32[1, 1, 4] = [210, 321, 432, 43]
fuse.graph @convolution() -> !fuse.tensor<[1, 1, 4], f32> {
  %x = fuse.literal dense<[[[1.0, 2.0, 3.0, 4.0]]]> : tensor<1x1x4xf32> -> !fuse.tensor<[1, 1, 4], f32>
  %weight = fuse.literal dense<[[[1.0, 10.0, 100.0]]]> : tensor<1x1x3xf32> -> !fuse.tensor<[1, 1, 3], f32>
  %y = fuse.convolution %x, %weight {padding = [1]}
      : (!fuse.tensor<[1, 1, 4], f32>, !fuse.tensor<[1, 1, 3], f32>) -> !fuse.tensor<[1, 1, 4], f32>
  fuse.return %y : !fuse.tensor<[1, 1, 4], f32>
}

// CHECK-LABEL: @pooling
// CHECK-NEXT: f32[1, 1, 2] = [8, 7]
// CHECK-NEXT: i64[1, 1, 2] = [1, 6]
// CHECK-NEXT: f32[1, 1, 2] = [4.25, 4.75]
fuse.graph @pooling()
    -> (!fuse.tensor<[1, 1, 2], f32>, !fuse.tensor<[1, 1, 2], i64>, !fuse.tensor<[1, 1, 2], f32>) {
  %x = fuse.literal dense<[[[1.0, 8.0, 2.0, 4.0], [5.0, 3.0, 7.0, 6.0]]]> : tensor<1x2x4xf32>
      -> !fuse.tensor<[1, 2, 4], f32>
  %maximum:2 = fuse.max_pool2d %x {window = [2]}
      : (!fuse.tensor<[1, 2, 4], f32>) -> (!fuse.tensor<[1, 1, 2], f32>, !fuse.tensor<[1, 1, 2], i64>)
  %mean = fuse.avg_pool2d %x {window = [2]} : (!fuse.tensor<[1, 2, 4], f32>) -> !fuse.tensor<[1, 1, 2], f32>
  fuse.return %maximum#0, %maximum#1, %mean
      : !fuse.tensor<[1, 1, 2], f32>, !fuse.tensor<[1, 1, 2], i64>, !fuse.tensor<[1, 1, 2], f32>
}
