// The custom and the generic syntax, and bytecode, all read back.
// RUN: fuse-opt %s | fuse-opt | FileCheck %s
// RUN: fuse-opt %s --mlir-print-op-generic | fuse-opt | FileCheck %s
// RUN: fuse-opt %s --emit-bytecode | fuse-opt | FileCheck %s

// CHECK-LABEL: fuse.graph @types(
// CHECK-SAME: !fuse.tensor<[], i1>
// CHECK-SAME: !fuse.tensor<[n, 0], ui8>
// CHECK-SAME: !fuse.tensor<[n, "2*n + 1"], bf16, strides [1, n]>
// CHECK-SAME: !fuse.size<n>, {{.*}}: !fuse.handle, {{.*}}: f64)
fuse.graph @types(%a: !fuse.tensor<[], i1>, %b: !fuse.tensor<[n, 0], ui8>,
                  %c: !fuse.tensor<[n, "2*n + 1"], bf16, strides [1, n]>,
                  %n: !fuse.size<n>, %handle: !fuse.handle, %scalar: f64) {
  fuse.return
}

// CHECK-LABEL: fuse.graph @constants
// CHECK-NEXT: fuse.constant 5.000000e-01 : f64
// CHECK-NEXT: fuse.constant true
// CHECK-NEXT: fuse.size : !fuse.size<"n + 1">
// CHECK-NEXT: fuse.literal dense<[1, 2]> : tensor<2xi32> -> !fuse.tensor<[2], i32>
fuse.graph @constants(%n: !fuse.size<n>) -> !fuse.tensor<[2], i32> {
  %real = fuse.constant 0.5 : f64
  %flag = fuse.constant true
  %size = fuse.size : !fuse.size<"n + 1">
  %literal = fuse.literal dense<[1, 2]> : tensor<2xi32> -> !fuse.tensor<[2], i32>
  fuse.return %literal : !fuse.tensor<[2], i32>
}

!t = !fuse.tensor<[4, 8], f32>
!statistic = !fuse.tensor<[4, 1], f32>

// CHECK-LABEL: fuse.graph @nodes
// CHECK-NEXT: %0:3 = fuse.layer_norm %arg0 bias %arg1 {eps = 1.000000e-05 : f64, shape = [8]}
// CHECK-NEXT: %1 = fuse.sum %0#0 {dims = [1], keepdim}
// CHECK-NEXT: %2 = fuse.cat %1, %arg0 {dim = 1 : i64}
// CHECK-NEXT: %3 = fuse.call_out "sort"(%2) {id = 7 : i64}
// CHECK-NEXT: fuse.return %3
fuse.graph @nodes(%x: !t, %bias: !fuse.tensor<[8], f32>) -> !fuse.tensor<[4, 9], f32> {
  %normal:3 = fuse.layer_norm %x bias %bias {shape = [8], eps = 1.0e-5}
      : (!t, !fuse.tensor<[8], f32>) -> (!t, !statistic, !statistic)
  %sum = fuse.sum %normal#0 {dims = [1], keepdim} : (!t) -> !statistic
  %joined = fuse.cat %sum, %x {dim = 1} : (!statistic, !t) -> !fuse.tensor<[4, 9], f32>
  %sorted = fuse.call_out "sort"(%joined) {id = 7} : (!fuse.tensor<[4, 9], f32>) -> !fuse.tensor<[4, 9], f32>
  fuse.return %sorted : !fuse.tensor<[4, 9], f32>
}
