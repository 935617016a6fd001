// Known answers, since the reference mode shares the lowering of ops with the others.
// RUN: %run-each %s | FileCheck %s
// RUN: %run-each %s --mode reference | FileCheck %s

!t = !fuse.tensor<[2, 3], i32>

// CHECK-LABEL: @views
// CHECK-NEXT: i32[3, 2] = [1, 4, 2, 5, 3, 6]
// CHECK-NEXT: i32[2, 2] = [1, 3, 4, 6]
// CHECK-NEXT: i32[3] = [4, 5, 6]
// CHECK-NEXT: i32[2, 3] = [3, 2, 1, 6, 5, 4]
// CHECK-NEXT: i32[2, 2] = [2, 4, 3, 5]
fuse.graph @views()
    -> (!fuse.tensor<[3, 2], i32>, !fuse.tensor<[2, 2], i32>, !fuse.tensor<[3], i32>, !t, !fuse.tensor<[2, 2], i32>) {
  %one = fuse.constant 1 : i64
  %flat = fuse.arange %one, %one {sizes = [6], dtype = i32} : (i64, i64) -> !fuse.tensor<[6], i32>
  %x = fuse.reshape %flat {sizes = [2, 3]} : (!fuse.tensor<[6], i32>) -> !t
  %turned = fuse.permute %x {dims = [1, 0]} : (!t) -> !fuse.tensor<[3, 2], i32>
  %even = fuse.slice %x {dim = 1, step = 2} : (!t) -> !fuse.tensor<[2, 2], i32>
  %last = fuse.select %x {dim = 0, index = -1} : (!t) -> !fuse.tensor<[3], i32>
  %flipped = fuse.flip %x {dims = [1]} : (!t) -> !t
  %strided = fuse.as_strided %x {sizes = [2, 2], strides = [1, 2], offset = 1}
      : (!t) -> !fuse.tensor<[2, 2], i32>
  fuse.return %turned, %even, %last, %flipped, %strided
      : !fuse.tensor<[3, 2], i32>, !fuse.tensor<[2, 2], i32>, !fuse.tensor<[3], i32>, !t, !fuse.tensor<[2, 2], i32>
}

// CHECK-LABEL: @joins
// CHECK-NEXT: i32[2, 4] = [1, 2, 3, 9, 4, 5, 6, 9]
// CHECK-NEXT: i32[3, 2] = [9, 9, 2, 3, 5, 6]
fuse.graph @joins() -> (!fuse.tensor<[2, 4], i32>, !fuse.tensor<[3, 2], i32>) {
  %x = fuse.literal dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32> -> !fuse.tensor<[2, 3], i32>
  %nine = fuse.constant 9 : i64
  %column = fuse.full %nine {sizes = [2, 1], dtype = i32} : (i64) -> !fuse.tensor<[2, 1], i32>
  %joined = fuse.cat %x, %column {dim = 1}
      : (!fuse.tensor<[2, 3], i32>, !fuse.tensor<[2, 1], i32>) -> !fuse.tensor<[2, 4], i32>
  %padded = fuse.pad %x, %nine {margins = [-1, 0, 1, 0]}
      : (!fuse.tensor<[2, 3], i32>, i64) -> !fuse.tensor<[3, 2], i32>
  fuse.return %joined, %padded : !fuse.tensor<[2, 4], i32>, !fuse.tensor<[3, 2], i32>
}

// CHECK-LABEL: @gathers
// CHECK-NEXT: i32[2, 3] = [4, 5, 6, 1, 2, 3]
// CHECK-NEXT: i32[2, 1] = [2, 4]
// CHECK-NEXT: i32[2] = [6, 1]
fuse.graph @gathers() -> (!t, !fuse.tensor<[2, 1], i32>, !fuse.tensor<[2], i32>) {
  %x = fuse.literal dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32> -> !fuse.tensor<[2, 3], i32>
  %rows = fuse.literal dense<[1, 0]> : tensor<2xi64> -> !fuse.tensor<[2], i64>
  %columns = fuse.literal dense<[-1, -3]> : tensor<2xi64> -> !fuse.tensor<[2], i64>
  %each = fuse.unsqueeze %rows {dim = 1} : (!fuse.tensor<[2], i64>) -> !fuse.tensor<[2, 1], i64>
  %a = fuse.embedding %x, %rows : (!fuse.tensor<[2, 3], i32>, !fuse.tensor<[2], i64>) -> !t
  %b = fuse.gather %x, %each {dim = 1}
      : (!fuse.tensor<[2, 3], i32>, !fuse.tensor<[2, 1], i64>) -> !fuse.tensor<[2, 1], i32>
  %c = fuse.index %x, %rows, %columns {dims = [0, 1]}
      : (!fuse.tensor<[2, 3], i32>, !fuse.tensor<[2], i64>, !fuse.tensor<[2], i64>) -> !fuse.tensor<[2], i32>
  fuse.return %a, %b, %c : !t, !fuse.tensor<[2, 1], i32>, !fuse.tensor<[2], i32>
}

// CHECK-LABEL: @bitcast
// CHECK-NEXT: i32[2] = [1065353216, -2147483648]
fuse.graph @bitcast() -> !fuse.tensor<[2], i32> {
  %x = fuse.literal dense<[1.0, -0.0]> : tensor<2xf32> -> !fuse.tensor<[2], f32>
  %bits = fuse.bitcast %x {dtype = i32} : (!fuse.tensor<[2], f32>) -> !fuse.tensor<[2], i32>
  fuse.return %bits : !fuse.tensor<[2], i32>
}
