// fuse-fusion-pipeline leaves only upstream dialects, which stock passes lower and mlir-runner runs.
// RUN: fuse-opt %s --fuse-fusion-pipeline -o %t.fused
// RUN: FileCheck %s --check-prefix=FUSED < %t.fused
// RUN: grep -v -x -e 'module {' -e '}' %t.fused > %t.functions
// RUN: cat %t.functions %S/Inputs/main.mlir \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops --lower-affine \
// RUN:     --convert-scf-to-cf --expand-strided-metadata --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --shared-libs=%runner-libraries --entry-point-result=void | FileCheck %s

// So do another compiler's loops.
// RUN: fuse-opt %S/../run/linalg-loops.mlir --fuse-fusion-pipeline \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries -o /dev/null

// FUSED: func.func private @model_kernel_0

// CHECK:      [0.75, 0.25]
// CHECK-NEXT: [0.5, 0.5]
// CHECK:      [7, 8]
// CHECK-NEXT: [8, 8]

!t = !fuse.tensor<[n, 2], f32>
!count = !fuse.tensor<[], f32>

// A reduction, a scan, a scatter and a loop, over a symbolic size.
fuse.graph @model(%x: !t) -> (!t, !t) {
  %logs = fuse.log %x : (!t) -> !t
  %shares = fuse.softmax %logs {dim = 1} : (!t) -> !t
  %totals = fuse.cumsum %x {dim = 1} : (!t) -> !t
  %last = fuse.select %totals {dim = 0, index = -1} : (!t) -> !fuse.tensor<[2], f32>
  %four = fuse.constant 4.0 : f64
  %written = fuse.write %last, %four : !fuse.tensor<[2], f32>, f64
  %raised = fuse.while(%totals : !t) -> !t {
  ^bb0(%value: !t):
    %least = fuse.amin %value : (!t) -> !count
    %small = fuse.lt %least, %four : (!count, f64) -> !fuse.tensor<[], i1>
    fuse.yield %small : !fuse.tensor<[], i1>
  } do {
  ^bb0(%value: !t):
    %next = fuse.add %value, %four : (!t, f64) -> !t
    fuse.yield %next : !t
  }
  fuse.return %shares, %raised : !t, !t
}
