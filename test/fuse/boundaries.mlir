// A kernel records why it is not part of a later one.
// RUN: fuse-opt %s --fuse-lower --fuse-prepare-linalg --fuse-form-kernels --mlir-print-local-scope | FileCheck %s

!t = !fuse.tensor<[512, 512], f32>

// CHECK-LABEL: @call_out
// CHECK: boundary = "it is needed in memory by a call-out
// CHECK: fuse.call_out
// CHECK: boundary = "it is a result"
fuse.graph @call_out(%x: !t) -> !t {
  %a = fuse.exp %x : (!t) -> !t
  %b = fuse.call_out "sort"(%a) : (!t) -> !t
  %y = fuse.neg %b : (!t) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @contraction_operand
// CHECK: boundary = "a contraction reads each of its elements many times{{.*}} fuse.consumer = loc("product")
fuse.graph @contraction_operand(%x: !t) -> !t {
  %a = fuse.exp %x : (!t) -> !t
  %y = fuse.matmul %a, %x : (!t, !t) -> !t loc("product")
  fuse.return %y : !t
}

// CHECK-LABEL: @crossed_reductions
// CHECK: boundary = "the consumer already reduces over other dimensions
fuse.graph @crossed_reductions(%x: !t) -> !t {
  %rows = fuse.sum %x {dims = [1], keepdim} : (!t) -> !fuse.tensor<[512, 1], f32>
  %columns = fuse.sum %x {dims = [0], keepdim} : (!t) -> !fuse.tensor<[1, 512], f32>
  %y = fuse.mul %rows, %columns : (!fuse.tensor<[512, 1], f32>, !fuse.tensor<[1, 512], f32>) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @not_vectorizable
// CHECK: fuse.kernel {{.*}}reference = "linalg.reduce: it does not reduce with one associative op for each result"
func.func @not_vectorizable(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0] (%a: f32, %b: f32) {
    %next = math.atan2 %a, %b : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}
