// What MLIR leaves undefined is an error that names its line, in every mode. Dynamic sizes are 64.
// RUN: not %run-each %s 2>&1 | FileCheck %s
// RUN: not %run-each %s --mode reference 2>&1 | FileCheck %s

!row = tensor<?xf32>
#each = affine_map<(i) -> (i)>

// CHECK-LABEL: @short_image
func.func @short_image(%x: !row, %w: tensor<3xf32>, %start: !row) -> !row {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}linalg.conv_1d: the loops reach outside dimension 0 of operand 0
  %y = linalg.conv_1d ins(%x, %w : !row, tensor<3xf32>) outs(%start : !row) -> !row
  return %y : !row
}

// CHECK-LABEL: @short_destination
func.func @short_destination(%x: !row, %start: !row) -> !row {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}the loops reach outside dimension 0 of operand 1
  %y = linalg.generic {indexing_maps = [#each, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
      ins(%x : !row) outs(%start : !row) {
  ^bb0(%value: f32, %old: f32):
    linalg.yield %value : f32
  } -> !row
  return %y : !row
}

// The first and the last iteration are inside.
// CHECK-LABEL: @periodic_map
func.func @periodic_map(%x: tensor<3xf32>, %start: tensor<6xf32>) -> tensor<6xf32> {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}an index is out of range
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i mod 5)>, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<3xf32>) outs(%start : tensor<6xf32>) {
  ^bb0(%value: f32, %old: f32):
    linalg.yield %value : f32
  } -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// CHECK-LABEL: @next_element
func.func @next_element(%x: !row) -> !row {
  %one = arith.constant 1 : index
  %y = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%x : !row) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %next = arith.addi %i, %one : index
    // CHECK-NEXT: :[[@LINE+1]]:{{.*}}tensor.extract: an index is out of range
    %value = tensor.extract %x[%next] : !row
    linalg.yield %value : f32
  } -> !row
  return %y : !row
}

// CHECK-LABEL: @far_position
func.func @far_position(%x: !row) -> tensor<2xf32> {
  %positions = arith.constant dense<[1, -1099511627776]> : tensor<2xindex>
  %y = tensor.generate {
  ^bb0(%i: index):
    %position = tensor.extract %positions[%i] : tensor<2xindex>
    // CHECK-NEXT: :[[@LINE+1]]:{{.*}}tensor.extract: an index is out of range
    %value = tensor.extract %x[%position] : !row
    tensor.yield %value : f32
  } : tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @scalar_position
func.func @scalar_position(%x: !row, %n: index) -> f32 {
  %far = arith.constant 1099511627776 : index
  %position = arith.addi %n, %far : index
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}tensor.extract: an index is out of range
  %value = tensor.extract %x[%position] : !row
  return %value : f32
}

// CHECK-LABEL: @store_in_a_loop
func.func @store_in_a_loop(%x: !row, %value: f32) -> tensor<8xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = tensor.dim %x, %zero : !row
  %start = arith.constant dense<0.0> : tensor<8xf32>
  %y = scf.for %i = %zero to %count step %one iter_args(%filled = %start) -> tensor<8xf32> {
    // CHECK: :[[@LINE+1]]:{{.*}}an index is out of range
    %next = tensor.insert %value into %filled[%i] : tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @buffers_of_two_sizes
func.func @buffers_of_two_sizes(%x: !row) -> f32 {
  %zero = arith.constant 0 : index
  %count = tensor.dim %x, %zero : !row
  %long = memref.alloc(%count) : memref<?xf32>
  %short = memref.alloc() : memref<8xf32>
  // CHECK: :[[@LINE+1]]:{{.*}}dimension #0 of input/output operand #1 is incompatible
  linalg.copy ins(%long : memref<?xf32>) outs(%short : memref<8xf32>)
  %one = arith.constant 1.0 : f32
  %first = memref.atomic_rmw addf %one, %short[%zero] : (f32, memref<8xf32>) -> f32
  return %first : f32
}

// CHECK-LABEL: @negative_size
func.func @negative_size(%x: !row, %value: f32) -> f32 {
  %zero = arith.constant 0 : index
  %many = arith.constant 100 : index
  %count = tensor.dim %x, %zero : !row
  %rest = arith.subi %count, %many : index
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}the size s0 - 100 is negative
  %filled = tensor.splat %value[%rest] : !row
  %start = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%filled : !row) outs(%start : tensor<f32>) dimensions = [0]
  %y = tensor.extract %sum[] : tensor<f32>
  return %y : f32
}

// CHECK-LABEL: @joined_size
func.func @joined_size(%x: !row) -> tensor<100xf32> {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}the result's size is not that of its type
  %y = tensor.concat dim(0) %x, %x : (!row, !row) -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// CHECK-LABEL: @tensor_divisor
func.func @tensor_divisor(%x: tensor<3xi32>) -> tensor<3xi32> {
  %divisors = arith.constant dense<[1, 0, 2]> : tensor<3xi32>
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}arith.remui: integer division by zero
  %y = arith.remui %x, %divisors : tensor<3xi32>
  return %y : tensor<3xi32>
}

// CHECK-LABEL: @size_divisor
func.func @size_divisor(%x: !row) -> index {
  %zero = arith.constant 0 : index
  %many = arith.constant 100 : index
  %count = tensor.dim %x, %zero : !row
  %none = arith.divui %count, %many : index
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}arith.floordivsi: integer division by zero
  %y = arith.floordivsi %many, %none : index
  return %y : index
}

// CHECK-LABEL: @affine_divisor
func.func @affine_divisor(%n: index) -> index {
  %many = arith.constant 100 : index
  %zero = arith.divui %n, %many : index
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}affine.apply: a divisor is not positive
  %y = affine.apply affine_map<(i)[d] -> (i mod d)>(%n)[%zero]
  return %y : index
}

// CHECK-LABEL: @negative_power_of_zero
func.func @negative_power_of_zero() -> tensor<2xi32> {
  %x = arith.constant dense<[2, 0]> : tensor<2xi32>
  %n = arith.constant dense<-1> : tensor<2xi32>
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}}zero has no negative power
  %y = math.ipowi %x, %n : tensor<2xi32>
  return %y : tensor<2xi32>
}
