// Sizes that are empty, below a vector, just above several, and enough for threads.
// RUN: %run-each %s --check --size n=0 --size m=5 | FileCheck %s
// RUN: %run-each %s --check --size n=1 --size m=1 | FileCheck %s
// RUN: %run-each %s --check --size n=3 --size m=65 | FileCheck %s
// RUN: %run-each %s --check --size n=301 --size m=259 | FileCheck %s

!t = !fuse.tensor<[n, m], f32>

// CHECK-LABEL: @rows_and_columns
// CHECK-COUNT-2: agrees
fuse.graph @rows_and_columns(%x: !t) -> (!t, !fuse.tensor<[m], f32>) {
  %rows = fuse.softmax %x {dim = 1} : (!t) -> !t
  %columns = fuse.sum %x {dims = [0]} : (!t) -> !fuse.tensor<[m], f32>
  fuse.return %rows, %columns : !t, !fuse.tensor<[m], f32>
}

// CHECK-LABEL: @expressions
// CHECK: agrees
fuse.graph @expressions(%x: !t, %y: !fuse.tensor<["n + 1", m], f32>)
    -> !fuse.tensor<["(2*n*m + m + 1)//2"], f32> {
  %joined = fuse.cat %x, %y {dim = 0}
      : (!t, !fuse.tensor<["n + 1", m], f32>) -> !fuse.tensor<["2*n + 1", m], f32>
  %flat = fuse.reshape %joined {sizes = [-1]}
      : (!fuse.tensor<["2*n + 1", m], f32>) -> !fuse.tensor<["2*n*m + m"], f32>
  %even = fuse.slice %flat {dim = 0, step = 2}
      : (!fuse.tensor<["2*n*m + m"], f32>) -> !fuse.tensor<["(2*n*m + m + 1)//2"], f32>
  fuse.return %even : !fuse.tensor<["(2*n*m + m + 1)//2"], f32>
}

// CHECK-LABEL: @strides
// CHECK: agrees
fuse.graph @strides(%x: !fuse.tensor<[n, m], f32, strides [1, n]>, %y: !fuse.tensor<[n, m], f32, strides [pitch, 1]>)
    -> !t {
  %sum = fuse.add %x, %y
      : (!fuse.tensor<[n, m], f32, strides [1, n]>, !fuse.tensor<[n, m], f32, strides [pitch, 1]>) -> !t
  fuse.return %sum : !t
}

// CHECK-LABEL: @size_as_value
// CHECK: agrees
fuse.graph @size_as_value(%x: !fuse.tensor<[m], f32>, %n: !fuse.size<n>) -> !t {
  %ones = fuse.full %n {sizes = ["n", 1], dtype = f32} : (!fuse.size<n>) -> !fuse.tensor<[n, 1], f32>
  %count = fuse.size : !fuse.size<"n*m">
  %sum = fuse.add %ones, %x : (!fuse.tensor<[n, 1], f32>, !fuse.tensor<[m], f32>) -> !t
  %y = fuse.mul %sum, %count : (!t, !fuse.size<"n*m">) -> !t
  fuse.return %y : !t
}

// CHECK-LABEL: @product
// CHECK: agrees
fuse.graph @product(%x: !fuse.tensor<[m, n], f32>, %y: !fuse.tensor<[n, m], f32>)
    -> !fuse.tensor<[m, m], f32> {
  %product = fuse.matmul %x, %y
      : (!fuse.tensor<[m, n], f32>, !fuse.tensor<[n, m], f32>) -> !fuse.tensor<[m, m], f32>
  fuse.return %product : !fuse.tensor<[m, m], f32>
}
