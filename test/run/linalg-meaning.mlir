// Known answers where linalg's meaning is easily lost.
// RUN: %run-each %s | FileCheck %s
// RUN: %run-each %s --mode reference | FileCheck %s
// RUN: %run-each %s --kernels | grep "scalar loops" | count 2

#each = affine_map<(i) -> (i)>

// CHECK-LABEL: @every_other
// CHECK-NEXT: = [-1, 7, -2, 7, -3]
// CHECK-NEXT: = [7, 7, 7, 7, 7]
func.func @every_other() -> (tensor<5xf32>, tensor<5xf32>) {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %sevens = arith.constant dense<7.0> : tensor<5xf32>
  %y = linalg.generic {indexing_maps = [#each, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<3xf32>) outs(%sevens : tensor<5xf32>) {
  ^bb0(%value: f32, %old: f32):
    %negated = arith.negf %value : f32
    linalg.yield %negated : f32
  } -> tensor<5xf32>
  return %y, %sevens : tensor<5xf32>, tensor<5xf32>
}

// CHECK-LABEL: @diagonal
// CHECK-NEXT: = {{\[+}}9, 2{{\]?}}, {{\[?}}3, 16]
func.func @diagonal() -> tensor<2x2xi32> {
  %x = arith.constant dense<[10, 20]> : tensor<2xi32>
  %start = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %y = linalg.generic {indexing_maps = [#each, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<2xi32>) outs(%start : tensor<2x2xi32>) {
  ^bb0(%value: i32, %old: i32):
    %difference = arith.subi %value, %old : i32
    linalg.yield %difference : i32
  } -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}

#overlapping = {
  indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i + j)>],
  iterator_types = ["reduction", "reduction"]
}

// The product of two polynomials, and the same with a step that is not associative.
// CHECK-LABEL: @overlapping_writes
// CHECK-NEXT: = [104, 113, 122, 115, 100]
// CHECK-NEXT: = [-96, 103, 102, -85, 100]
func.func @overlapping_writes() -> (tensor<5xi32>, tensor<5xi32>) {
  %x = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %w = arith.constant dense<[4, 5]> : tensor<2xi32>
  %start = arith.constant dense<100> : tensor<5xi32>
  %sums = linalg.generic #overlapping ins(%x, %w : tensor<3xi32>, tensor<2xi32>) outs(%start : tensor<5xi32>) {
  ^bb0(%a: i32, %b: i32, %old: i32):
    %product = arith.muli %a, %b : i32
    %sum = arith.addi %old, %product : i32
    linalg.yield %sum : i32
  } -> tensor<5xi32>
  %others = linalg.generic #overlapping ins(%x, %w : tensor<3xi32>, tensor<2xi32>) outs(%start : tensor<5xi32>) {
  ^bb0(%a: i32, %b: i32, %old: i32):
    %product = arith.muli %a, %b : i32
    %difference = arith.subi %product, %old : i32
    linalg.yield %difference : i32
  } -> tensor<5xi32>
  return %sums, %others : tensor<5xi32>, tensor<5xi32>
}

// CHECK-LABEL: @two_partial_results
// CHECK-NEXT: = [7, 1, 2]
// CHECK-NEXT: = [1, 7, 2]
func.func @two_partial_results() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = arith.constant dense<[1, 2]> : tensor<2xi32>
  %sevens = arith.constant dense<7> : tensor<3xi32>
  %y:2 = linalg.generic {indexing_maps = [#each, affine_map<(i) -> (i + 1)>, affine_map<(i) -> (2 * i)>],
                         iterator_types = ["parallel"]}
      ins(%x : tensor<2xi32>) outs(%sevens, %sevens : tensor<3xi32>, tensor<3xi32>) {
  ^bb0(%value: i32, %first: i32, %second: i32):
    linalg.yield %value, %value : i32, i32
  } -> (tensor<3xi32>, tensor<3xi32>)
  return %y#0, %y#1 : tensor<3xi32>, tensor<3xi32>
}

// CHECK-LABEL: @hashed_indices
// CHECK-NEXT: = [0, 5, 10, 399]
// CHECK-NEXT: = [0, 0, 1, 0]
// CHECK-NEXT: = [0, 1, -2, -1]
func.func @hashed_indices() -> (tensor<4xindex>, tensor<4xindex>, tensor<4xindex>) {
  %factor = arith.constant 6364136223846793005 : index
  %quarter = arith.constant 0x4000000000000000 : index
  %modulus = arith.constant 1000 : index
  %zero = arith.constant 0 : index
  %empty = tensor.empty() : tensor<4xindex>
  %y:3 = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      outs(%empty, %empty, %empty : tensor<4xindex>, tensor<4xindex>, tensor<4xindex>) {
  ^bb0(%a: index, %b: index, %c: index):
    %i = linalg.index 0 : index
    %hash = arith.muli %i, %factor : index
    %rest = arith.remui %hash, %modulus : index
    %wrapped = arith.cmpi slt, %hash, %zero : index
    %flag = arith.index_castui %wrapped : i1 to index
    %turns = arith.muli %i, %quarter : index
    %back = arith.floordivsi %turns, %quarter : index
    linalg.yield %rest, %flag, %back : index, index, index
  } -> (tensor<4xindex>, tensor<4xindex>, tensor<4xindex>)
  return %y#0, %y#1, %y#2 : tensor<4xindex>, tensor<4xindex>, tensor<4xindex>
}

// CHECK-LABEL: @signed_zeros
// CHECK-NEXT: = [0, 0, -0]
// CHECK-NEXT: = [-0, -0, -0]
// CHECK-NEXT: = [0, 0, -0]
func.func @signed_zeros() -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %places = arith.constant dense<[0, 36, 99]> : tensor<3xindex>
  %x = tensor.generate {
  ^bb0(%row: index, %column: index):
    %place = tensor.extract %places[%row] : tensor<3xindex>
    %differs = arith.cmpi ne, %column, %place : index
    %negative = arith.constant -0.0 : f32
    %positive = arith.constant 0.0 : f32
    %zero = arith.select %differs, %negative, %positive : f32
    tensor.yield %zero : f32
  } : tensor<3x37xf32>
  %least = arith.constant dense<0xFF800000> : tensor<3xf32>
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %negative_zeros = arith.constant dense<-0.0> : tensor<3xf32>
  %maxima = linalg.reduce { arith.maximumf } ins(%x : tensor<3x37xf32>) outs(%least : tensor<3xf32>) dimensions = [1]
  %minima = linalg.reduce { arith.minimumf } ins(%x : tensor<3x37xf32>) outs(%zeros : tensor<3xf32>) dimensions = [1]
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<3x37xf32>) outs(%negative_zeros : tensor<3xf32>) dimensions = [1]
  return %maxima, %minima, %sums : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @least_over_minus_one
// CHECK-NEXT: = [-2147483648, -5]
func.func @least_over_minus_one() -> tensor<2xi32> {
  %x = arith.constant dense<[-2147483648, 5]> : tensor<2xi32>
  %y = arith.constant dense<-1> : tensor<2xi32>
  %quotients = arith.divsi %x, %y : tensor<2xi32>
  return %quotients : tensor<2xi32>
}
