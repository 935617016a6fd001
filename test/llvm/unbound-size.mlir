// RUN: not fuse-opt %s --fuse-executable-pipeline 2>&1 | FileCheck %s

// CHECK: unbound-size.mlir:{{.*}} error: the size 'n' has no value
fuse.graph @main(%x: !fuse.tensor<["2*n"], f32>) -> !fuse.tensor<["2*n"], f32> {
  %y = fuse.neg %x : (!fuse.tensor<["2*n"], f32>) -> !fuse.tensor<["2*n"], f32>
  fuse.return %y : !fuse.tensor<["2*n"], f32>
}
