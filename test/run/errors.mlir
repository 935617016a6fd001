// A run-time error names the line that caused it, in every mode.
// RUN: not %run-each %s 2>&1 | FileCheck %s
// RUN: not %run-each %s --mode reference 2>&1 | FileCheck %s

// CHECK-LABEL: @index
fuse.graph @index(%table: !fuse.tensor<[4, 8], f32>) -> !fuse.tensor<[2, 8], f32> {
  %rows = fuse.literal dense<[0, 4]> : tensor<2xi64> -> !fuse.tensor<[2], i64>
  // CHECK-NEXT: errors.mlir:[[@LINE+1]]:{{.*}}out of range
  %found = fuse.embedding %table, %rows
      : (!fuse.tensor<[4, 8], f32>, !fuse.tensor<[2], i64>) -> !fuse.tensor<[2, 8], f32>
  %y = fuse.relu %found : (!fuse.tensor<[2, 8], f32>) -> !fuse.tensor<[2, 8], f32>
  fuse.return %y : !fuse.tensor<[2, 8], f32>
}

// CHECK-LABEL: @division
fuse.graph @division(%x: !fuse.tensor<[3], i64>) -> !fuse.tensor<[3], i64> {
  %y = fuse.literal dense<[1, 0, 2]> : tensor<3xi64> -> !fuse.tensor<[3], i64>
  // CHECK-NEXT: errors.mlir:[[@LINE+1]]:{{.*}}{{[Zz]}}ero
  %quotient = fuse.floor_div %x, %y
      : (!fuse.tensor<[3], i64>, !fuse.tensor<[3], i64>) -> !fuse.tensor<[3], i64>
  fuse.return %quotient : !fuse.tensor<[3], i64>
}

// CHECK-LABEL: @sizes
fuse.graph @sizes(%x: !fuse.tensor<[n], f32>, %y: !fuse.tensor<[3], f32>) -> !fuse.tensor<[3], f32> {
  // CHECK-NEXT: errors.mlir:[[@LINE+1]]:{{.*}}must be equal, but they are n and 3
  %sum = fuse.add %x, %y : (!fuse.tensor<[n], f32>, !fuse.tensor<[3], f32>) -> !fuse.tensor<[3], f32>
  fuse.return %sum : !fuse.tensor<[3], f32>
}

// CHECK-LABEL: @call_out
fuse.graph @call_out(%x: !fuse.tensor<[3], f32>) -> !fuse.tensor<[3], f32> {
  // CHECK-NEXT: errors.mlir:[[@LINE+1]]:{{.*}}call-out to sort: the run has no callback
  %y = fuse.call_out "sort"(%x) : (!fuse.tensor<[3], f32>) -> !fuse.tensor<[3], f32>
  fuse.return %y : !fuse.tensor<[3], f32>
}

// CHECK-LABEL: @assertion
func.func @assertion(%x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %large = arith.cmpf ogt, %x, %two : f32
  // CHECK-NEXT: errors.mlir:[[@LINE+1]]:{{.*}}x is too small
  cf.assert %large, "x is too small"
  return %x : f32
}
