// A kernel has the origins of all that went into it, merged nodes too, and keeps them to the end.
// RUN: fuse-opt %s --fuse-fusion-pipeline --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s
// RUN: fuse-run %s --kernels | FileCheck %s --check-prefix=STEPS --match-full-lines

// CHECK: call @main_kernel_0{{.*}} loc(fused["add", "same_add", "relu", "mul"])
// CHECK: fuse.call_out {{.*}} loc("fallback")

// STEPS:      kernel 0: {{.*}}
// STEPS-NEXT:   add
// STEPS-NEXT:   same_add
// STEPS-NEXT:   relu
// STEPS-NEXT:   mul
// STEPS-NEXT: call-out 1: sort
// STEPS-NEXT:   fallback
// STEPS-NEXT: kernel 2: {{.*}}
// STEPS-NEXT:   model.py:12 linear (aten.mm.default) in encoder.dense

!t = !fuse.tensor<[16, 16], f32>
#node = loc(fused<{target = "aten.mm.default", module = "encoder.dense"}>["linear"("model.py":12:3)])

fuse.graph @main(%x: !t, %bias: !fuse.tensor<[16], f32>) -> !t {
  %a = fuse.add %x, %bias : (!t, !fuse.tensor<[16], f32>) -> !t loc("add")
  %b = fuse.add %x, %bias : (!t, !fuse.tensor<[16], f32>) -> !t loc("same_add")
  %c = fuse.relu %a : (!t) -> !t loc("relu")
  %d = fuse.mul %b, %c : (!t, !t) -> !t loc("mul")
  %e = fuse.call_out "sort"(%d) : (!t) -> !t loc("fallback")
  %y = fuse.matmul %e, %x : (!t, !t) -> !t loc(#node)
  fuse.return %y : !t
}
