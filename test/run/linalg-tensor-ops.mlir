// Tensor ops are rewritten before every mode, so these have known answers.
// RUN: %run-each %s --summary --kernels | FileCheck %s --implicit-check-not='scalar loops'
// RUN: %run-each %s --mode reference | FileCheck %s

func.func private @numbers() -> tensor<2x3xi32> {
  %x = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  return %x : tensor<2x3xi32>
}

// CHECK-LABEL: @reshapes
// CHECK: i32[2, 3] = [1, 3, 5, 2, 4, 6]
func.func @reshapes() -> tensor<2x3xi32> {
  %x = call @numbers() : () -> tensor<2x3xi32>
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2x3xi32> into tensor<6xi32>
  %pairs = tensor.expand_shape %flat [[0, 1]] output_shape [3, 2] : tensor<6xi32> into tensor<3x2xi32>
  %y = linalg.transpose ins(%pairs : tensor<3x2xi32>) outs(%x : tensor<2x3xi32>) permutation = [1, 0]
  return %y : tensor<2x3xi32>
}

// CHECK-LABEL: @slices
// CHECK: i32[2] = [4, 6]
// CHECK: i32[2, 3] = [1, 4, 3, 4, 6, 6]
func.func @slices() -> (tensor<2xi32>, tensor<2x3xi32>) {
  %x = call @numbers() : () -> tensor<2x3xi32>
  %piece = tensor.extract_slice %x[1, 0] [1, 2] [1, 2] : tensor<2x3xi32> to tensor<2xi32>
  %y = tensor.insert_slice %piece into %x[0, 1] [2, 1] [1, 1] : tensor<2xi32> into tensor<2x3xi32>
  return %piece, %y : tensor<2xi32>, tensor<2x3xi32>
}

// CHECK-LABEL: @pad
// CHECK: i32[3, 4] = [9, 1, 2, 3, 9, 4, 5, 6, 9, 9, 9, 9]
func.func @pad() -> tensor<3x4xi32> {
  %x = call @numbers() : () -> tensor<2x3xi32>
  %nine = arith.constant 9 : i32
  %y = tensor.pad %x low[0, 1] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %nine : i32
  } : tensor<2x3xi32> to tensor<3x4xi32>
  return %y : tensor<3x4xi32>
}

// CHECK-LABEL: @concat
// CHECK: i32[2, 4] = [7, 1, 2, 3, 7, 4, 5, 6]
func.func @concat() -> tensor<2x4xi32> {
  %x = call @numbers() : () -> tensor<2x3xi32>
  %seven = arith.constant 7 : i32
  %column = tensor.splat %seven : tensor<2x1xi32>
  %y = tensor.concat dim(1) %column, %x : (tensor<2x1xi32>, tensor<2x3xi32>) -> tensor<2x4xi32>
  return %y : tensor<2x4xi32>
}

// CHECK-LABEL: @softmax
// CHECK: f32[2, 2] = [0.5, 1, 0.5, 0]
func.func @softmax() -> tensor<2x2xf32> {
  %x = arith.constant dense<[[3.0, 500.0], [3.0, -500.0]]> : tensor<2x2xf32>
  %y = linalg.softmax dimension(0) ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @resource
// CHECK: i32[2] = [2, 4]
func.func @resource() -> tensor<2xi32> {
  %x = arith.constant dense_resource<weights> : tensor<2xi32>
  %y = linalg.add ins(%x, %x : tensor<2xi32>, tensor<2xi32>) outs(%x : tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

{-# dialect_resources: {builtin: {weights: "0x040000000100000002000000"}} #-}
