// Quantized linalg is vector code.
// RUN: %run-each %s --check 2>&1 | FileCheck %s --implicit-check-not=warning
// RUN: %if x86_64 %{ %run-each %s --check --cpu x86-64 %}
// RUN: %if x86_64 %{ %run-each %s --check --cpu nehalem %}
// CHECK: agrees with the reference

#nk = affine_map<(n, k) -> (n, k)>
#group = affine_map<(n, k) -> (n, k floordiv 32)>

// A frozen i4 takes half a byte, beside an f32 for each group. The columns are whole panels on every CPU.
// RUN: fuse-run %s --function four_bits --explain | FileCheck %s --check-prefix=PACKED
// PACKED: reads {{.*}}buf{{.*}}: 15.9 kB
func.func @four_bits(%x: tensor<1x128xf32>, %q: tensor<192x128xi4> {fuse.frozen}, %s: tensor<192x4xf32> {fuse.frozen})
    -> tensor<1x192xf32> {
  %e = tensor.empty() : tensor<192x128xf32>
  %w = linalg.generic {indexing_maps = [#nk, #group, #nk], iterator_types = ["parallel", "parallel"]}
      ins(%q, %s : tensor<192x128xi4>, tensor<192x4xf32>) outs(%e : tensor<192x128xf32>) {
  ^bb0(%code: i4, %scale: f32, %unused: f32):
    %level = arith.sitofp %code : i4 to f32
    %weight = arith.mulf %level, %scale : f32
    linalg.yield %weight : f32
  } -> tensor<192x128xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x192xf32>
  %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %w : tensor<1x128xf32>, tensor<192x128xf32>) outs(%zeros : tensor<1x192xf32>) -> tensor<1x192xf32>
  return %y : tensor<1x192xf32>
}

func.func @two_bits(%x: tensor<19x64xi8>, %q: tensor<64x40xi2> {fuse.frozen}) -> tensor<19x40xi32> {
  %zeros = arith.constant dense<0> : tensor<19x40xi32>
  %y = linalg.matmul ins(%x, %q : tensor<19x64xi8>, tensor<64x40xi2>) outs(%zeros : tensor<19x40xi32>) -> tensor<19x40xi32>
  return %y : tensor<19x40xi32>
}

// The code for another CPU is printed, and then cannot run.
// DEFINE: %{assembly} = fuse-run %s --function zero_points --print assembly > %t.s --cpu
// RUN: %{assembly} x86-64; grep -c 'pmaddwd.*xmm' %t.s
// RUN: %{assembly} haswell; grep -c 'vpmaddwd.*ymm' %t.s
// RUN: %{assembly} alderlake; grep -c 'vpdpbusd.*ymm' %t.s
// RUN: %{assembly} cascadelake; grep -c 'vpdpbusd.*zmm' %t.s
// RUN: %{assembly} neoverse-n1; grep -c sdot %t.s
func.func @zero_points(%x: tensor<21x70xi8>, %w: tensor<70x45xi8>, %p: i32, %q: i32, %start: tensor<21x45xi32>) -> tensor<21x45xi32> {
  %y = linalg.quantized_matmul ins(%x, %w, %p, %q : tensor<21x70xi8>, tensor<70x45xi8>, i32, i32)
      outs(%start : tensor<21x45xi32>) -> tensor<21x45xi32>
  return %y : tensor<21x45xi32>
}

func.func @convolution(%x: tensor<1x9x11x5xi8>, %w: tensor<3x3x5x20xi8> {fuse.frozen}) -> tensor<1x7x9x20xi32> {
  %p = arith.constant -128 : i32
  %q = arith.constant 3 : i32
  %zeros = arith.constant dense<0> : tensor<1x7x9x20xi32>
  %y = linalg.conv_2d_nhwc_hwcf_q ins(%x, %w, %p, %q : tensor<1x9x11x5xi8>, tensor<3x3x5x20xi8>, i32, i32)
      outs(%zeros : tensor<1x7x9x20xi32>) -> tensor<1x7x9x20xi32>
  return %y : tensor<1x7x9x20xi32>
}
