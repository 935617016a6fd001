// RUN: fuse-opt %s --fuse-simplify --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

!t = !fuse.tensor<[4], f32>

// CHECK-LABEL: @merging_unites_origins
// CHECK-NEXT: [[EXP:%.+]] = fuse.exp {{.*}} loc(fused["first", "second"])
// CHECK-NEXT: fuse.add [[EXP]], [[EXP]]
fuse.graph @merging_unites_origins(%x: !t) -> !t {
  %a = fuse.exp %x : (!t) -> !t loc("first")
  %b = fuse.exp %x : (!t) -> !t loc("second")
  %y = fuse.add %a, %b : (!t, !t) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @constants_differ_by_type_and_bits
// CHECK-COUNT-3: fuse.mul
// CHECK-NEXT: fuse.return
fuse.graph @constants_differ_by_type_and_bits(%x: !t) -> (!t, !t, !t, !t) {
  %zero = fuse.constant 0.0 : f64
  %again = fuse.constant 0.0 : f64
  %negative = fuse.constant -0.0 : f64
  %integer = fuse.constant 0 : i64
  %a = fuse.mul %x, %zero : (!t, f64) -> !t
  %b = fuse.mul %x, %again : (!t, f64) -> !t
  %c = fuse.mul %x, %negative : (!t, f64) -> !t
  %d = fuse.mul %x, %integer : (!t, i64) -> !t
  fuse.return %a, %b, %c, %d : !t, !t, !t, !t
}

// CHECK-LABEL: @only_call_outs_outlive_their_uses
// CHECK-NEXT: fuse.call_out
// CHECK-NEXT: fuse.call_out
// CHECK-NEXT: fuse.return
fuse.graph @only_call_outs_outlive_their_uses(%x: !t) -> !t {
  %a = fuse.call_out "random"(%x) : (!t) -> !t
  %b = fuse.call_out "random"(%x) : (!t) -> !t
  %dead = fuse.add %a, %b : (!t, !t) -> !t
  fuse.return %x : !t
}
