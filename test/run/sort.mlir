// Known answers for sorting and running extremes. The reference mode sorts with none of the runtime's code.
// RUN: %npy write %t.npy '<f4' 2,6 2,nan,0,-0,2,-inf,5,1,5,1,3,5
// DEFINE: %{each} = %run-each %s --input %t.npy
// RUN: %{each} | FileCheck %s
// RUN: %{each} --mode reference | FileCheck %s
// RUN: fuse-opt %s --fuse-fusion-pipeline | FileCheck %s --check-prefix=UPSTREAM --implicit-check-not=fuse.order

// UPSTREAM: scf.for

!x = !fuse.tensor<[n, m], f32>
!positions = !fuse.tensor<[n, m], i64>

// Equal keys, such as the two zeros, keep their order.
// CHECK-LABEL: @ascending
// CHECK: [5, 2, 3, 0, 4, 1, 1, 3, 4, 0, 2, 5]
fuse.graph @ascending(%x: !x) -> !positions {
  %values, %positions = fuse.sort %x {dim = -1} : (!x) -> (!x, !positions)
  fuse.return %positions : !positions
}

// CHECK-LABEL: @greatest_two
// CHECK: [nan, 2, 5, 5]
// CHECK: [1, 0, 0, 2]
fuse.graph @greatest_two(%x: !x) -> (!fuse.tensor<[n, 2], f32>, !fuse.tensor<[n, 2], i64>) {
  %values, %positions = fuse.sort %x {dim = 1, descending, count = 2}
      : (!x) -> (!fuse.tensor<[n, 2], f32>, !fuse.tensor<[n, 2], i64>)
  fuse.return %values, %positions : !fuse.tensor<[n, 2], f32>, !fuse.tensor<[n, 2], i64>
}

// CHECK-LABEL: @columns
// CHECK: [0, 1, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1]
fuse.graph @columns(%x: !x) -> !positions {
  %values, %positions = fuse.sort %x {dim = 0} : (!x) -> (!x, !positions)
  fuse.return %positions : !positions
}

// CHECK-LABEL: @running_maximum
// CHECK: [0, 1, 1, 1, 1, 1, 0, 0, 2, 2, 2, 5]
fuse.graph @running_maximum(%x: !x) -> !positions {
  %values, %positions = fuse.cummax %x {dim = 1} : (!x) -> (!x, !positions)
  fuse.return %positions : !positions
}
