// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not='scalar loops'
// RUN: %run-each %s --check --kernels --mode unfused | FileCheck %s --implicit-check-not='scalar loops'
// RUN: sed 's/f32/bf16/g' %s > %t.mlir && %run-each %t.mlir --check | FileCheck %s

!t = !fuse.tensor<[7, 19, 35], f32>

// CHECK-LABEL: @each_axis
// CHECK-COUNT-5: agrees
fuse.graph @each_axis(%x: !t)
    -> (!fuse.tensor<[19, 35], f32>, !fuse.tensor<[7, 1, 35], f32>, !fuse.tensor<[7, 19], f32>, !fuse.tensor<[19], f32>, !fuse.tensor<[], f32>) {
  %a = fuse.sum %x {dims = [0]} : (!t) -> !fuse.tensor<[19, 35], f32>
  %b = fuse.sum %x {dims = [1], keepdim} : (!t) -> !fuse.tensor<[7, 1, 35], f32>
  %c = fuse.sum %x {dims = [-1]} : (!t) -> !fuse.tensor<[7, 19], f32>
  %d = fuse.sum %x {dims = [0, 2]} : (!t) -> !fuse.tensor<[19], f32>
  %e = fuse.sum %x : (!t) -> !fuse.tensor<[], f32>
  fuse.return %a, %b, %c, %d, %e
      : !fuse.tensor<[19, 35], f32>, !fuse.tensor<[7, 1, 35], f32>, !fuse.tensor<[7, 19], f32>, !fuse.tensor<[19], f32>, !fuse.tensor<[], f32>
}

// CHECK-LABEL: @each_kind
// CHECK-COUNT-5: agrees
fuse.graph @each_kind(%x: !t)
    -> (!fuse.tensor<[7, 19], f32>, !fuse.tensor<[7, 35], f32>, !fuse.tensor<[7], f32>, !fuse.tensor<[7, 19], f32>, !fuse.tensor<[19, 35], f32>) {
  %a = fuse.amax %x {dims = [2]} : (!t) -> !fuse.tensor<[7, 19], f32>
  %b = fuse.amin %x {dims = [1]} : (!t) -> !fuse.tensor<[7, 35], f32>
  %c = fuse.mean %x {dims = [1, 2]} : (!t) -> !fuse.tensor<[7], f32>
  %d = fuse.var %x {dims = [2]} : (!t) -> !fuse.tensor<[7, 19], f32>
  %e = fuse.prod %x {dims = [0]} : (!t) -> !fuse.tensor<[19, 35], f32>
  fuse.return %a, %b, %c, %d, %e
      : !fuse.tensor<[7, 19], f32>, !fuse.tensor<[7, 35], f32>, !fuse.tensor<[7], f32>, !fuse.tensor<[7, 19], f32>, !fuse.tensor<[19, 35], f32>
}

// CHECK-LABEL: @positions
// CHECK-COUNT-3: agrees
fuse.graph @positions(%x: !t)
    -> (!fuse.tensor<[7, 19], i64>, !fuse.tensor<[19, 35], i64>, !fuse.tensor<[], i64>) {
  %a = fuse.argmax %x {dims = [2]} : (!t) -> !fuse.tensor<[7, 19], i64>
  %b = fuse.argmin %x {dims = [0]} : (!t) -> !fuse.tensor<[19, 35], i64>
  %c = fuse.argmax %x : (!t) -> !fuse.tensor<[], i64>
  fuse.return %a, %b, %c : !fuse.tensor<[7, 19], i64>, !fuse.tensor<[19, 35], i64>, !fuse.tensor<[], i64>
}

// CHECK-LABEL: @truth
// CHECK-COUNT-2: agrees
fuse.graph @truth(%x: !t) -> (!fuse.tensor<[7, 19], i1>, !fuse.tensor<[7, 35], i1>) {
  %limit = fuse.constant 0.9375 : f64
  %above = fuse.gt %x, %limit : (!t, f64) -> !fuse.tensor<[7, 19, 35], i1>
  %below = fuse.logical_not %above : (!fuse.tensor<[7, 19, 35], i1>) -> !fuse.tensor<[7, 19, 35], i1>
  %a = fuse.any %above {dims = [2]} : (!fuse.tensor<[7, 19, 35], i1>) -> !fuse.tensor<[7, 19], i1>
  %b = fuse.all %below {dims = [1]} : (!fuse.tensor<[7, 19, 35], i1>) -> !fuse.tensor<[7, 35], i1>
  fuse.return %a, %b : !fuse.tensor<[7, 19], i1>, !fuse.tensor<[7, 35], i1>
}

// Long enough to be shared between threads.
// CHECK-LABEL: @long
// CHECK-COUNT-3: agrees
fuse.graph @long(%x: !fuse.tensor<[3, 100003], f32>)
    -> (!fuse.tensor<[3], f32>, !fuse.tensor<[], f32>, !fuse.tensor<[3], i64>) {
  %a = fuse.mean %x {dims = [1]} : (!fuse.tensor<[3, 100003], f32>) -> !fuse.tensor<[3], f32>
  %b = fuse.amax %x : (!fuse.tensor<[3, 100003], f32>) -> !fuse.tensor<[], f32>
  %c = fuse.argmin %x {dims = [1]} : (!fuse.tensor<[3, 100003], f32>) -> !fuse.tensor<[3], i64>
  fuse.return %a, %b, %c : !fuse.tensor<[3], f32>, !fuse.tensor<[], f32>, !fuse.tensor<[3], i64>
}

// CHECK-LABEL: @tall
// CHECK: agrees
fuse.graph @tall(%x: !fuse.tensor<[5003, 3], f32>) -> !fuse.tensor<[3], f32> {
  %squares = fuse.mul %x, %x
      : (!fuse.tensor<[5003, 3], f32>, !fuse.tensor<[5003, 3], f32>) -> !fuse.tensor<[5003, 3], f32>
  %y = fuse.sum %squares {dims = [0]} : (!fuse.tensor<[5003, 3], f32>) -> !fuse.tensor<[3], f32>
  fuse.return %y : !fuse.tensor<[3], f32>
}
