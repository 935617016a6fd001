// Pointwise chains agree with the reference in every float dtype, and none falls back to scalar loops.
// DEFINE: %{dtype} = f32
// DEFINE: %{check} = sed 's/^!e = .*/!e = %{dtype}/' %s > %t.mlir && %run-each %t.mlir --check --kernels \
// DEFINE:   | FileCheck %s --implicit-check-not='scalar loops' --implicit-check-not='kernel 1'
// RUN: %{check}
// REDEFINE: %{dtype} = f64
// RUN: %{check}
// REDEFINE: %{dtype} = f16
// RUN: %{check}
// REDEFINE: %{dtype} = bf16
// RUN: %{check}

!e = f32
!t = !fuse.tensor<[5, 37], !e>
!row = !fuse.tensor<[37], !e>
!column = !fuse.tensor<[5, 1], !e>
!mask = !fuse.tensor<[5, 37], i1>

// CHECK-LABEL: @broadcast
// CHECK: agrees
fuse.graph @broadcast(%x: !t, %row: !row, %column: !column, %scale: f64) -> !t {
  %a = fuse.add %x, %row : (!t, !row) -> !t
  %b = fuse.mul %a, %column : (!t, !column) -> !t
  %y = fuse.sub_scaled %b, %x, %scale : (!t, !t, f64) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @activations
// CHECK-COUNT-5: agrees
fuse.graph @activations(%x: !t) -> (!t, !t, !t, !t, !t) {
  %a = fuse.gelu %x : (!t) -> !t
  %b = fuse.gelu_tanh %x : (!t) -> !t
  %c = fuse.silu %x : (!t) -> !t
  %d = fuse.sigmoid %x : (!t) -> !t
  %e = fuse.relu %x : (!t) -> !t
  %f = fuse.add %a, %b : (!t, !t) -> !t
  %g = fuse.add %f, %c : (!t, !t) -> !t
  %h = fuse.add %g, %d : (!t, !t) -> !t
  %y = fuse.add %h, %e : (!t, !t) -> !t
  fuse.return %a, %b, %c, %d, %y : !t, !t, !t, !t, !t
}

// CHECK-LABEL: @selection
// CHECK-COUNT-2: agrees
fuse.graph @selection(%x: !t, %y: !t, %mask: !mask) -> (!mask, !t) {
  %less = fuse.lt %x, %y : (!t, !t) -> !mask
  %either = fuse.logical_xor %less, %mask : (!mask, !mask) -> !mask
  %low = fuse.minimum %x, %y : (!t, !t) -> !t
  %high = fuse.fmax %x, %y : (!t, !t) -> !t
  %chosen = fuse.where %either, %low, %high : (!mask, !t, !t) -> !t
  fuse.return %either, %chosen : !mask, !t
}
