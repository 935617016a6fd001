// A short innermost size gets a version of the kernel for its hint, beside those for the other short sizes and the long ones.
// RUN: fuse-opt %s --split-input-file --fuse-set-target=cpu=skylake-avx512 --fuse-lower --fuse-prepare-linalg \
// RUN:   --fuse-form-kernels --fuse-bufferize --fuse-vectorize | FileCheck %s
// RUN: %run-each %s --check --size n=40001 --size c=3
// RUN: %run-each %s --check --size n=40001 --size c=2
// RUN: %run-each %s --check --size n=37 --size c=19
// RUN: %run-each %s --check --size n=5 --size c=0

// CHECK-LABEL: @fuse.run.short_rows
// CHECK: phases = [{function = @fuse.kernel.0, {{[^}]*}}}, {function = @fuse.kernel.1, {{[^}]*}}}, {function = @fuse.kernel.2, {{[^}]*}}}]
fuse.graph @short_rows(%x: !fuse.tensor<[n, c], f32>) -> !fuse.tensor<[n, c], f32>
    attributes {fuse.hints = {n = 40001, c = 3}} {
  %y = fuse.softmax %x {dim = 1} : (!fuse.tensor<[n, c], f32>) -> !fuse.tensor<[n, c], f32>
  fuse.return %y : !fuse.tensor<[n, c], f32>
}

// -----

// Each version has temporaries of its own.
// CHECK-LABEL: @fuse.run.long_columns
// CHECK: fuse.alloc : !fuse.tensor<[12], f64>
// CHECK: fuse.alloc : !fuse.tensor<["32*c"], f64>
fuse.graph @long_columns(%x: !fuse.tensor<[n, c], f64>) -> !fuse.tensor<[c], f64>
    attributes {fuse.hints = {n = 40001, c = 3}} {
  %y = fuse.sum %x {dims = [0]} : (!fuse.tensor<[n, c], f64>) -> !fuse.tensor<[c], f64>
  fuse.return %y : !fuse.tensor<[c], f64>
}

// -----

// CHECK-LABEL: @fuse.run.long_rows
// CHECK-NOT: @fuse.kernel.1
fuse.graph @long_rows(%x: !fuse.tensor<[c, n], f32>) -> !fuse.tensor<[c, n], f32>
    attributes {fuse.hints = {n = 1000, c = 30}} {
  %y = fuse.softmax %x {dim = 1} : (!fuse.tensor<[c, n], f32>) -> !fuse.tensor<[c, n], f32>
  fuse.return %y : !fuse.tensor<[c, n], f32>
}
