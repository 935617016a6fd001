// A real disagreement. In order, each 1 is lost against 2^24 and the sum is 0; in lanes, some survive.
// RUN: rm -f %t.0.npy %t.1.npy
// RUN: not fuse-run %s --check --output %t.0.npy --output %t.1.npy 2>&1 | FileCheck %s
// RUN: not test -e %t.0.npy
// RUN: fuse-run %s --check --tolerance 1e9 | FileCheck %s --check-prefix=LOOSE

// CHECK:      output 0 differs from the reference: largest error {{[0-9.e+]+}}, tolerance 0.0001
// CHECK-NEXT:   1 of 1 elements differ; the worst, at [], is {{[1-9][0-9]*}} and should be 0
// CHECK-NEXT: output 1 agrees with the reference: largest error 0,
// CHECK-NEXT: check.mlir: the outputs differ from the reference
// LOOSE: output 0 agrees

func.func @main() -> (tensor<f32>, tensor<2xf32>) {
  %large = arith.constant dense<16777216.0> : tensor<1xf32>
  %ones = arith.constant dense<1.0> : tensor<255xf32>
  %negative = arith.constant dense<-16777216.0> : tensor<1xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %x = tensor.concat dim(0) %large, %ones, %negative
      : (tensor<1xf32>, tensor<255xf32>, tensor<1xf32>) -> tensor<257xf32>
  %sum = linalg.reduce {arith.addf} ins(%x : tensor<257xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %nan_and_infinity = arith.constant dense<[0x7FC00000, 0x7F800000]> : tensor<2xf32>
  return %sum, %nan_and_infinity : tensor<f32>, tensor<2xf32>
}
