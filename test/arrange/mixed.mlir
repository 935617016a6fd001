// A reduction over several loops reads its large operands in one order.
// RUN: fuse-run %s --function mixed --explain --check | FileCheck %s
// RUN: fuse-run %s --function alike --kernels | FileCheck %s --check-prefix=ALIKE

!planes = !fuse.tensor<[4, 35, 23, 23], f32>
!pixels = !fuse.tensor<[4, 35, 23, 23], f32, strides [18515, 1, 805, 35]>
!totals = !fuse.tensor<[35], f32>

// CHECK: 2 kernels
// CHECK: buf0: f32[4, 35, 23, 23], strides [18515, 529, 23, 1]
// CHECK: a reduction reads it beside
// CHECK: agrees with the reference
fuse.graph @mixed(%x: !planes, %y: !pixels) -> !totals {
  %product = fuse.mul %x, %y : (!planes, !pixels) -> !planes
  %totals = fuse.sum %product {dims = [0, 2, 3]} : (!planes) -> !totals
  fuse.return %totals : !totals
}

// What is computed from a tensor has that tensor's order, whatever its own type says.
// ALIKE: fuse.kernel.0
// ALIKE-NOT: fuse.kernel.1
fuse.graph @alike(%x: !pixels, %y: !pixels) -> !totals {
  %raised = fuse.exp %x : (!pixels) -> !planes
  %product = fuse.mul %raised, %y : (!planes, !pixels) -> !planes
  %totals = fuse.sum %product {dims = [0, 2, 3]} : (!planes) -> !totals
  fuse.return %totals : !totals
}
