// Upstream's named ops become vector code that agrees with upstream's own loops.
// RUN: %run-each %s --check --kernels | FileCheck %s --implicit-check-not='scalar loops'

// CHECK-LABEL: @elementwise
// CHECK: agrees
func.func @elementwise(%x: tensor<9x37xf32>, %y: tensor<37x9xf32>, %row: tensor<37xf32>) -> tensor<9x37xf32> {
  %empty = tensor.empty() : tensor<9x37xf32>
  %turned = linalg.transpose ins(%y : tensor<37x9xf32>) outs(%empty : tensor<9x37xf32>) permutation = [1, 0]
  %rows = linalg.broadcast ins(%row : tensor<37xf32>) outs(%empty : tensor<9x37xf32>) dimensions = [0]
  %sum = linalg.add ins(%x, %turned : tensor<9x37xf32>, tensor<9x37xf32>)
      outs(%empty : tensor<9x37xf32>) -> tensor<9x37xf32>
  %product = linalg.map {arith.mulf} ins(%sum, %rows : tensor<9x37xf32>, tensor<9x37xf32>)
      outs(%empty : tensor<9x37xf32>)
  %result = linalg.elementwise kind=#linalg.elementwise_kind<exp> ins(%product : tensor<9x37xf32>)
      outs(%empty : tensor<9x37xf32>) -> tensor<9x37xf32>
  return %result : tensor<9x37xf32>
}

// The sum starts from an argument, which must not be written.
// CHECK-LABEL: @reduce
// CHECK-COUNT-2: agrees
func.func @reduce(%x: tensor<9x37xf32>, %start: tensor<9xf32>) -> (tensor<9xf32>, tensor<9xf32>) {
  %sum = linalg.reduce {arith.addf} ins(%x : tensor<9x37xf32>) outs(%start : tensor<9xf32>) dimensions = [1]
  return %sum, %start : tensor<9xf32>, tensor<9xf32>
}

// CHECK-LABEL: @matmul
// CHECK: agrees
func.func @matmul(%x: tensor<13x29xf32>, %y: tensor<29x70xf32>) -> tensor<13x70xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<13x70xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<13x70xf32>) -> tensor<13x70xf32>
  %product = linalg.matmul ins(%x, %y : tensor<13x29xf32>, tensor<29x70xf32>)
      outs(%zeros : tensor<13x70xf32>) -> tensor<13x70xf32>
  %result = linalg.tanh ins(%product : tensor<13x70xf32>) outs(%empty : tensor<13x70xf32>) -> tensor<13x70xf32>
  return %result : tensor<13x70xf32>
}

// CHECK-LABEL: @widening_matmul
// CHECK: agrees
func.func @widening_matmul(%x: tensor<2x5x33xi8>, %y: tensor<2x33x19xi8>, %start: tensor<2x5x19xi32>)
    -> tensor<2x5x19xi32> {
  %product = linalg.batch_matmul ins(%x, %y : tensor<2x5x33xi8>, tensor<2x33x19xi8>)
      outs(%start : tensor<2x5x19xi32>) -> tensor<2x5x19xi32>
  return %product : tensor<2x5x19xi32>
}

// CHECK-LABEL: @convolution
// CHECK: agrees
func.func @convolution(%x: tensor<1x9x9x3xf32>, %weight: tensor<3x3x3x20xf32>) -> tensor<1x4x4x20xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x4x4x20xf32>
  %y = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %weight : tensor<1x9x9x3xf32>, tensor<3x3x3x20xf32>)
      outs(%zeros : tensor<1x4x4x20xf32>) -> tensor<1x4x4x20xf32>
  return %y : tensor<1x4x4x20xf32>
}

// CHECK-LABEL: @pooling
// CHECK: agrees
func.func @pooling(%x: tensor<1x3x8x38xf32>) -> tensor<1x3x4x19xf32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<1x3x4x19xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %y = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %window : tensor<1x3x8x38xf32>, tensor<2x2xf32>)
      outs(%lowest : tensor<1x3x4x19xf32>) -> tensor<1x3x4x19xf32>
  return %y : tensor<1x3x4x19xf32>
}

// CHECK-LABEL: @softmax
// CHECK-NOT: kernel 1
// CHECK: agrees
func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: @index_and_extract
// CHECK: agrees
#each = affine_map<(i, j) -> (i, j)>
func.func @index_and_extract(%table: tensor<12x37xf32>, %rows: tensor<21xi32>) -> tensor<21x37xf32> {
  %empty = tensor.empty() : tensor<21x37xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #each], iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<21xi32>) outs(%empty : tensor<21x37xf32>) {
  ^bb0(%row: i32, %unused: f32):
    %i = arith.index_cast %row : i32 to index
    %j = linalg.index 1 : index
    %element = tensor.extract %table[%i, %j] : tensor<12x37xf32>
    linalg.yield %element : f32
  } -> tensor<21x37xf32>
  return %y : tensor<21x37xf32>
}
