// Each vector math function agrees with the C library's, outside its domain too.
// RUN: %run-each %s --check | FileCheck %s
// RUN: sed 's/f32/f64/' %s > %t.mlir && %run-each %t.mlir --check | FileCheck %s

!t = !fuse.tensor<[211], f32>

// CHECK-LABEL: @exponentials
// CHECK-COUNT-9: agrees
fuse.graph @exponentials(%unit: !t) -> (!t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %scale = fuse.constant 20.0 : f64
  %x = fuse.mul %unit, %scale : (!t, f64) -> !t
  %a = fuse.exp %x : (!t) -> !t
  %b = fuse.exp2 %x : (!t) -> !t
  %c = fuse.expm1 %x : (!t) -> !t
  %d = fuse.log %x : (!t) -> !t
  %e = fuse.log2 %x : (!t) -> !t
  %f = fuse.log10 %x : (!t) -> !t
  %g = fuse.log1p %x : (!t) -> !t
  %h = fuse.rsqrt %x : (!t) -> !t
  %i = fuse.pow %x, %unit : (!t, !t) -> !t
  fuse.return %a, %b, %c, %d, %e, %f, %g, %h, %i : !t, !t, !t, !t, !t, !t, !t, !t, !t
}

// CHECK-LABEL: @circular
// CHECK-COUNT-7: agrees
fuse.graph @circular(%unit: !t) -> (!t, !t, !t, !t, !t, !t, !t) {
  %scale = fuse.constant 1.0e6 : f64
  %x = fuse.mul %unit, %scale : (!t, f64) -> !t
  %a = fuse.sin %x : (!t) -> !t
  %b = fuse.cos %x : (!t) -> !t
  %c = fuse.tan %x : (!t) -> !t
  %d = fuse.asin %unit : (!t) -> !t
  %e = fuse.acos %unit : (!t) -> !t
  %f = fuse.atan %unit : (!t) -> !t
  %g = fuse.atan2 %a, %unit : (!t, !t) -> !t
  fuse.return %a, %b, %c, %d, %e, %f, %g : !t, !t, !t, !t, !t, !t, !t
}

// CHECK-LABEL: @hyperbolic
// CHECK-COUNT-8: agrees
fuse.graph @hyperbolic(%unit: !t) -> (!t, !t, !t, !t, !t, !t, !t, !t) {
  %scale = fuse.constant 6.0 : f64
  %x = fuse.mul %unit, %scale : (!t, f64) -> !t
  %a = fuse.sinh %x : (!t) -> !t
  %b = fuse.cosh %x : (!t) -> !t
  %c = fuse.tanh %x : (!t) -> !t
  %d = fuse.asinh %x : (!t) -> !t
  %e = fuse.acosh %x : (!t) -> !t
  %f = fuse.atanh %unit : (!t) -> !t
  %g = fuse.erf %x : (!t) -> !t
  %h = fuse.erfc %x : (!t) -> !t
  fuse.return %a, %b, %c, %d, %e, %f, %g, %h : !t, !t, !t, !t, !t, !t, !t, !t
}

// CHECK-LABEL: @rounding
// CHECK-COUNT-7: agrees
fuse.graph @rounding(%unit: !t, %y: !t) -> (!t, !t, !t, !t, !t, !t, !t) {
  %scale = fuse.constant 8.0 : f64
  %x = fuse.mul %unit, %scale : (!t, f64) -> !t
  %a = fuse.floor %x : (!t) -> !t
  %b = fuse.ceil %x : (!t) -> !t
  %c = fuse.trunc %x : (!t) -> !t
  %d = fuse.round %x : (!t) -> !t
  %e = fuse.fmod %x, %y : (!t, !t) -> !t
  %f = fuse.remainder %x, %y : (!t, !t) -> !t
  %g = fuse.copysign %x, %y : (!t, !t) -> !t
  fuse.return %a, %b, %c, %d, %e, %f, %g : !t, !t, !t, !t, !t, !t, !t
}
