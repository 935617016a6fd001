// Layers with frozen weights, and attention. Other compilers' linalg gets the same treatment as our ops.
// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not='scalar loops'

// CHECK-LABEL: @foreign_matmul
// CHECK: agrees
func.func @foreign_matmul(%x: tensor<9x1100xf32>, %w: tensor<1100x50xf32> {fuse.frozen}, %start: tensor<9x50xf32>)
    -> tensor<9x50xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<9x1100xf32>, tensor<1100x50xf32>) outs(%start : tensor<9x50xf32>)
      -> tensor<9x50xf32>
  return %y : tensor<9x50xf32>
}

// CHECK-LABEL: @foreign_winograd
// CHECK: agrees
func.func @foreign_winograd(%x: tensor<1x17x20x64xf32>, %w: tensor<3x3x64x70xf32> {fuse.frozen},
                            %start: tensor<1x15x18x70xf32>) -> tensor<1x15x18x70xf32> {
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x17x20x64xf32>, tensor<3x3x64x70xf32>)
      outs(%start : tensor<1x15x18x70xf32>) -> tensor<1x15x18x70xf32>
  return %y : tensor<1x15x18x70xf32>
}

// CHECK-LABEL: @foreign_depthwise
// CHECK: agrees
func.func @foreign_depthwise(%x: tensor<1x21x7x13xf32>, %w: tensor<21x3x3xf32>, %start: tensor<1x21x5x11xf32>)
    -> tensor<1x21x5x11xf32> {
  %y = linalg.depthwise_conv_2d_nchw_chw ins(%x, %w : tensor<1x21x7x13xf32>, tensor<21x3x3xf32>)
      outs(%start : tensor<1x21x5x11xf32>) -> tensor<1x21x5x11xf32>
  return %y : tensor<1x21x5x11xf32>
}

!narrow = !fuse.tensor<[n, 20, 9, 9], f32>
!wide = !fuse.tensor<[n, 6, 18, 18], f32>

// CHECK-LABEL: @down_and_up
// CHECK: agrees
fuse.graph @down_and_up(%x: !wide, %w: !fuse.tensor<[20, 6, 4, 4], f32> {fuse.frozen}) -> !wide {
  %down = fuse.convolution %x, %w {stride = [2], padding = [1]} : (!wide, !fuse.tensor<[20, 6, 4, 4], f32>) -> !narrow
  %up = fuse.transposed_convolution %down, %w {stride = [2], padding = [1]}
      : (!narrow, !fuse.tensor<[20, 6, 4, 4], f32>) -> !wide
  fuse.return %up : !wide
}

!keys = !fuse.tensor<[1, 1, 270, 10], f32>
!queries = !fuse.tensor<[1, 2, 75, 10], f32>
!query = !fuse.tensor<[1, 2, 1, 10], f32>

// CHECK-LABEL: @attention
// CHECK-COUNT-3: agrees
fuse.graph @attention(%q: !queries, %one: !query, %k: !keys, %v: !keys, %mask: !fuse.tensor<[75, 270], i1>)
    -> (!queries, !fuse.tensor<[1, 2, 75], f32>, !query) {
  %y, %statistic = fuse.attention %q, %k, %v mask %mask {causal}
      : (!queries, !keys, !keys, !fuse.tensor<[75, 270], i1>) -> (!queries, !fuse.tensor<[1, 2, 75], f32>)
  %next, %unused = fuse.attention %one, %k, %v : (!query, !keys, !keys) -> (!query, !fuse.tensor<[1, 2, 1], f32>)
  fuse.return %y, %statistic, %next : !queries, !fuse.tensor<[1, 2, 75], f32>, !query
}
