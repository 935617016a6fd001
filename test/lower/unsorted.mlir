// RUN: fuse-opt %s --fuse-lower --verify-diagnostics

!t = !fuse.tensor<[4], f32>

fuse.graph @main(%x: !t) -> !t {
  // expected-error @below {{an operand is defined later; run fuse-legalize first}}
  %y = fuse.neg %later : (!t) -> !t
  %later = fuse.exp %x : (!t) -> !t
  fuse.return %y : !t
}
