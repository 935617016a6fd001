// Zen multiplies bf16 in pairs. Other CPUs widen each factor, and so does Zen for an odd number of steps.
// RUN: fuse-opt %s --split-input-file --fuse-executable-pipeline=cpu=znver4 | FileCheck %s
// RUN: fuse-opt %s --split-input-file --fuse-executable-pipeline=cpu=sapphirerapids | not grep dpbf16ps
// RUN: %run-each %s --check

// CHECK: dpbf16ps
// CHECK: @fuse.run.even
fuse.graph @even(%x: !fuse.tensor<[53, 2310], bf16>, %w: !fuse.tensor<[2310, 75], bf16>) -> !fuse.tensor<[53, 75], bf16> {
  %y = fuse.matmul %x, %w : (!fuse.tensor<[53, 2310], bf16>, !fuse.tensor<[2310, 75], bf16>) -> !fuse.tensor<[53, 75], bf16>
  fuse.return %y : !fuse.tensor<[53, 75], bf16>
}

// -----

// The rows start at odd elements, and the weights are transposed.
// CHECK: dpbf16ps
// CHECK: @fuse.run.odd_rows
!rows = !fuse.tensor<[30, 70], bf16, strides [71, 1]>
!weights = !fuse.tensor<[70, 75], bf16, strides [1, 70]>
fuse.graph @odd_rows(%x: !rows, %w: !weights) -> !fuse.tensor<[30, 75], bf16> {
  %y = fuse.matmul %x, %w : (!rows, !weights) -> !fuse.tensor<[30, 75], bf16>
  fuse.return %y : !fuse.tensor<[30, 75], bf16>
}

// -----

// CHECK: dpbf16ps
// CHECK: @fuse.run.frozen
fuse.graph @frozen(%x: !fuse.tensor<[n, 8], bf16>, %w: !fuse.tensor<[8, 75], bf16> {fuse.frozen}) -> !fuse.tensor<[n, 75], bf16> {
  %y = fuse.matmul %x, %w : (!fuse.tensor<[n, 8], bf16>, !fuse.tensor<[8, 75], bf16>) -> !fuse.tensor<[n, 75], bf16>
  fuse.return %y : !fuse.tensor<[n, 75], bf16>
}

// -----

// A first layer gets a fourth channel of zeros.
// CHECK: dpbf16ps
// CHECK: @fuse.run.first_layer
!image = !fuse.tensor<[1, 3, 21, 18], bf16>
!filters = !fuse.tensor<[20, 3, 7, 7], bf16>
fuse.graph @first_layer(%x: !image, %w: !filters {fuse.frozen}) -> !fuse.tensor<[1, 20, 11, 9], bf16> {
  %y = fuse.convolution %x, %w {stride = [2], padding = [3]} : (!image, !filters) -> !fuse.tensor<[1, 20, 11, 9], bf16>
  fuse.return %y : !fuse.tensor<[1, 20, 11, 9], bf16>
}

// -----

// CHECK: dpbf16ps
// CHECK: @fuse.run.few_transposed_rows
!columns = !fuse.tensor<[16, 260], bf16, strides [1, 16]>
fuse.graph @few_transposed_rows(%x: !columns, %w: !fuse.tensor<[260, 75], bf16> {fuse.frozen}) -> !fuse.tensor<[16, 75], bf16> {
  %y = fuse.matmul %x, %w : (!columns, !fuse.tensor<[260, 75], bf16>) -> !fuse.tensor<[16, 75], bf16>
  fuse.return %y : !fuse.tensor<[16, 75], bf16>
}

// -----

// CHECK: // -----
// CHECK-NOT: dpbf16ps
fuse.graph @odd(%x: !fuse.tensor<[53, 71], bf16>, %w: !fuse.tensor<[71, 75], bf16>) -> !fuse.tensor<[53, 75], bf16> {
  %y = fuse.matmul %x, %w : (!fuse.tensor<[53, 71], bf16>, !fuse.tensor<[71, 75], bf16>) -> !fuse.tensor<[53, 75], bf16>
  fuse.return %y : !fuse.tensor<[53, 75], bf16>
}
