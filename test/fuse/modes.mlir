// RUN: fuse-opt %s --fuse-lower --fuse-prepare-linalg -o %t.mlir --mlir-print-debuginfo
// RUN: fuse-opt %t.mlir --fuse-form-kernels=mode=unfused \
// RUN:   | FileCheck %s --check-prefix=UNFUSED --implicit-check-not=fuse.kernel
// RUN: fuse-opt %t.mlir --fuse-form-kernels=mode=reference \
// RUN:   | FileCheck %s --check-prefix=REFERENCE --implicit-check-not='loops ='
// RUN: not fuse-opt %t.mlir --fuse-form-kernels=mode=fast 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not fuse-opt %s --fuse-executable-pipeline=mode=fast 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// Unfused, a node is still one kernel, as it is in an eager framework.
// UNFUSED: fuse.kernel {{.*}}boundary = "fusion is off"
// UNFUSED: fuse.kernel {{.*}}boundary = "it is a result"
// REFERENCE-COUNT-4: fuse.kernel {{.*}}reference =
// UNKNOWN: 'mode' must be fused, unfused or reference

!t = !fuse.tensor<[64, 64], f32>

fuse.graph @main(%x: !t) -> !t {
  %a = fuse.relu %x : (!t) -> !t
  %y = fuse.softmax %a {dim = 1} : (!t) -> !t
  fuse.return %y : !t
}
