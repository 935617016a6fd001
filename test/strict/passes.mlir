// Regions that are one kernel, most of them against the cost model's advice.
// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not=differs --implicit-check-not='kernel {{[0-9]}}'
// RUN: fuse-opt %s --fuse-fusion-pipeline --mlir-print-debuginfo | FileCheck %s --check-prefix=GONE --implicit-check-not=fuse.strict
// GONE: func.func

!t = !fuse.tensor<[300, 300], f32>
!row = !fuse.tensor<[300], f32>
!one = !fuse.tensor<[], f32>

// Without the region, the costly operand is a kernel of its own. Packing it is no second kernel.
// CHECK-LABEL: @operand_of_a_product
// CHECK: kernel 0
fuse.graph @operand_of_a_product(%x: !t, %w: !t) -> !t {
  %y = fuse.strict -> !t {
    %a = fuse.tanh %x : (!t) -> !t
    %b = fuse.matmul %a, %w : (!t, !t) -> !t
    fuse.yield %b : !t
  }
  fuse.return %y : !t
}

// CHECK-LABEL: @one_long_row
// CHECK: kernel 0
fuse.graph @one_long_row(%x: !t) -> !t {
  %y = fuse.strict -> !t {
    %mean = fuse.mean %x : (!t) -> !one
    %centred = fuse.sub %x, %mean : (!t, !one) -> !t
    fuse.yield %centred : !t
  }
  fuse.return %y : !t
}

// CHECK-LABEL: @reduction_in_two_steps
// CHECK: kernel 0
fuse.graph @reduction_in_two_steps(%x: !t) -> !one {
  %y = fuse.strict -> !one {
    %sum = fuse.amax %x : (!t) -> !one
    fuse.yield %sum : !one
  }
  fuse.return %y : !one
}

// CHECK-LABEL: @unrelated_results
// CHECK: kernel 0
fuse.graph @unrelated_results(%x: !t, %y: !t, %v: !row) -> (!t, !row, !row) {
  %r:3 = fuse.strict -> !t, !row, !row {
    %a = fuse.exp %x : (!t) -> !t
    %b = fuse.amax %y {dims = [1]} : (!t) -> !row
    %c = fuse.neg %v : (!row) -> !row
    fuse.yield %a, %b, %c : !t, !row, !row
  }
  fuse.return %r#0, %r#1, %r#2 : !t, !row, !row
}

// The work around a region joins it. Regions nest, and may be empty.
// CHECK-LABEL: @no_barrier
// CHECK: kernel 0
fuse.graph @no_barrier(%x: !t) -> !t {
  %before = fuse.neg %x : (!t) -> !t
  %y = fuse.strict -> !t {
    %a = fuse.strict -> !t {
      %exp = fuse.exp %before : (!t) -> !t
      fuse.yield %exp : !t
    }
    fuse.strict {
      fuse.yield
    }
    %b = fuse.softmax %a {dim = 1} : (!t) -> !t
    fuse.yield %b : !t
  }
  %after = fuse.abs %y : (!t) -> !t
  fuse.return %after : !t
}

// The guard on data is a kernel, with the reduction that only it needs, but neither is the region's.
// CHECK-LABEL: @guards
// CHECK: kernel 0
// CHECK: kernel 1
fuse.graph @guards(%x: !fuse.tensor<[n], f32>) -> !fuse.tensor<[n], f32> {
  %y = fuse.strict -> !fuse.tensor<[n], f32> {
    %n = fuse.dim %x {dim = 0} : (!fuse.tensor<[n], f32>) -> !fuse.size<n>
    fuse.constrain %n {max = 100} : !fuse.size<n>
    %any = fuse.any %x : (!fuse.tensor<[n], f32>) -> !fuse.tensor<[], i1>
    fuse.assert %any, "all are zero" : !fuse.tensor<[], i1>
    %exp = fuse.exp %x : (!fuse.tensor<[n], f32>) -> !fuse.tensor<[n], f32>
    fuse.yield %exp : !fuse.tensor<[n], f32>
  }
  fuse.return %y : !fuse.tensor<[n], f32>
}
// RUN: not fuse-run %s --function guards --size n=101 2>&1 | FileCheck %s --check-prefix=GUARD
// GUARD: passes.mlir:{{.*}} must be at most 100

// CHECK-LABEL: @unchecked
// CHECK: kernel 0
// CHECK: kernel 1
fuse.graph @unchecked(%x: !t) -> !t {
  %y = fuse.strict unchecked -> !t {
    %a = fuse.matmul %x, %x : (!t, !t) -> !t
    %b = fuse.matmul %a, %x : (!t, !t) -> !t
    fuse.yield %b : !t
  }
  fuse.return %y : !t
}
