// All that a node lowers to has the node's origin, and no other.
// RUN: fuse-opt %s --fuse-lower --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=unknown

!t = !fuse.tensor<[4, 4], f32>

// CHECK: arith.mulf {{.*}} loc("product")
// CHECK: fuse.call_out {{.*}} loc("fallback")
// CHECK: arith.maxnumf {{.*}} loc("softmax")
// CHECK: math.exp {{.*}} loc("softmax")
// CHECK: arith.addf {{.*}} loc("softmax")
fuse.graph @main(%x: !t) -> !t {
  %a = fuse.matmul %x, %x : (!t, !t) -> !t loc("product")
  %b = fuse.call_out "sort"(%a) : (!t) -> !t loc("fallback")
  %y = fuse.softmax %b {dim = 1} : (!t) -> !t loc("softmax")
  fuse.return %y : !t
}
