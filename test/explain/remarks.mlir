// fuse-explain emits a remark for each step, at any stage before vector code, and changes nothing.
// RUN: fuse-opt %s --fuse-explain -o %t 2>&1 | FileCheck %s
// RUN: fuse-opt %s | diff - %t
// RUN: fuse-opt %s --fuse-lower --fuse-prepare-linalg --fuse-form-kernels --fuse-explain 2>&1 | grep -c remark: | grep 4
// RUN: mlir-opt %s --load-dialect-plugin=%plugin --load-pass-plugin=%plugin -o %t \
// RUN:   --pass-pipeline='builtin.module(fuse-explain)' 2>&1 | FileCheck %s
// RUN: not fuse-opt %s --fuse-executable-pipeline --fuse-explain 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: error: kernels can only be explained before fuse-vectorize

!t = !fuse.tensor<[n, 64], f32>

fuse.graph @main(%x: !t, %w: !fuse.tensor<[64, 64], f32>) -> !t {
  // CHECK:      remarks.mlir:[[@LINE+6]]:8: remark: kernel 0 of main reads in0: 256*n bytes
  // CHECK:      note: has fuse.exp at
  // CHECK:      note: buf0 is f32[n, 64], strides [64, 1], from fuse.exp
  // CHECK-NEXT:   buf0[i0, i1] = exp(in0[i0, i1])
  // The reason stands at the consumer.
  // CHECK:      remarks.mlir:[[@LINE+2]]:8: note: buf0 is not fused into fuse.matmul {{.*}} reads each of its elements many times
  %a = fuse.exp %x : (!t) -> !t
  %b = fuse.matmul %a, %w : (!t, !fuse.tensor<[64, 64], f32>) -> !t
  // CHECK: note: buf1 is not fused into fuse.call_out {{.*}} needed in memory
  // CHECK: remarks.mlir:[[@LINE+2]]:8: remark: fallback 2 of main
  // CHECK: note: The host runs it, and nothing fuses across it: there is no sort.
  %c = fuse.call_out "sort"(%b) {reason = "there is no sort"} : (!t) -> !t
  // CHECK: remark: kernel 3 of main
  %y = fuse.neg %c : (!t) -> !t
  fuse.return %y : !t
}
