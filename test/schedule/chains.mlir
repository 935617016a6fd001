// A kernel whose result only the next one reads is chained to it. A profile that models many cores runs each kernel by
// itself, and chains give the same bits, however threads divide them.
// RUN: %run-each %s --explain --cpu haswell --size n=2 | FileCheck %s
// RUN: %run-each %s --check --size n=1
// DEFINE: %{same} = %python %S/Inputs/same_bits.py %s %t
// RUN: %{same} block --size n=3
// RUN: %{same} pooled --size n=2
// RUN: %{same} transformed --size n=2

!narrow = !fuse.tensor<[n, 8, 61, 50], f32, strides [24400, 1, 400, 8]>
!wide = !fuse.tensor<[n, 72, 61, 50], f32>

// CHECK-LABEL: graph block
// CHECK: chained to kernel 3
// CHECK: chained to kernel 5
// CHECK-NOT: chained to
fuse.graph @block(%x: !narrow, %expand: !fuse.tensor<[72, 8, 1, 1], f32> {fuse.frozen},
                  %filter: !fuse.tensor<[72, 1, 3, 3], f32> {fuse.frozen},
                  %project: !fuse.tensor<[8, 72, 1, 1], f32> {fuse.frozen}) -> !narrow {
  %a = fuse.convolution %x, %expand : (!narrow, !fuse.tensor<[72, 8, 1, 1], f32>) -> !wide
  %b = fuse.convolution %a, %filter {padding = [1], groups = 72} : (!wide, !fuse.tensor<[72, 1, 3, 3], f32>) -> !wide
  %c = fuse.convolution %b, %project : (!wide, !fuse.tensor<[8, 72, 1, 1], f32>) -> !narrow
  %y = fuse.add %c, %x : (!narrow, !narrow) -> !narrow
  fuse.return %y : !narrow
}

// CHECK-LABEL: graph pooled
// CHECK: chained to
!image = !fuse.tensor<[n, 3, 141, 67], f32>
!features = !fuse.tensor<[n, 32, 139, 65], f32>
!pooled = !fuse.tensor<[n, 32, 70, 33], f32, strides [73920, 1, 1056, 32]>
fuse.graph @pooled(%x: !image, %w: !fuse.tensor<[32, 3, 3, 3], f32>) -> !pooled {
  %a = fuse.convolution %x, %w : (!image, !fuse.tensor<[32, 3, 3, 3], f32>) -> !features
  %y:2 = fuse.max_pool2d %a {window = [3], stride = [2], padding = [1]}
      : (!features) -> (!pooled, !fuse.tensor<[n, 32, 70, 33], i64>)
  fuse.return %y#0 : !pooled
}

// Winograd's transforms are chained to their products.
// CHECK-LABEL: graph transformed
// CHECK-COUNT-2: chained to
!grid = !fuse.tensor<[n, 64, 47, 38], f32>
fuse.graph @transformed(%x: !grid, %w: !fuse.tensor<[64, 64, 3, 3], f32>) -> !grid attributes {fuse.hints = {n = 2}} {
  %y = fuse.convolution %x, %w {padding = [2], dilation = [2]} : (!grid, !fuse.tensor<[64, 64, 3, 3], f32>) -> !grid
  fuse.return %y : !grid
}

// The second kernel overwrites rows that the first has yet to read.
// CHECK-LABEL: graph overwritten
// CHECK-NOT: chained to
!state = !fuse.tensor<[n, 48, 90, 40], f32, strides [172800, 1, 1920, 48]>
!taps = !fuse.tensor<[48, 1, 3, 3], f32>
fuse.graph @overwritten(%x: !state, %w: !taps) -> !taps {
  %a = fuse.convolution %x, %w {padding = [1], groups = 48} : (!state, !taps) -> !state
  %b = fuse.convolution %a, %w {padding = [1], groups = 48} : (!state, !taps) -> !state
  %new = fuse.write %x, %b : !state, !state
  fuse.return %w : !taps
}
