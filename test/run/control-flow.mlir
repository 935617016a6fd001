// Known answers for branches and loops.
// RUN: %npy write %t.npy '<i4' 2,3 1,2,3,4,5,6
// DEFINE: %{each} = %run-each %s --input %t.npy
// RUN: %{each} | FileCheck %s
// RUN: %{each} --mode reference | FileCheck %s

// The input is [[1, 2, 3], [4, 5, 6]].
!t = !fuse.tensor<[2, 3], i32>
!row = !fuse.tensor<[3], i32>
!count = !fuse.tensor<[], i64>
!flag = !fuse.tensor<[], i1>

// The other branch would divide by zero, and has a size check that would fail.
// CHECK-LABEL: @only_one_branch_runs
// CHECK-NEXT: output 0: i32[2, 3] = [-1, -2, -3, -4, -5, -6]
fuse.graph @only_one_branch_runs(%x: !fuse.tensor<[n, 3], i32>) -> !fuse.tensor<[n, 3], i32> {
  %n = fuse.dim %x {dim = 0} : (!fuse.tensor<[n, 3], i32>) -> !fuse.size<n>
  %five = fuse.constant 5 : i64
  %long = fuse.arith "gt" %n, %five : (!fuse.size<n>, i64) -> i1
  %y = fuse.if %long : i1 -> !fuse.tensor<[n, 3], i32> {
    %zero = fuse.constant 0 : i64
    %sixth = fuse.select %x {dim = 0, index = 5} : (!fuse.tensor<[n, 3], i32>) -> !row
    %bad = fuse.floor_div %sixth, %zero : (!row, i64) -> !row
    %sum = fuse.add %x, %bad : (!fuse.tensor<[n, 3], i32>, !row) -> !fuse.tensor<[n, 3], i32>
    fuse.yield %sum : !fuse.tensor<[n, 3], i32>
  } else {
    %negated = fuse.neg %x : (!fuse.tensor<[n, 3], i32>) -> !fuse.tensor<[n, 3], i32>
    fuse.yield %negated : !fuse.tensor<[n, 3], i32>
  }
  fuse.return %y : !fuse.tensor<[n, 3], i32>
}

// The two carried tensors change places at each step: Fibonacci's numbers, times the input.
// CHECK-LABEL: @carried_values_swap
// CHECK-NEXT: output 0: i32[2, 3] = [13, 26, 39, 52, 65, 78]
// CHECK-NEXT: output 1: i32[2, 3] = [21, 42, 63, 84, 105, 126]
fuse.graph @carried_values_swap(%x: !t) -> (!t, !t) {
  %r:2 = fuse.while(%x, %x : !t, !t) -> !t, !t {
  ^test(%a: !t, %b: !t):
    %limit = fuse.constant 100 : i64
    %small = fuse.lt %b, %limit : (!t, i64) -> !fuse.tensor<[2, 3], i1>
    %all = fuse.all %small : (!fuse.tensor<[2, 3], i1>) -> !flag
    fuse.yield %all : !flag
  } do {
  ^step(%a: !t, %b: !t):
    %sum = fuse.add %a, %b : (!t, !t) -> !t
    fuse.yield %b, %sum : !t, !t
  }
  fuse.return %r#0, %r#1 : !t, !t
}

// A view from outside sees what each iteration writes, in a branch within the loop.
// CHECK-LABEL: @writes_inside
// CHECK-NEXT: output 0: i32[3] = [1, 2, 3]
// CHECK-NEXT: input 0: i32[2, 3] = [1, 2, 3, 32, 40, 48]
fuse.graph @writes_inside(%x: !t) -> !row {
  %last = fuse.select %x {dim = 0, index = 1} : (!t) -> !row
  %zero = fuse.constant 0 : i64
  %one = fuse.constant 1 : i64
  %five = fuse.constant 5 : i64
  %start = fuse.full %zero {sizes = [], dtype = i64} : (i64) -> !count
  %end = fuse.while(%start : !count) -> !count {
  ^test(%i: !count):
    %more = fuse.lt %i, %five : (!count, i64) -> !flag
    fuse.yield %more : !flag
  } do {
  ^step(%i: !count):
    %odd = fuse.bitwise_and %i, %one : (!count, i64) -> !count
    %even = fuse.logical_not %odd : (!count) -> !flag
    fuse.if %even : !flag {
      %twice = fuse.add %last, %last : (!row, !row) -> !row
      %written = fuse.write %last, %twice : !row, !row
      fuse.yield
    } else {
      fuse.yield
    }
    %next = fuse.add %i, %one : (!count, i64) -> !count
    fuse.yield %next : !count
  }
  %first = fuse.select %x {dim = 0, index = 0} : (!t) -> !row
  fuse.return %first : !row
}

// A result is a copy: writing it leaves alone what was yielded. A loop may run no times.
// CHECK-LABEL: @results_are_copies
// CHECK-NEXT: output 0: i32[2, 3] = [1, 2, 3, 4, 5, 6]
// CHECK-NEXT: output 1: i32[2, 3] = [0, 0, 0, 0, 0, 0]
// CHECK-NOT: input
fuse.graph @results_are_copies(%x: !t) -> (!t, !t) {
  %no = fuse.constant false
  %same = fuse.while(%x : !t) -> !t {
  ^test(%a: !t):
    fuse.yield %no : i1
  } do {
  ^step(%a: !t):
    %negated = fuse.neg %a : (!t) -> !t
    fuse.yield %negated : !t
  }
  %copy = fuse.if %no : i1 -> !t {
    fuse.yield %x : !t
  } else {
    fuse.yield %same : !t
  }
  %zero = fuse.constant 0 : i64
  %written = fuse.write %copy, %zero : !t, i64
  fuse.return %same, %copy : !t, !t
}

// CHECK-LABEL: @scalars
// CHECK-NEXT: output 0: f32[3] = [-2.5, -5, -7.5]
fuse.graph @scalars(%x: !t) -> !fuse.tensor<[3], f32> {
  %total = fuse.sum %x : (!t) -> !count
  %n = fuse.item %total : (!count) -> i64
  fuse.constrain %n {min = 0, max = 21} : i64
  %divisor = fuse.constant -5 : i64
  %quotient = fuse.arith "floordiv" %n, %divisor : (i64, i64) -> i64
  %two = fuse.constant 2 : i64
  %half = fuse.arith "truediv" %quotient, %two : (i64, i64) -> f64
  %first = fuse.select %x {dim = 0, index = 0} : (!t) -> !row
  %y = fuse.mul %first, %half : (!row, f64) -> !fuse.tensor<[3], f32>
  fuse.return %y : !fuse.tensor<[3], f32>
}
