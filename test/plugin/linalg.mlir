// Stock mlir-opt fuses hand-written linalg, keeps its locations, and agrees with fuse-opt.
// DEFINE: %{options} = --pass-pipeline='builtin.module(fuse-fusion-pipeline)' --mlir-print-debuginfo \
// DEFINE:   --mlir-print-local-scope
// RUN: mlir-opt %s --load-pass-plugin=%plugin %{options} -o %t.plugin
// RUN: FileCheck %s --implicit-check-not='call @' < %t.plugin
// RUN: fuse-opt %s %{options} | diff - %t.plugin

// What is left needs no plugin.
// RUN: mlir-opt %t.plugin --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops \
// RUN:   | FileCheck %s --check-prefix=STOCK
// STOCK: scf.for

// CHECK-LABEL: func.func private @row_norms_kernel_0
// CHECK:         linalg.mul {{.*}} loc("model.py":10:1)
// CHECK:         arith.addf {{.*}} loc("model.py":11:5)
// CHECK:         linalg.sqrt {{.*}} loc("root"("model.py":12:1))
// CHECK-LABEL: func.func @row_norms
// CHECK:         call @row_norms_kernel_0
// CHECK-SAME:      loc(fused["model.py":9:1, "model.py":10:1, "model.py":11:1, "root"("model.py":12:1)])

!matrix = tensor<64x100xf32>
!vector = tensor<64xf32>

func.func @row_norms(%x: !matrix) -> !vector {
  %zero = arith.constant 0.0 : f32 loc("model.py":9:1)
  %matrix = tensor.empty() : !matrix
  %vector = tensor.empty() : !vector
  %zeros = linalg.fill ins(%zero : f32) outs(%vector : !vector) -> !vector loc("model.py":9:1)
  %squares = linalg.mul ins(%x, %x : !matrix, !matrix) outs(%matrix : !matrix) -> !matrix loc("model.py":10:1)
  %sums = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                          iterator_types = ["parallel", "reduction"]}
      ins(%squares : !matrix) outs(%zeros : !vector) {
  ^bb0(%square: f32, %sum: f32):
    %next = arith.addf %sum, %square : f32 loc("model.py":11:5)
    linalg.yield %next : f32
  } -> !vector loc("model.py":11:1)
  %norms = linalg.sqrt ins(%sums : !vector) outs(%vector : !vector) -> !vector loc("root"("model.py":12:1))
  return %norms : !vector
}
