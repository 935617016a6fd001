// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not='scalar loops'
// RUN: sed 's/f32/f16/g' %s > %t.mlir && %run-each %t.mlir --check | FileCheck %s
// RUN: sed 's/f32/f64/g' %s > %t.mlir && %run-each %t.mlir --check | FileCheck %s

!t = !fuse.tensor<[3, 21, 197], f32>
!row = !fuse.tensor<[197], f32>
!statistic = !fuse.tensor<[3, 21, 1], f32>
!channels = !fuse.tensor<[21], f32>

// CHECK-LABEL: @softmax
// CHECK-COUNT-3: agrees
fuse.graph @softmax(%x: !t) -> (!t, !t, !t) {
  %last = fuse.softmax %x {dim = -1} : (!t) -> !t
  %middle = fuse.softmax %x {dim = 1} : (!t) -> !t
  %first = fuse.log_softmax %x {dim = 0} : (!t) -> !t
  fuse.return %last, %middle, %first : !t, !t, !t
}

// CHECK-LABEL: @masked_softmax
// CHECK: agrees
fuse.graph @masked_softmax(%x: !t, %mask: !fuse.tensor<[21, 197], i1>) -> !t {
  %low = fuse.constant -1.0e4 : f64
  %masked = fuse.where %mask, %x, %low : (!fuse.tensor<[21, 197], i1>, !t, f64) -> !t
  %y = fuse.softmax %masked {dim = 2} : (!t) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @layer_norm
// CHECK-COUNT-3: agrees
fuse.graph @layer_norm(%x: !t, %residual: !t, %weight: !row, %bias: !row) -> (!t, !statistic, !statistic) {
  %sum = fuse.add %x, %residual : (!t, !t) -> !t
  %y:3 = fuse.layer_norm %sum weight %weight bias %bias {shape = [197], eps = 1.0e-5}
      : (!t, !row, !row) -> (!t, !statistic, !statistic)
  fuse.return %y#0, %y#1, %y#2 : !t, !statistic, !statistic
}

// CHECK-LABEL: @rms_norm
// CHECK: agrees
fuse.graph @rms_norm(%x: !t, %weight: !row) -> !t {
  %squares = fuse.mul %x, %x : (!t, !t) -> !t
  %mean = fuse.mean %squares {dims = [2], keepdim} : (!t) -> !statistic
  %scale = fuse.rsqrt %mean : (!statistic) -> !statistic
  %unit = fuse.mul %x, %scale : (!t, !statistic) -> !t
  %y = fuse.mul %unit, %weight : (!t, !row) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @batch_norm
// CHECK: agrees
fuse.graph @batch_norm(%x: !t, %mean: !channels, %logarithm: !channels, %weight: !channels) -> !t {
  %variance = fuse.exp %logarithm : (!channels) -> !channels
  %y = fuse.batch_norm %x, %mean, %variance weight %weight {eps = 1.0e-5}
      : (!t, !channels, !channels, !channels) -> !t
  fuse.return %y : !t
}
