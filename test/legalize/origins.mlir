// Every op has an origin. Each pass checks that, and legalizing supplies any that is missing.
// RUN: not fuse-opt %s --fuse-verify-origins 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not fuse-opt %s --fuse-simplify 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: fuse-opt %s --fuse-legalize --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

!t = !fuse.tensor<[4], f32>

// MISSING: origins.mlir:[[@LINE+1]]:1: error: 'fuse.exp' in here has no origin
fuse.graph @main(%x: !t) -> !t {
  // CHECK: fuse.exp {{.*}} loc("user")
  %a = fuse.exp %x : (!t) -> !t loc(unknown)
  %b = fuse.neg %a : (!t) -> !t loc("user")
  // CHECK: fuse.abs {{.*}}origins.mlir":[[@LINE+1]]:8)
  %c = fuse.abs %b : (!t) -> !t
  fuse.return %c : !t
}
