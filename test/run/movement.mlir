// Views, copies, gathers and strided tensors.
// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not='scalar loops'
// RUN: sed 's/f32/i8/g' %s > %t.mlir && %run-each %t.mlir --check | FileCheck %s

!t = !fuse.tensor<[18, 35], f32>

// CHECK-LABEL: @transpose
// CHECK: agrees
fuse.graph @transpose(%x: !t, %y: !fuse.tensor<[35, 18], f32>) -> !t {
  %turned = fuse.permute %y {dims = [1, 0]} : (!fuse.tensor<[35, 18], f32>) -> !t
  %sum = fuse.add %x, %turned : (!t, !t) -> !t
  fuse.return %sum : !t
}

// CHECK-LABEL: @reshape_across_transpose
// CHECK: agrees
fuse.graph @reshape_across_transpose(%x: !t) -> !fuse.tensor<[10, 63], f32> {
  %split = fuse.reshape %x {sizes = [3, 6, 5, 7]} : (!t) -> !fuse.tensor<[3, 6, 5, 7], f32>
  %turned = fuse.permute %split {dims = [2, 0, 3, 1]}
      : (!fuse.tensor<[3, 6, 5, 7], f32>) -> !fuse.tensor<[5, 3, 7, 6], f32>
  %joined = fuse.reshape %turned {sizes = [10, -1]}
      : (!fuse.tensor<[5, 3, 7, 6], f32>) -> !fuse.tensor<[10, 63], f32>
  %y = fuse.neg %joined : (!fuse.tensor<[10, 63], f32>) -> !fuse.tensor<[10, 63], f32>
  fuse.return %y : !fuse.tensor<[10, 63], f32>
}

// CHECK-LABEL: @slices
// CHECK-COUNT-3: agrees
fuse.graph @slices(%x: !t) -> (!fuse.tensor<[18, 11], f32>, !fuse.tensor<[18], f32>, !t) {
  %a = fuse.slice %x {dim = 1, start = 2, end = -1, step = 3} : (!t) -> !fuse.tensor<[18, 11], f32>
  %b = fuse.select %x {dim = 1, index = -2} : (!t) -> !fuse.tensor<[18], f32>
  %c = fuse.flip %x {dims = [0, 1]} : (!t) -> !t
  fuse.return %a, %b, %c : !fuse.tensor<[18, 11], f32>, !fuse.tensor<[18], f32>, !t
}

// CHECK-LABEL: @rotate_halves
// CHECK: agrees
fuse.graph @rotate_halves(%x: !t) -> !t {
  %halves:2 = fuse.split %x {lengths = [16, 19], dim = 1}
      : (!t) -> (!fuse.tensor<[18, 16], f32>, !fuse.tensor<[18, 19], f32>)
  %negated = fuse.neg %halves#1 : (!fuse.tensor<[18, 19], f32>) -> !fuse.tensor<[18, 19], f32>
  %rotated = fuse.cat %negated, %halves#0 {dim = 1}
      : (!fuse.tensor<[18, 19], f32>, !fuse.tensor<[18, 16], f32>) -> !t
  %y = fuse.add %rotated, %x : (!t, !t) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @pad
// CHECK: agrees
fuse.graph @pad(%x: !t) -> !fuse.tensor<[21, 36], f32> {
  %value = fuse.constant 7 : i64
  %y = fuse.pad %x, %value {margins = [3, -2, 1, 2]} : (!t, i64) -> !fuse.tensor<[21, 36], f32>
  fuse.return %y : !fuse.tensor<[21, 36], f32>
}

// CHECK-LABEL: @gathers
// CHECK-COUNT-4: agrees
fuse.graph @gathers(%x: !t, %rows: !fuse.tensor<[23], i64>, %columns: !fuse.tensor<[23], i32>, %each: !fuse.tensor<[18, 21], i64>)
    -> (!fuse.tensor<[23, 35], f32>, !fuse.tensor<[18, 23], f32>, !fuse.tensor<[18, 21], f32>, !fuse.tensor<[23], f32>) {
  %a = fuse.embedding %x, %rows : (!t, !fuse.tensor<[23], i64>) -> !fuse.tensor<[23, 35], f32>
  %b = fuse.index_select %x, %columns {dim = 1} : (!t, !fuse.tensor<[23], i32>) -> !fuse.tensor<[18, 23], f32>
  %c = fuse.gather %x, %each {dim = 1} : (!t, !fuse.tensor<[18, 21], i64>) -> !fuse.tensor<[18, 21], f32>
  %d = fuse.index %x, %rows, %columns {dims = [0, 1]}
      : (!t, !fuse.tensor<[23], i64>, !fuse.tensor<[23], i32>) -> !fuse.tensor<[23], f32>
  fuse.return %a, %b, %c, %d
      : !fuse.tensor<[23, 35], f32>, !fuse.tensor<[18, 23], f32>, !fuse.tensor<[18, 21], f32>, !fuse.tensor<[23], f32>
}

// CHECK-LABEL: @strided
// CHECK: agrees
fuse.graph @strided(%columns: !fuse.tensor<[18, 35], f32, strides [1, 18]>, %gaps: !fuse.tensor<[18, 35], f32, strides [80, 2]>, %repeated: !fuse.tensor<[18, 35], f32, strides [0, 1]>)
    -> !fuse.tensor<[18, 35], f32, strides [1, 20]> {
  %sum = fuse.add %columns, %gaps
      : (!fuse.tensor<[18, 35], f32, strides [1, 18]>, !fuse.tensor<[18, 35], f32, strides [80, 2]>) -> !t
  %y = fuse.sub %sum, %repeated : (!t, !fuse.tensor<[18, 35], f32, strides [0, 1]>) -> !t
  fuse.return %y : !t
}

// An input, and one value twice, are copied.
// CHECK-LABEL: @repeated_results
// CHECK-COUNT-3: agrees
fuse.graph @repeated_results(%x: !t) -> (!t, !t, !t) {
  %y = fuse.neg %x : (!t) -> !t
  fuse.return %x, %y, %y : !t, !t, !t
}

// CHECK-LABEL: @rank_8
// CHECK: agrees
fuse.graph @rank_8(%x: !fuse.tensor<[2, 3, 2, 1, 2, 3, 2, 5], f32>)
    -> !fuse.tensor<[5, 2, 3, 2, 1, 2, 3, 2], f32> {
  %y = fuse.permute %x {dims = [7, 6, 5, 4, 3, 2, 1, 0]}
      : (!fuse.tensor<[2, 3, 2, 1, 2, 3, 2, 5], f32>) -> !fuse.tensor<[5, 2, 3, 2, 1, 2, 3, 2], f32>
  fuse.return %y : !fuse.tensor<[5, 2, 3, 2, 1, 2, 3, 2], f32>
}
