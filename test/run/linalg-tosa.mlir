// What upstream's TOSA lowering gives, as bytecode and with dense resources, becomes vector kernels.
// DEFINE: %{passes} = func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)
// RUN: mlir-opt %s --pass-pipeline='builtin.module(%{passes})' --emit-bytecode -o %t
// DEFINE: %{run} = fuse-run %t --kernels --check --summary --function
// RUN: %{run} convolution | FileCheck %s --check-prefix=CNN --implicit-check-not='scalar loops'
// RUN: %{run} softmax | FileCheck %s --check-prefix=SOFTMAX --implicit-check-not='kernel 1'
// RUN: %{run} broadcast --size s0=1 --size s1=3 | FileCheck %s --check-prefix=BROADCAST --implicit-check-not='kernel 1'

// CNN:      kernel 0
// CNN:        linalg-tosa.mlir:[[#@LINE + 9]]
// CNN:      f32[1, 1, 1, 2] = [10.5, 0]
func.func @convolution() -> tensor<1x1x1x2xf32> {
  %x = "tosa.const"() {values = dense_resource<image> : tensor<1x2x2x1xf32>} : () -> tensor<1x2x2x1xf32>
  %weights = "tosa.const"() {values = dense<[[[[1.0], [1.0]], [[1.0], [1.0]]], [[[-1.0], [0.0]], [[0.0], [-1.0]]]]>
      : tensor<2x2x2x1xf32>} : () -> tensor<2x2x2x1xf32>
  %bias = "tosa.const"() {values = dense<[0.5, 0.25]> : tensor<2xf32>} : () -> tensor<2xf32>
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>

  %y = tosa.conv2d %x, %weights, %bias, %zero, %zero
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 1, 0, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x2x2x1xf32>, tensor<2x2x2x1xf32>, tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x2xf32>
  %active = tosa.clamp %y {min_val = 0.0 : f32, max_val = 100.0 : f32} : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %pooled = tosa.max_pool2d %active {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<1x2x2x2xf32>) -> tensor<1x1x1x2xf32>
  return %pooled : tensor<1x1x1x2xf32>
}

// A dynamic size comes with a branch for each operand, in case it is 1.
// SOFTMAX:     kernel 0
// SOFTMAX-NOT: scalar loops
// SOFTMAX:     f32[64, 100]
// SOFTMAX-SAME: mean 0.01{{$}}
func.func @softmax(%x: tensor<?x100xf32>) -> tensor<?x100xf32> {
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %max = tosa.reduce_max %x {axis = 1 : i32} : (tensor<?x100xf32>) -> tensor<?x1xf32>
  %centred = tosa.sub %x, %max : (tensor<?x100xf32>, tensor<?x1xf32>) -> tensor<?x100xf32>
  %weights = tosa.exp %centred : (tensor<?x100xf32>) -> tensor<?x100xf32>
  %sum = tosa.reduce_sum %weights {axis = 1 : i32} : (tensor<?x100xf32>) -> tensor<?x1xf32>
  %scale = tosa.reciprocal %sum : (tensor<?x1xf32>) -> tensor<?x1xf32>
  %y = tosa.mul %weights, %scale, %shift : (tensor<?x100xf32>, tensor<?x1xf32>, tensor<1xi8>) -> tensor<?x100xf32>
  return %y : tensor<?x100xf32>
}

// BROADCAST:     kernel 0
// BROADCAST-NOT: scalar loops
// BROADCAST:     f32[3, 1] = [-0.15854, -1.4656, 0.08258{{[0-9]*}}]
func.func @broadcast(%x: tensor<?x1xf32>, %y: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %sum = tosa.add %x, %y : (tensor<?x1xf32>, tensor<?x1xf32>) -> tensor<?x1xf32>
  return %sum : tensor<?x1xf32>
}

{-#
  dialect_resources: {builtin: {image: "0x040000000000803F000000400000404000008040"}}
#-}
