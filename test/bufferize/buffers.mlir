// RUN: fuse-opt %s --fuse-lower --fuse-prepare-linalg --fuse-form-kernels=mode=unfused --fuse-bufferize -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: fuse-opt %t.mlir --fuse-plan-memory | FileCheck %s --check-prefix=PLANNED
// RUN: fuse-opt %t.mlir --fuse-plan-memory=reuse=false | FileCheck %s --check-prefix=APART

!t = !fuse.tensor<[256], f32>

// CHECK-LABEL: @fuse.run.result_is_an_argument(
// CHECK-SAME: %arg1: !fuse.tensor<[4, 8], f32, strides [1, 4]>)
// CHECK-NEXT: fuse.kernel {{.*}} outs(%arg1
fuse.graph @result_is_an_argument(%x: !fuse.tensor<[4, 8], f32>)
    -> !fuse.tensor<[4, 8], f32, strides [1, 4]> {
  %y = fuse.neg %x : (!fuse.tensor<[4, 8], f32>) -> !fuse.tensor<[4, 8], f32>
  fuse.return %y : !fuse.tensor<[4, 8], f32>
}

// The third buffer takes the place of the first.
// PLANNED-LABEL: @fuse.run.chain(
// PLANNED-SAME: fuse.arena_bytes = 2048
// PLANNED: fuse.alloc {offset = 0
// PLANNED: fuse.alloc {offset = 1024
// PLANNED: fuse.alloc {offset = 0
// APART-LABEL: @fuse.run.chain(
// APART-SAME: fuse.arena_bytes = 3072
fuse.graph @chain(%x: !t) -> !t {
  %a = fuse.exp %x : (!t) -> !t
  %b = fuse.sin %a : (!t) -> !t
  %c = fuse.cos %b : (!t) -> !t
  %y = fuse.tanh %c : (!t) -> !t
  fuse.return %y : !t
}

// PLANNED-LABEL: @fuse.run.symbolic(
// PLANNED-SAME: fuse.arena_bytes = "256*n"
fuse.graph @symbolic(%x: !fuse.tensor<[n, 64], f32>) -> !fuse.tensor<[n, 64], f32> {
  %a = fuse.exp %x : (!fuse.tensor<[n, 64], f32>) -> !fuse.tensor<[n, 64], f32>
  %y = fuse.sin %a : (!fuse.tensor<[n, 64], f32>) -> !fuse.tensor<[n, 64], f32>
  fuse.return %y : !fuse.tensor<[n, 64], f32>
}

// PLANNED-LABEL: @fuse.run.call_out(
// PLANNED: [[RESULT:%.+]] = fuse.call_out
// PLANNED: fuse.kernel ins([[RESULT]]
// PLANNED: fuse.release [[RESULT]]
// PLANNED: fuse.kernel
fuse.graph @call_out(%x: !t) -> !t {
  %a = fuse.call_out "sort"(%x) : (!t) -> !t
  %b = fuse.exp %a : (!t) -> !t
  %y = fuse.sin %b : (!t) -> !t
  fuse.return %y : !t
}
