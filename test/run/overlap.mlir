// RUN: fuse-run %s --size n=20 --check | FileCheck %s --check-prefix=FITS
// RUN: not fuse-run %s --size n=21 2>&1 | FileCheck %s

// FITS: agrees
// CHECK: output 0 has strides that make its elements overlap
!t = !fuse.tensor<[n, 35], f32>
fuse.graph @main(%x: !t) -> !fuse.tensor<[n, 35], f32, strides [1, 20]> {
  %y = fuse.neg %x : (!t) -> !t
  fuse.return %y : !t
}
