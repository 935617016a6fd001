// Arithmetic on integers of less than a byte wraps at their own width.
// RUN: fuse-run %s | FileCheck %s
// CHECK: [-8, -1, 7, 3]
// CHECK: [8, 15, 7, 3]
// CHECK: [0, -2, -2, 6]
// CHECK: [-4, -1, 3, 1]
// CHECK: [1, 1, 0, 0]
// CHECK: [0, -1, -1, -1]
func.func @main() -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi8>, tensor<4xi8>, tensor<4xi16>) {
  %x = arith.constant dense<[-8, -1, 7, 3]> : tensor<4xi4>
  %one = arith.constant dense<1> : tensor<4xi4>
  %signed = arith.extsi %x : tensor<4xi4> to tensor<4xi32>
  %unsigned = arith.extui %x : tensor<4xi4> to tensor<4xi32>
  %sum = arith.addi %x, %x : tensor<4xi4>
  %wrapped = arith.extsi %sum : tensor<4xi4> to tensor<4xi32>
  %half = arith.shrsi %x, %one : tensor<4xi4>
  %halves = arith.extsi %half : tensor<4xi4> to tensor<4xi8>
  %less = arith.cmpi slt, %x, %one : tensor<4xi4>
  %flags = arith.extui %less : tensor<4xi1> to tensor<4xi8>
  %two = arith.trunci %x : tensor<4xi4> to tensor<4xi2>
  %low = arith.extsi %two : tensor<4xi2> to tensor<4xi16>
  return %signed, %unsigned, %wrapped, %halves, %flags, %low
      : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi8>, tensor<4xi8>, tensor<4xi16>
}
