// RUN: fuse-opt %s --split-input-file --verify-diagnostics --fuse-legalize | FileCheck %s

!t = !fuse.tensor<[4], f32>

// The first node needs the read, which must still wait for the write, through a view.
// CHECK-LABEL: @read_stays_after_write(%arg0: !fuse.tensor<[4], f32>, %arg1: f64) -> !fuse.tensor<[4], f32>
// CHECK-NEXT: fuse.alias
// CHECK-NEXT: fuse.write
// CHECK-NEXT: fuse.neg
// CHECK-NEXT: fuse.exp
fuse.graph @read_stays_after_write(%x: !t, %v: f64) -> !t {
  %y = fuse.exp %read : (!t) -> !t
  %view = fuse.alias %x : (!t) -> !t
  %written = fuse.write %view, %v : !t, f64
  %read = fuse.neg %x : (!t) -> !t
  fuse.return %y : !t
}

// Numbers order only what may alias, and are dropped.
// CHECK-LABEL: @sequence_numbers
// CHECK-NEXT: fuse.sin %arg1 :
// CHECK-NEXT: fuse.neg %arg0 :
// CHECK-NEXT: fuse.write %arg0, %arg1 :
// CHECK-NEXT: fuse.cos %arg1 :
fuse.graph @sequence_numbers(%x: !t, %other: !t) -> (!t, !t, !t) {
  %sin = fuse.sin %other {sequence = 9} : (!t) -> !t
  %written = fuse.write %x, %other {sequence = 2} : !t, !t
  %cos = fuse.cos %other {sequence = 0} : (!t) -> !t
  %read = fuse.neg %x {sequence = 1} : (!t) -> !t
  fuse.return %read, %sin, %cos : !t, !t, !t
}

// CHECK-LABEL: @assertions_go_early
// CHECK-NEXT: fuse.dim
// CHECK-NEXT: fuse.amax
// CHECK-NEXT: fuse.item
// CHECK-NEXT: fuse.arith "lt"
// CHECK-NEXT: fuse.constrain
// CHECK-NEXT: fuse.assert
// CHECK-NEXT: fuse.index_select
fuse.graph @assertions_go_early(%x: !fuse.tensor<[n], f32>, %at: !fuse.tensor<[4], i64>) -> !t {
  %greatest = fuse.amax %at : (!fuse.tensor<[4], i64>) -> !fuse.tensor<[], i64>
  %y = fuse.index_select %x, %at {dim = 0} : (!fuse.tensor<[n], f32>, !fuse.tensor<[4], i64>) -> !t
  fuse.assert %inside, "an index is too large" : i1
  %inside = fuse.arith "lt" %last, %n : (i64, !fuse.size<n>) -> i1
  fuse.constrain %last {min = 0} : i64
  %last = fuse.item %greatest : (!fuse.tensor<[], i64>) -> i64
  %n = fuse.dim %x {dim = 0} : (!fuse.tensor<[n], f32>) -> !fuse.size<n>
  fuse.return %y : !t
}

// CHECK-LABEL: @blocks_are_sorted_too
// CHECK-NEXT: fuse.exp
// CHECK-NEXT: fuse.if
// CHECK-NEXT: fuse.sin
// CHECK-NEXT: fuse.neg
fuse.graph @blocks_are_sorted_too(%x: !t, %c: i1) -> !t {
  %y = fuse.if %c : i1 -> !t {
    %neg = fuse.neg %sin : (!t) -> !t
    %sin = fuse.sin %later : (!t) -> !t
    fuse.yield %neg : !t
  } else {
    fuse.yield %x : !t
  }
  %later = fuse.exp %x : (!t) -> !t
  fuse.return %y : !t
}

// -----
!t = !fuse.tensor<[4], f32>

fuse.graph @needs_what_it_must_precede(%x: !t) {
  // expected-error @+2 {{the graph has a cycle}}
  // expected-note @+1 {{'fuse.write' is on the cycle}}
  %written = fuse.write %x, %neg : !t, !t
  // expected-note @below {{'fuse.neg' is on the cycle, since it must follow an earlier access}}
  %neg = fuse.neg %x : (!t) -> !t
  fuse.return
}

// -----
!t = !fuse.tensor<[4], f32>

fuse.graph @block_uses_its_own_result(%x: !t, %c: i1) -> !t {
  // expected-error @+2 {{the graph has a cycle}}
  // expected-note @+1 {{'fuse.if' is on the cycle}}
  %y = fuse.if %c : i1 -> !t {
    fuse.yield %y : !t
  } else {
    fuse.yield %x : !t
  }
  fuse.return %y : !t
}
