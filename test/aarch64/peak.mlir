// The inner loop of a product keeps the FMA pipes busy, in LLVM's model of each CPU.
// DEFINE: %{assembly} = fuse-run %s --print assembly --cpu
// DEFINE: %{peak} = %python %S/Inputs/peak.py
// RUN: %{assembly} neoverse-n1 > %t || true
// RUN: %{peak} neoverse-n1 2 0.85 < %t
// RUN: %{assembly} neoverse-n2 > %t || true
// RUN: %{peak} neoverse-n2 2 0.85 < %t
// RUN: %{assembly} neoverse-v1 > %t || true
// RUN: %{peak} neoverse-v1 4 0.85 < %t
// RUN: %{assembly} neoverse-v2 > %t || true
// RUN: %{peak} neoverse-v2 4 0.85 < %t

// Only the features that a run can check are used.
// RUN: fuse-opt %s --fuse-set-target=cpu=neoverse-v2 | FileCheck %s -DFEATURES=+neon,+dotprod,+i8mm
// RUN: fuse-opt %s --fuse-set-target=cpu=cortex-a72 | FileCheck %s -DFEATURES=+neon
// CHECK: features = "[[FEATURES]]", registers = 32

!rows = !fuse.tensor<[197, 768], f32>
!weights = !fuse.tensor<[768, 768], f32>
fuse.graph @main(%x: !rows, %w: !weights {fuse.frozen}) -> !rows {
  %y = fuse.matmul %x, %w : (!rows, !weights) -> !rows
  fuse.return %y : !rows
}
