// RUN: fuse-opt %s --split-input-file --verify-diagnostics --fuse-functionalize --fuse-simplify | FileCheck %s

!t = !fuse.tensor<[2, 3], f32>
!row = !fuse.tensor<[3], f32>

// The view is taken again of the new version, and the one write left stores the whole input.
// CHECK-LABEL: @write_back
// CHECK: %[[NEW:.*]] = fuse.select_scatter %arg0
// CHECK-NEXT: %[[VIEW:.*]] = fuse.select %[[NEW]]
// CHECK-NEXT: %[[READ:.*]] = fuse.neg %[[VIEW]]
// CHECK-NEXT: fuse.write %arg0, %[[NEW]]
// CHECK-NEXT: fuse.return %[[READ]]
fuse.graph @write_back(%x: !t, %v: f64) -> !row {
  %row = fuse.select %x {dim = 0, index = 1} : (!t) -> !row
  %written = fuse.write %row, %v : !row, f64
  %read = fuse.neg %row : (!row) -> !row
  fuse.return %read : !row
}

// CHECK-LABEL: @branch_passes_on_what_it_writes
// CHECK: %[[X:.*]] = fuse.if
// CHECK: else
// CHECK-NEXT: fuse.yield %arg0
// CHECK: fuse.write %arg0, %[[X]]
fuse.graph @branch_passes_on_what_it_writes(%x: !t, %c: i1) {
  fuse.if %c : i1 {
    %written = fuse.write %x, %c : !t, i1
    fuse.yield
  } else {
    fuse.yield
  }
  fuse.return
}

// -----
!row = !fuse.tensor<[3], f32>

fuse.graph @broadcast(%x: !row, %v: f64) {
  %wide = fuse.expand %x {sizes = [2, 3]} : (!row) -> !fuse.tensor<[2, 3], f32>
  // expected-error @below {{the target is a view by fuse.expand, whose elements may share memory}}
  %written = fuse.write %wide, %v : !fuse.tensor<[2, 3], f32>, f64
  fuse.return
}

// -----
!row = !fuse.tensor<[3], f32>

fuse.graph @test_writes(%x: !row, %c: i1) {
  // expected-error @below {{its test may write only tensors of its own}}
  fuse.while {
    %written = fuse.write %x, %c : !row, i1
    fuse.yield %c : i1
  } do {
    fuse.yield
  }
  fuse.return
}
