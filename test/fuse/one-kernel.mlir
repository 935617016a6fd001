// Each of these is one kernel: any call that is not expected fails the test.
// RUN: fuse-opt %s --fuse-fusion-pipeline | FileCheck %s --implicit-check-not='call @'

!t = !fuse.tensor<[n, 768], f32>
!row = !fuse.tensor<[768], f32>
!column = !fuse.tensor<[n, 1], f32>

// CHECK: call @bias_gelu_kernel_0
fuse.graph @bias_gelu(%x: !t, %bias: !row) -> !t {
  %biased = fuse.add %x, %bias : (!t, !row) -> !t
  %y = fuse.gelu %biased : (!t) -> !t
  fuse.return %y : !t
}

// CHECK: call @softmax_kernel_0
fuse.graph @softmax(%x: !t) -> !t {
  %y = fuse.softmax %x {dim = 1} : (!t) -> !t
  fuse.return %y : !t
}

// CHECK: call @layer_norm_kernel_0
fuse.graph @layer_norm(%x: !t, %weight: !row, %bias: !row) -> (!t, !column, !column) {
  %y:3 = fuse.layer_norm %x weight %weight bias %bias {shape = [768], eps = 1.0e-5}
      : (!t, !row, !row) -> (!t, !column, !column)
  fuse.return %y#0, %y#1, %y#2 : !t, !column, !column
}

// CHECK: call @around_a_reduction_kernel_0
fuse.graph @around_a_reduction(%x: !t) -> !t {
  %squares = fuse.mul %x, %x : (!t, !t) -> !t
  %sum = fuse.sum %squares {dims = [1], keepdim} : (!t) -> !column
  %norm = fuse.sqrt %sum : (!column) -> !column
  %y = fuse.div %x, %norm : (!t, !column) -> !t
  fuse.return %y : !t
}

// CHECK: call @diamond_kernel_0
fuse.graph @diamond(%x: !t) -> !t {
  %shared = fuse.exp %x : (!t) -> !t
  %left = fuse.sin %shared : (!t) -> !t
  %right = fuse.cos %shared : (!t) -> !t
  %y = fuse.mul %left, %right : (!t, !t) -> !t
  fuse.return %y : !t
}

// CHECK: call @views_kernel_0
fuse.graph @views(%x: !t) -> !fuse.tensor<[12, n, 64], f32> {
  %before = fuse.exp %x : (!t) -> !t
  %heads = fuse.reshape %before {sizes = ["n", 12, 64]} : (!t) -> !fuse.tensor<[n, 12, 64], f32>
  %turned = fuse.permute %heads {dims = [1, 0, 2]}
      : (!fuse.tensor<[n, 12, 64], f32>) -> !fuse.tensor<[12, n, 64], f32>
  %y = fuse.relu %turned : (!fuse.tensor<[12, n, 64], f32>) -> !fuse.tensor<[12, n, 64], f32>
  fuse.return %y : !fuse.tensor<[12, n, 64], f32>
}

// CHECK: call @gather_kernel_0
fuse.graph @gather(%table: !fuse.tensor<[1000, 768], f32>, %index: !fuse.tensor<[n], i64>, %x: !t) -> !t {
  %rows = fuse.embedding %table, %index : (!fuse.tensor<[1000, 768], f32>, !fuse.tensor<[n], i64>) -> !t
  %y = fuse.add %rows, %x : (!t, !t) -> !t
  fuse.return %y : !t
}

// CHECK: call @epilogue_kernel_0
fuse.graph @epilogue(%x: !t, %weight: !fuse.tensor<[768, 768], f32>, %bias: !row) -> !t {
  %product = fuse.matmul %x, %weight bias %bias : (!t, !fuse.tensor<[768, 768], f32>, !row) -> !t
  %y = fuse.relu %product : (!t) -> !t
  fuse.return %y : !t
}
