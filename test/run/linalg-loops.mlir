// Other compilers' loops and branches run natively, with vector kernels in their blocks.
// RUN: %run-each %s --summary --check --kernels | FileCheck %s --implicit-check-not='scalar loops'
// RUN: not fuse-run %S/Inputs/slice-outside.mlir 2>&1 | FileCheck %s --check-prefix=OUTSIDE
// OUTSIDE: slice-outside.mlir:[[#]]:[[#]]: tensor.extract_slice: an index is out of range

!t = tensor<3xf32>
!m = tensor<?x3xf32>

// A recurrence that reads and writes a row at each step, and also carries a scalar.
// CHECK-LABEL: @recurrence
// CHECK: f32[3, 3] = [1, 2, 3, 5, 7, 9, 12, 15, 18]
// CHECK: f32[] = [18]
func.func @recurrence() -> (tensor<3x3xf32>, f32) {
  %x = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]> : tensor<3x3xf32>
  %zeros = arith.constant dense<0.0> : !t
  %nothing = arith.constant 0.0 : f32
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %empty = tensor.empty() : tensor<3x3xf32>
  %y:3 = scf.for %i = %zero to %three step %one iter_args(%state = %zeros, %rows = %empty, %firsts = %nothing)
      -> (!t, tensor<3x3xf32>, f32) {
    %row = tensor.extract_slice %x[%i, 0] [1, 3] [1, 1] : tensor<3x3xf32> to !t
    %next = linalg.add ins(%state, %row : !t, !t) outs(%state : !t) -> !t
    %filled = tensor.insert_slice %next into %rows[%i, 0] [1, 3] [1, 1] : !t into tensor<3x3xf32>
    %first = tensor.extract %next[%zero] : !t
    %sum = arith.addf %firsts, %first : f32
    scf.yield %next, %filled, %sum : !t, tensor<3x3xf32>, f32
  }
  return %y#1, %y#2 : tensor<3x3xf32>, f32
}

// The test computes what the body gets, and a branch is nested.
// CHECK-LABEL: @until_large
// CHECK: = [12, 24, 36]
// CHECK: i32[] = [2]
func.func @until_large() -> (!t, i32) {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !t
  %zero = arith.constant 0 : index
  %none = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %limit = arith.constant 10.0 : f32
  %y:2 = scf.while (%value = %x, %count = %none) : (!t, i32) -> (!t, i32) {
    %doubled = linalg.add ins(%value, %value : !t, !t) outs(%value : !t) -> !t
    %first = tensor.extract %doubled[%zero] : !t
    %small = arith.cmpf olt, %first, %limit : f32
    scf.condition(%small) %doubled, %count : !t, i32
  } do {
  ^bb0(%value: !t, %count: i32):
    %isFirst = arith.cmpi eq, %count, %none : i32
    %next = scf.if %isFirst -> !t {
      %more = linalg.add ins(%value, %x : !t, !t) outs(%value : !t) -> !t
      scf.yield %more : !t
    } else {
      scf.yield %value : !t
    }
    %counted = arith.addi %count, %one : i32
    scf.yield %next, %counted : !t, i32
  }
  return %y#0, %y#1 : !t, i32
}

// A dynamic number of steps over dynamic sizes, which the add after the loop makes equal.
// CHECK-LABEL: @dynamic
// CHECK: f32[64, 3]
func.func @dynamic(%x: !m, %y: !m) -> !m {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = tensor.dim %x, %zero : !m
  %z = scf.for %i = %zero to %n step %one iter_args(%value = %y) -> !m {
    %next = linalg.mul ins(%value, %x : !m, !m) outs(%x : !m) -> !m
    scf.yield %next : !m
  }
  %sum = linalg.add ins(%z, %x : !m, !m) outs(%x : !m) -> !m
  return %sum : !m
}

// The slice does not fit, but its branch is not taken.
// CHECK-LABEL: @guarded_slice
// CHECK: = [0, 0, 0]
func.func @guarded_slice(%x: tensor<?xf32>) -> !t {
  %zeros = arith.constant dense<0.0> : !t
  %zero = arith.constant 0 : index
  %enough = arith.constant 1003 : index
  %n = tensor.dim %x, %zero : tensor<?xf32>
  %fits = arith.cmpi sge, %n, %enough : index
  %y = scf.if %fits -> !t {
    %part = tensor.extract_slice %x[1000] [3] [1] : tensor<?xf32> to !t
    %doubled = linalg.add ins(%part, %part : !t, !t) outs(%zeros : !t) -> !t
    scf.yield %doubled : !t
  } else {
    scf.yield %zeros : !t
  }
  return %y : !t
}
