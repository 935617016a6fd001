// Contractions and windows, at sizes that leave a remainder in every tile.
// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not='scalar loops'

// CHECK-LABEL: @linear
// CHECK: agrees
fuse.graph @linear(%x: !fuse.tensor<[13, 70], f32>, %weight: !fuse.tensor<[83, 70], f32>, %bias: !fuse.tensor<[83], f32>)
    -> !fuse.tensor<[13, 83], f32> {
  %turned = fuse.permute %weight {dims = [1, 0]}
      : (!fuse.tensor<[83, 70], f32>) -> !fuse.tensor<[70, 83], f32>
  %product = fuse.matmul %x, %turned bias %bias
      : (!fuse.tensor<[13, 70], f32>, !fuse.tensor<[70, 83], f32>, !fuse.tensor<[83], f32>) -> !fuse.tensor<[13, 83], f32>
  %y = fuse.gelu %product : (!fuse.tensor<[13, 83], f32>) -> !fuse.tensor<[13, 83], f32>
  fuse.return %y : !fuse.tensor<[13, 83], f32>
}

// CHECK-LABEL: @batched
// CHECK: agrees
fuse.graph @batched(%x: !fuse.tensor<[3, 1, 9, 17], f64>, %y: !fuse.tensor<[2, 17, 21], f64>)
    -> !fuse.tensor<[3, 2, 9, 21], f64> {
  %product = fuse.matmul %x, %y
      : (!fuse.tensor<[3, 1, 9, 17], f64>, !fuse.tensor<[2, 17, 21], f64>) -> !fuse.tensor<[3, 2, 9, 21], f64>
  fuse.return %product : !fuse.tensor<[3, 2, 9, 21], f64>
}

// CHECK-LABEL: @one_row
// CHECK: agrees
fuse.graph @one_row(%x: !fuse.tensor<[1, 130], bf16>, %y: !fuse.tensor<[130, 67], bf16>)
    -> !fuse.tensor<[1, 67], bf16> {
  %product = fuse.matmul %x, %y
      : (!fuse.tensor<[1, 130], bf16>, !fuse.tensor<[130, 67], bf16>) -> !fuse.tensor<[1, 67], bf16>
  fuse.return %product : !fuse.tensor<[1, 67], bf16>
}

// CHECK-LABEL: @integers
// CHECK: agrees
fuse.graph @integers(%x: !fuse.tensor<[7, 11], i32>, %y: !fuse.tensor<[11, 19], i32>)
    -> !fuse.tensor<[7, 19], i32> {
  %product = fuse.matmul %x, %y
      : (!fuse.tensor<[7, 11], i32>, !fuse.tensor<[11, 19], i32>) -> !fuse.tensor<[7, 19], i32>
  fuse.return %product : !fuse.tensor<[7, 19], i32>
}

// CHECK-LABEL: @convolution
// CHECK: agrees
fuse.graph @convolution(%x: !fuse.tensor<[2, 4, 13, 21], f32>, %weight: !fuse.tensor<[6, 2, 3, 3], f32>, %bias: !fuse.tensor<[6], f32>)
    -> !fuse.tensor<[2, 6, 7, 21], f32> {
  %y = fuse.convolution %x, %weight bias %bias {stride = [2, 1], padding = [1], groups = 2}
      : (!fuse.tensor<[2, 4, 13, 21], f32>, !fuse.tensor<[6, 2, 3, 3], f32>, !fuse.tensor<[6], f32>) -> !fuse.tensor<[2, 6, 7, 21], f32>
  fuse.return %y : !fuse.tensor<[2, 6, 7, 21], f32>
}

!heads = !fuse.tensor<[2, 3, 19, 8], f32>

// CHECK-LABEL: @attention
// CHECK-COUNT-2: agrees
fuse.graph @attention(%query: !heads, %key: !heads, %value: !heads)
    -> (!heads, !fuse.tensor<[2, 3, 19], f32>) {
  %y:2 = fuse.attention %query, %key, %value {causal}
      : (!heads, !heads, !heads) -> (!heads, !fuse.tensor<[2, 3, 19], f32>)
  fuse.return %y#0, %y#1 : !heads, !fuse.tensor<[2, 3, 19], f32>
}

// CHECK-LABEL: @pooling
// CHECK-COUNT-4: agrees
fuse.graph @pooling(%x: !fuse.tensor<[2, 3, 13, 37], f32>)
    -> (!fuse.tensor<[2, 3, 7, 19], f32>, !fuse.tensor<[2, 3, 7, 19], i64>, !fuse.tensor<[2, 3, 7, 19], f32>, !fuse.tensor<[2, 3, 3, 5], f32>) {
  %maximum:2 = fuse.max_pool2d %x {window = [3], stride = [2], padding = [1]}
      : (!fuse.tensor<[2, 3, 13, 37], f32>) -> (!fuse.tensor<[2, 3, 7, 19], f32>, !fuse.tensor<[2, 3, 7, 19], i64>)
  %mean = fuse.avg_pool2d %x {window = [2], ceil_mode}
      : (!fuse.tensor<[2, 3, 13, 37], f32>) -> !fuse.tensor<[2, 3, 7, 19], f32>
  %adaptive = fuse.adaptive_avg_pool2d %x {shape = [3, 5]}
      : (!fuse.tensor<[2, 3, 13, 37], f32>) -> !fuse.tensor<[2, 3, 3, 5], f32>
  fuse.return %maximum#0, %maximum#1, %mean, %adaptive
      : !fuse.tensor<[2, 3, 7, 19], f32>, !fuse.tensor<[2, 3, 7, 19], i64>, !fuse.tensor<[2, 3, 7, 19], f32>, !fuse.tensor<[2, 3, 3, 5], f32>
}
