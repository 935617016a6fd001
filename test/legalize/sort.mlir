// RUN: fuse-opt %s --split-input-file --verify-diagnostics --fuse-legalize | FileCheck %s

!t = !fuse.tensor<[4], f32>

// A node moves only when an earlier one needs it.
// CHECK-LABEL: @stable
// CHECK-NEXT: fuse.sin
// CHECK-NEXT: fuse.exp
// CHECK-NEXT: fuse.add
// CHECK-NEXT: fuse.cos
fuse.graph @stable(%x: !t) -> (!t, !t) {
  %sin = fuse.sin %x : (!t) -> !t
  %sum = fuse.add %sin, %exp : (!t, !t) -> !t
  %cos = fuse.cos %x : (!t) -> !t
  %exp = fuse.exp %x : (!t) -> !t
  fuse.return %sum, %cos : !t, !t
}

// CHECK-LABEL: @call_outs_keep_their_order
// CHECK-NEXT: "first"
// CHECK-NEXT: "second"
// CHECK-NEXT: fuse.neg
fuse.graph @call_outs_keep_their_order(%x: !t) -> !t {
  %y = fuse.neg %second : (!t) -> !t
  fuse.call_out "first"(%x) : (!t) -> ()
  %second = fuse.call_out "second"(%x) : (!t) -> !t
  fuse.return %y : !t
}

// -----
!t = !fuse.tensor<[4], f32>

fuse.graph @cycle(%x: !t) -> !t {
  // expected-error @+2 {{the graph has a cycle}}
  // expected-note @+1 {{'fuse.add' is on the cycle}}
  %a = fuse.add %x, %b : (!t, !t) -> !t
  %outside = fuse.exp %a : (!t) -> !t
  // expected-note @below {{'fuse.neg' is on the cycle}}
  %b = fuse.neg %a : (!t) -> !t
  fuse.return %outside : !t
}
