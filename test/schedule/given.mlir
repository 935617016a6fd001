// A schedule that a user gives is kept and completed, or refused with the reason.
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{run} = fuse-run %s --schedules given
// DEFINE: %{refused} = > given && not %{run} --cpu haswell --print schedules 2>&1 | grep -F

// RUN: echo '{kernel0 = [#fuse.schedule<gemm, mr = 3, kc = 16>]}' > given
// RUN: %{run} --print schedules --check | FileCheck %s
// CHECK: k_{{[0-9a-f]+}} = [#fuse.schedule<gemm, panels = {{.*}}, mr = 3, kc = 16, ku =
// CHECK: agrees with the reference

// What is printed can be read, also as Windows saves it. Keys of other graphs are ignored.
// RUN: %{run} --print schedules > printed
// RUN: printf '\357\273\277' > given && sed 's/$/\r/; s/^{/{k_0123456789abcdef = [],/' printed >> given
// RUN: %{run} --print schedules | diff - printed

// The plugin knows a kernel by the same key.
// RUN: fuse-opt %s --fuse-codegen-pipeline -o default
// RUN: fuse-opt %s --fuse-codegen-pipeline=schedules=printed | not diff -q - default
// RUN: sed 's/mr = 3/mr = 14, colour = 1/' printed > wrong
// RUN: not fuse-opt %s --fuse-codegen-pipeline='schedules=wrong strict=true' 2>&1 | grep -F "no knob 'colour'"

// RUN: echo '{kernel0 = [#fuse.schedule<fastest>]}' %{refused} 'there is no such strategy; they are default, split_attention'
// RUN: echo '{kernel0 = [#fuse.schedule<depthwise>]}' %{refused} 'the schedule <depthwise> cannot be used'
// RUN: echo '{kernel0 = [#fuse.schedule<gemm, size = 1>]}' %{refused} "no knob 'size'; gemm has panels"
// RUN: echo '{kernel0 = [#fuse.schedule<gemm, mr = 0>]}' %{refused} "'mr' must be a number from 1 to 14"
// RUN: echo '{kernel0 = [#fuse.schedule<gemm, nr = 12>]}' %{refused} "'nr' must be a multiple of 8"
// RUN: echo '{kernel0 = [#fuse.schedule<gemm, mr = 1, mr = 2>]}' %{refused} "'mr' is given twice"
// RUN: echo '{kernel0 = [#fuse.schedule<gemm, pack = none>]}' %{refused} "it needs 'pack = copy'"
// RUN: echo '{kernel0 = [#fuse.schedule<rows, vectorize = [40]>]}' %{refused} 'cannot be used'
// RUN: echo '{kernel1 = []}' %{refused} "a schedule is given for 'kernel1', but there is no such kernel"
// RUN: echo '{first = []}' %{refused} "given:1:1: 'first' is neither a kernel's key"
// RUN: echo '{kernel0 = 4}' %{refused} "'kernel0' must be a list of #fuse.schedule"
// RUN: printf '{\n kernel0 = [#fuse.schedule<gemm, mr = >]}' %{refused} 'given:2:'

func.func @main(%x: tensor<50x70xf32>, %w: tensor<70x45xf32>) -> tensor<50x45xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<50x45xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<50x45xf32>) -> tensor<50x45xf32>
  %y = linalg.matmul ins(%x, %w : tensor<50x70xf32>, tensor<70x45xf32>) outs(%zeros : tensor<50x45xf32>) -> tensor<50x45xf32>
  return %y : tensor<50x45xf32>
}
