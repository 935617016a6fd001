// Integer arithmetic, with its wrapping, agrees with the reference at every width.
// DEFINE: %{dtype} = i64
// DEFINE: %{check} = sed 's/^!e = .*/!e = %{dtype}/' %s > %t.mlir && %run-each %t.mlir --check --kernels \
// DEFINE:   | FileCheck %s --implicit-check-not='scalar loops'
// RUN: %{check}
// REDEFINE: %{dtype} = i32
// RUN: %{check}
// REDEFINE: %{dtype} = i16
// RUN: %{check}
// REDEFINE: %{dtype} = i8
// RUN: %{check}
// REDEFINE: %{dtype} = ui8
// RUN: %{check}

!e = i64
!t = !fuse.tensor<[11, 75], !e>

// CHECK-LABEL: @arithmetic
// CHECK-COUNT-6: agrees
fuse.graph @arithmetic(%x: !t, %y: !t) -> (!t, !t, !t, !t, !t, !t) {
  %one = fuse.constant 1 : i64
  %large = fuse.constant 101 : i64
  %difference = fuse.sub %x, %y : (!t, !t) -> !t
  %wrapped = fuse.mul %difference, %large : (!t, i64) -> !t
  %divisor = fuse.add %y, %one : (!t, i64) -> !t
  %a = fuse.floor_div %wrapped, %divisor : (!t, !t) -> !t
  %b = fuse.trunc_div %wrapped, %divisor : (!t, !t) -> !t
  %c = fuse.remainder %wrapped, %divisor : (!t, !t) -> !t
  %d = fuse.pow %difference, %y : (!t, !t) -> !t
  %e = fuse.maximum %wrapped, %x : (!t, !t) -> !t
  %f = fuse.abs %wrapped : (!t) -> !t
  fuse.return %a, %b, %c, %d, %e, %f : !t, !t, !t, !t, !t, !t
}

// CHECK-LABEL: @bits
// CHECK-COUNT-3: agrees
fuse.graph @bits(%x: !t, %y: !t) -> (!t, !t, !fuse.tensor<[11, 75], f32>) {
  %inverse = fuse.bitwise_not %x : (!t) -> !t
  %left = fuse.shift_left %inverse, %y : (!t, !t) -> !t
  %right = fuse.shift_right %inverse, %y : (!t, !t) -> !t
  %mixed = fuse.bitwise_xor %left, %right : (!t, !t) -> !t
  %real = fuse.cast %mixed {dtype = f32} : (!t) -> !fuse.tensor<[11, 75], f32>
  fuse.return %left, %right, %real : !t, !t, !fuse.tensor<[11, 75], f32>
}

// CHECK-LABEL: @reductions
// CHECK-COUNT-3: agrees
fuse.graph @reductions(%x: !t, %y: !t)
    -> (!fuse.tensor<[11], i64>, !fuse.tensor<[75], !e>, !fuse.tensor<[11], i64>) {
  %difference = fuse.sub %x, %y : (!t, !t) -> !t
  %sum = fuse.sum %difference {dims = [1]} : (!t) -> !fuse.tensor<[11], i64>
  %least = fuse.amin %difference {dims = [0]} : (!t) -> !fuse.tensor<[75], !e>
  %first = fuse.argmax %difference {dims = [1]} : (!t) -> !fuse.tensor<[11], i64>
  fuse.return %sum, %least, %first : !fuse.tensor<[11], i64>, !fuse.tensor<[75], !e>, !fuse.tensor<[11], i64>
}
