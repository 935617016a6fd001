// Kernels are chained in another compiler's module too, if that uses our runtime.
// UNSUPPORTED: sanitized
// RUN: %python %S/Inputs/finish.py %plugin %s strict=true | FileCheck %s
// RUN: fuse-opt %s --fuse-codegen-pipeline | FileCheck %s --check-prefix=CODE
// CHECK: sizes = [16]
// CODE: fuseRuntimeLink

!narrow = tensor<3001x16xi32>
!wide = tensor<3001x96xi32>
#both = affine_map<(i, j) -> (i, j)>

func.func private @printMemrefI32(tensor<*xi32> {bufferization.access = "read"})

func.func @two_products(%x: !narrow, %up: tensor<16x96xi32>, %down: tensor<96x16xi32>) -> !narrow {
  %wide_zeros = arith.constant dense<0> : !wide
  %narrow_zeros = arith.constant dense<0> : !narrow
  %hidden = linalg.matmul ins(%x, %up : !narrow, tensor<16x96xi32>) outs(%wide_zeros : !wide) -> !wide
  %y = linalg.matmul ins(%hidden, %down : !wide, tensor<96x16xi32>) outs(%narrow_zeros : !narrow) -> !narrow
  return %y : !narrow
}

func.func @numbers(%rows: index, %columns: index) -> tensor<?x?xi32> {
  %empty = tensor.empty(%rows, %columns) : tensor<?x?xi32>
  %numbers = linalg.generic {indexing_maps = [#both], iterator_types = ["parallel", "parallel"]} outs(%empty : tensor<?x?xi32>) {
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %position = affine.apply affine_map<(i, j) -> (i * 101 + j)>(%i, %j)
    %number = arith.index_cast %position : index to i32
    %square = arith.muli %number, %number : i32
    linalg.yield %square : i32
  } -> tensor<?x?xi32>
  return %numbers : tensor<?x?xi32>
}

func.func @main() {
  %rows = arith.constant 3001 : index
  %few = arith.constant 16 : index
  %many = arith.constant 96 : index
  %a = call @numbers(%rows, %few) : (index, index) -> tensor<?x?xi32>
  %b = call @numbers(%few, %many) : (index, index) -> tensor<?x?xi32>
  %c = call @numbers(%many, %few) : (index, index) -> tensor<?x?xi32>
  %x = tensor.cast %a : tensor<?x?xi32> to !narrow
  %up = tensor.cast %b : tensor<?x?xi32> to tensor<16x96xi32>
  %down = tensor.cast %c : tensor<?x?xi32> to tensor<96x16xi32>
  %y = call @two_products(%x, %up, %down) : (!narrow, tensor<16x96xi32>, tensor<96x16xi32>) -> !narrow
  %zeros = arith.constant dense<0> : tensor<16xi32>
  %sums = linalg.reduce { arith.addi } ins(%y : !narrow) outs(%zeros : tensor<16xi32>) dimensions = [0]
  %any = tensor.cast %sums : tensor<16xi32> to tensor<*xi32>
  call @printMemrefI32(%any) : (tensor<*xi32>) -> ()
  return
}
