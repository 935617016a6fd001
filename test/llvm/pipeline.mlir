// The host pipeline leaves only the LLVM dialect, which stock tools translate, and ops keep their origins.
// RUN: fuse-opt %s --fuse-executable-pipeline=cpu=haswell --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not='{{ (arith|scf|cf|math|vector|func|tensor|linalg)\.[a-z]}}'
// RUN: fuse-opt %s --fuse-executable-pipeline=mode=reference | FileCheck %s --check-prefix=SCALAR --implicit-check-not='vector<'
// RUN: fuse-opt %s --fuse-executable-pipeline | mlir-translate --mlir-to-llvmir --allow-unregistered-dialect \
// RUN:   | FileCheck %s --check-prefix=TRANSLATED

// CHECK-DAG: llvm.fmul {{.*}} vector<{{[0-9]+}}xf32> loc({{.*}}"square"
// CHECK-DAG: llvm.func @fuse.run.main
// SCALAR: llvm.fmul {{.*}} : f32
// TRANSLATED: define void @fuse.run.main

!t = !fuse.tensor<[n, 100], f32>

fuse.graph @main(%x: !t) -> !t {
  %squares = fuse.mul %x, %x : (!t, !t) -> !t loc("square")
  %y = fuse.softmax %squares {dim = 1} : (!t) -> !t loc("softmax")
  fuse.return %y : !t
}
