// The dynamic sizes of a function's arguments are called s0, s1 and so on.
// RUN: %run-each %s --check --summary --size s0=37 | FileCheck %s -D#N=37
// RUN: %run-each %s --check --summary --size s0=2 | FileCheck %s -D#N=2

// CHECK-LABEL: @sizes_are_unified
// CHECK-NEXT: f32{{\[}}[[#N]], 20]
// CHECK-NEXT: agrees
func.func @sizes_are_unified(%x: tensor<?x20xf32>, %y: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %sum = linalg.add ins(%x, %y : tensor<?x20xf32>, tensor<?x?xf32>) outs(%y : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %sum : tensor<?x?xf32>
}

// CHECK-LABEL: @computed_sizes
// CHECK-NEXT: f32{{\[}}[[#mul(N, 12) - 6]]]
// CHECK-NEXT: agrees
func.func @computed_sizes(%x: tensor<?x6xf32>) -> tensor<?xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %rows = tensor.dim %x, %zero : tensor<?x6xf32>
  %fewer = arith.subi %rows, %one : index
  %tail = tensor.extract_slice %x[1, 0] [%fewer, 6] [1, 1] : tensor<?x6xf32> to tensor<?x6xf32>
  %joined = tensor.concat dim(0) %tail, %x : (tensor<?x6xf32>, tensor<?x6xf32>) -> tensor<?x6xf32>
  %flat = tensor.collapse_shape %joined [[0, 1]] : tensor<?x6xf32> into tensor<?xf32>
  return %flat : tensor<?xf32>
}

// CHECK-LABEL: @size_argument
// CHECK-NEXT: f32{{\[}}[[#N]]]
// CHECK-NEXT: i64[] = {{\[}}[[#mul(N, N)]]]
// CHECK-COUNT-2: agrees
func.func @size_argument(%count: index, %value: f32) -> (tensor<?xf32>, index) {
  %empty = tensor.empty(%count) : tensor<?xf32>
  %y = linalg.fill ins(%value : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %square = arith.muli %count, %count : index
  return %y, %square : tensor<?xf32>, index
}
