// Known answers for views and writes, in every mode, since all modes share fuse-functionalize.
// RUN: %npy write %t.npy '<i4' 2,3 1,2,3,4,5,6
// DEFINE: %{each} = %run-each %s --input %t.npy
// RUN: %{each} | FileCheck %s
// RUN: %{each} --mode reference | FileCheck %s

// The input is [[1, 2, 3], [4, 5, 6]].
!t = !fuse.tensor<[2, 3], i32>
!row = !fuse.tensor<[3], i32>
!column = !fuse.tensor<[2], i32>
!turned = !fuse.tensor<[3, 2], i32>
!flat = !fuse.tensor<[6], i32>

// A value that was computed keeps the old contents; a view sees the new.
// CHECK-LABEL: @views_see_writes
// CHECK-NEXT: output 0: i32[3] = [-4, -5, -6]
// CHECK-NEXT: output 1: i32[3] = [-4, -9, -6]
// CHECK-NEXT: input 0: i32[2, 3] = [1, 9, 3, 4, 9, 6]
fuse.graph @views_see_writes(%x: !t) -> (!row, !row) {
  %last = fuse.select %x {dim = 0, index = 1} : (!t) -> !row
  %before = fuse.neg %last : (!row) -> !row
  %turned = fuse.permute %x {dims = [1, 0]} : (!t) -> !turned
  %middle = fuse.select %turned {dim = 0, index = 1} : (!turned) -> !column
  %nine = fuse.constant 9.5 : f64
  %written = fuse.write %middle, %nine : !column, f64
  %after = fuse.neg %last : (!row) -> !row
  fuse.return %before, %after : !row, !row
}

// Every old element is read before any is overwritten.
// CHECK-LABEL: @shifted_onto_itself
// CHECK-NEXT: input 0: i32[2, 3] = [5, 4, 3, 2, 1, 1]
fuse.graph @shifted_onto_itself(%x: !t) {
  %flat = fuse.reshape %x {sizes = [6]} : (!t) -> !flat
  %head = fuse.slice %flat {dim = 0, end = -1} : (!flat) -> !fuse.tensor<[5], i32>
  %tail = fuse.slice %flat {dim = 0, start = 1} : (!flat) -> !fuse.tensor<[5], i32>
  %shifted = fuse.write %tail, %head : !fuse.tensor<[5], i32>, !fuse.tensor<[5], i32>
  %flipped = fuse.flip %flat {dims = [0]} : (!flat) -> !flat
  %written = fuse.write %flat, %flipped : !flat, !flat
  fuse.return
}

// Two equal nodes stay two tensors if one is written, and equal reads stay two if a write is between them.
// CHECK-LABEL: @not_merged
// CHECK-NEXT: output 0: i32[2, 3] = [-1, -2, -3, -4, -5, -6]
// CHECK-NEXT: output 1: i32[2, 3] = [1, 2, 3, 4, 5, 6]
// CHECK-NEXT: output 2: i32[2, 3] = [-1, -2, -3, -4, -5, -6]
fuse.graph @not_merged(%x: !t) -> (!t, !t, !t) {
  %a = fuse.neg %x : (!t) -> !t
  %b = fuse.neg %x : (!t) -> !t
  %first = fuse.neg %b : (!t) -> !t
  %written = fuse.write %b, %x : !t, !t
  %second = fuse.neg %b : (!t) -> !t
  fuse.return %a, %first, %second : !t, !t, !t
}

// CHECK-LABEL: @every_kind_of_view
// CHECK-NEXT: output 0: i32[2, 3] = [7, 8, 3, 9, 7, 1065353216]
fuse.graph @every_kind_of_view(%x: !t) -> !t {
  %y = fuse.clone %x : (!t) -> !t
  %seven = fuse.constant 7 : i64
  %eight = fuse.constant 8 : i64
  %nine = fuse.constant 9 : i64
  %one = fuse.constant 1 : i64
  %diagonal = fuse.diagonal %y {offset = 0, first = 0, second = 1} : (!t) -> !column
  %0 = fuse.write %diagonal, %seven : !column, i64
  %strided = fuse.as_strided %y {sizes = [2], strides = [2], offset = 1} : (!t) -> !column
  %1 = fuse.write %strided, %eight : !column, i64
  %pieces:2 = fuse.split %strided {lengths = [1, 1], dim = 0} : (!column) -> (!fuse.tensor<[1], i32>, !fuse.tensor<[1], i32>)
  %2 = fuse.write %pieces#1, %nine : !fuse.tensor<[1], i32>, i64
  %reals = fuse.bitcast %y {dtype = f32} : (!t) -> !fuse.tensor<[2, 3], f32>
  %row = fuse.select %reals {dim = 0, index = -1} : (!fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[3], f32>
  %corner = fuse.select %row {dim = 0, index = -1} : (!fuse.tensor<[3], f32>) -> !fuse.tensor<[], f32>
  %3 = fuse.write %corner, %one : !fuse.tensor<[], f32>, i64
  fuse.return %y : !t
}

// The text is in reverse, and the numbers say what happens first.
// CHECK-LABEL: @sequence_numbers
// CHECK-NEXT: output 0: i32[2, 3] = [-1, -2, -3, -4, -5, -6]
// CHECK-NEXT: output 1: i32[2, 3] = [-2, -4, -6, -8, -10, -12]
// CHECK-NEXT: input 0: i32[2, 3] = [2, 4, 6, 8, 10, 12]
fuse.graph @sequence_numbers(%x: !t) -> (!t, !t) {
  %after = fuse.neg %x {sequence = 4} : (!t) -> !t
  %written = fuse.write %x, %twice {sequence = 3} : !t, !t
  %twice = fuse.add %x, %x {sequence = 2} : (!t, !t) -> !t
  %before = fuse.neg %x {sequence = 1} : (!t) -> !t
  fuse.return %before, %after : !t, !t
}

// CHECK-LABEL: @scatters
// CHECK-NEXT: output 0: i32[2, 3] = [4, 2, 7, 10, 5, 16]
// CHECK-NEXT: output 1: i32[2, 3] = [2, 2, 3, 5, 5, 6]
// CHECK-NEXT: output 2: i32[2, 3] = [1, 2, 3, 0, 5, 0]
// CHECK-NEXT: output 3: i64[2, 3] = [1, 3, 6, 4, 9, 15]
// CHECK-NEXT: output 4: i64[2, 3] = [1, 2, 3, 4, 10, 18]
fuse.graph @scatters(%x: !t) -> (!t, !t, !t, !fuse.tensor<[2, 3], i64>, !fuse.tensor<[2, 3], i64>) {
  %at = fuse.literal dense<[2, 0, 2]> : tensor<3xi64> -> !fuse.tensor<[3], i64>
  %zero = fuse.constant 0 : i64
  %added = fuse.index_add %x, %at, %x {dim = 1} : (!t, !fuse.tensor<[3], i64>, !t) -> !t
  %more = fuse.index_put %added, %one, %first {dims = [1], accumulate} : (!t, i64, !fuse.tensor<[1], i64>) -> !t
  %one = fuse.constant 1 : i64
  %first = fuse.slice %at {dim = 0, start = 1, end = 2} : (!fuse.tensor<[3], i64>) -> !fuse.tensor<[1], i64>
  %copied = fuse.index_copy %x, %at, %x {dim = 1} : (!t, !fuse.tensor<[3], i64>, !t) -> !t
  %last = fuse.select %x {dim = 0, index = 1} : (!t) -> !row
  %holes = fuse.scatter %last, %at, %zero {dim = 0} : (!row, !fuse.tensor<[3], i64>, i64) -> !row
  %joined = fuse.select_scatter %x, %holes {dim = 0, index = 1} : (!t, !row) -> !t
  %sums = fuse.cumsum %x {dim = 1} : (!t) -> !fuse.tensor<[2, 3], i64>
  %products = fuse.cumprod %x {dim = 0} : (!t) -> !fuse.tensor<[2, 3], i64>
  fuse.return %more, %copied, %joined, %sums, %products
      : !t, !t, !t, !fuse.tensor<[2, 3], i64>, !fuse.tensor<[2, 3], i64>
}
