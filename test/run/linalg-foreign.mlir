// The ways in which other compilers write linalg. All of it becomes vector kernels.
// RUN: %run-each %s --summary --check --kernels | FileCheck %s --implicit-check-not='scalar loops'

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!m = tensor<?x?xf32>

// torch-mlir finds the position along with each maximum, and then does not use it.
// CHECK-LABEL: @unused_position
// CHECK: = [3, 6]
func.func @unused_position() -> tensor<2xf32> {
  %x = arith.constant dense<[[1.0, 3.0, 2.0], [6.0, 4.0, 5.0]]> : tensor<2x3xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<2xf32>
  %zeros = arith.constant dense<0> : tensor<2xi64>
  %y:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x3xf32>) outs(%lowest, %zeros : tensor<2xf32>, tensor<2xi64>) {
  ^bb0(%in: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %max = arith.maximumf %in, %best : f32
    %beats = arith.cmpf ogt, %in, %best : f32
    %next = arith.select %beats, %here, %at : i64
    linalg.yield %max, %next : f32, i64
  } -> (tensor<2xf32>, tensor<2xi64>)
  return %y#0 : tensor<2xf32>
}

// It computes sizes in i64, clamps them with selects, and broadcasts with a select on the size.
// CHECK-LABEL: @sizes_in_i64
// CHECK: kernel 0
// CHECK-NOT: kernel 1
// CHECK: f32[4032]
func.func @sizes_in_i64(%x: !m) -> tensor<?xf32> {
  %c0 = index.constant 0
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %last = arith.constant -1 : i64
  %rows = tensor.dim %x, %c0 : !m
  %columns = tensor.dim %x, %c1 : !m
  %n = arith.index_cast %rows : index to i64
  %m = arith.index_cast %columns : index to i64
  %wrapped = arith.addi %last, %n : i64
  %negative = arith.cmpi slt, %wrapped, %zero : i64
  %end = arith.select %negative, %zero, %wrapped : i64
  %empty = arith.cmpi eq, %n, %zero : i64
  %fewer = arith.cmpi ne, %end, %n : i64
  %valid = arith.ori %empty, %fewer : i1
  cf.assert %valid, "never"
  %kept = arith.index_cast %end : i64 to index
  %part = tensor.extract_slice %x[0, 0] [%kept, %columns] [1, 1] : !m to !m
  %out = tensor.empty(%kept, %columns) : !m
  %copy = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%out : !m) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %one = arith.cmpi eq, %columns, %c1 : index
    %column = arith.select %one, %c0, %j : index
    %element = tensor.extract %part[%i, %column] : !m
    linalg.yield %element : f32
  } -> !m
  %total = arith.muli %end, %m : i64
  %shape = tensor.from_elements %total : tensor<1xi64>
  %flat = tensor.reshape %copy(%shape) : (!m, tensor<1xi64>) -> tensor<?xf32>
  return %flat : tensor<?xf32>
}

// CHECK-LABEL: @scalar_formulas
// CHECK: f32[3] = [-8, 0.125, 27]
// CHECK: f32[3] = [-1, 0.5, 1]
// CHECK: bool[3] = [1, 1, 0]
// CHECK: i32[3] = [-4, 3, 2]
// CHECK: i32[3] = [-3, 4, 2]
// CHECK: i32[3] = [49, 49, 16]
func.func @scalar_formulas()
    -> (tensor<3xf32>, tensor<3xf32>, tensor<3xi1>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) {
  %x = arith.constant dense<[-2.0, 0.5, 3.0]> : tensor<3xf32>
  %huge = arith.constant dense<[1.0, 1.0, 3.0e38]> : tensor<3xf32>
  %one = arith.constant dense<1.0> : tensor<3xf32>
  %i = arith.constant dense<[-7, 7, 4]> : tensor<3xi32>
  %two = arith.constant dense<2> : tensor<3xi32>
  %three = arith.constant dense<3> : tensor<3xi32>
  %cubes = math.fpowi %x, %three : tensor<3xf32>, tensor<3xi32>
  %low = arith.negf %one : tensor<3xf32>
  %clamped = math.clampf %x to [%low, %one] : tensor<3xf32>
  %product = arith.mulf %x, %huge : tensor<3xf32>
  %finite = math.isfinite %product : tensor<3xf32>
  %floor = arith.floordivsi %i, %two : tensor<3xi32>
  %ceiling = arith.ceildivsi %i, %two : tensor<3xi32>
  %squares = math.ipowi %i, %two : tensor<3xi32>
  return %cubes, %clamped, %finite, %floor, %ceiling, %squares
      : tensor<3xf32>, tensor<3xf32>, tensor<3xi1>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>
}

// CHECK-LABEL: @made_by_element
// CHECK: i32[2, 2] = [0, 1, 10, 11]
// CHECK: i32[2, 4] = [100, 0, 1, 103, 100, 10, 11, 103]
// CHECK: i32[3] = [100, 10, 100]
// CHECK: i32[2, 2] = [10, 11, 0, 1]
func.func @made_by_element() -> (tensor<2x2xi32>, tensor<2x4xi32>, tensor<3xi32>, tensor<2x2xi32>) {
  %ten = arith.constant 10 : i32
  %hundred = arith.constant 100 : i32
  %x = tensor.generate {
  ^bb0(%i: index, %j: index):
    %row = arith.index_cast %i : index to i32
    %column = arith.index_cast %j : index to i32
    %tens = arith.muli %row, %ten : i32
    %sum = arith.addi %tens, %column : i32
    tensor.yield %sum : i32
  } : tensor<2x2xi32>
  %padded = tensor.pad %x low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %column = arith.index_cast %j : index to i32
    %margin = arith.addi %hundred, %column : i32
    tensor.yield %margin : i32
  } : tensor<2x2xi32> to tensor<2x4xi32>
  %list = tensor.from_elements %hundred, %ten, %hundred : tensor<3xi32>
  %rows = arith.constant dense<[[1], [0]]> : tensor<2x1xi32>
  %swapped = tensor.gather %x[%rows] gather_dims([0]) : (tensor<2x2xi32>, tensor<2x1xi32>) -> tensor<2x2xi32>
  return %x, %padded, %list, %swapped : tensor<2x2xi32>, tensor<2x4xi32>, tensor<3xi32>, tensor<2x2xi32>
}

// CHECK-LABEL: @tiles
// CHECK: i32[2, 2, 2] = [1, 2, 4, 5, 3, 9, 6, 9]
// CHECK: i32[2, 3] = [1, 2, 3, 4, 5, 6]
func.func @tiles() -> (tensor<2x2x2xi32>, tensor<2x3xi32>) {
  %x = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %nine = arith.constant 9 : i32
  %tiled = tensor.empty() : tensor<2x2x2xi32>
  %plain = tensor.empty() : tensor<2x3xi32>
  %packed = linalg.pack %x padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2]
      into %tiled : tensor<2x3xi32> -> tensor<2x2x2xi32>
  %back = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2]
      into %plain : tensor<2x2x2xi32> -> tensor<2x3xi32>
  return %packed, %back : tensor<2x2x2xi32>, tensor<2x3xi32>
}
