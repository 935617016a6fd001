// What lies just inside the checks is accepted.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %npy write minus3.npy '<i8' '' -- -3
// RUN: %npy write row.npy '<f4' 3 1,2,3

// An index that is no size may be negative.
// RUN: fuse-run %s --function shifted --input row.npy --input minus3.npy --check --summary | FileCheck %s
// CHECK: f32[] = [3]
// CHECK: i64[] = [-3]
func.func @shifted(%x: tensor<?xf32>, %n: index) -> (f32, index) {
  %five = arith.constant 5 : index
  %position = arith.addi %n, %five : index
  %value = tensor.extract %x[%position] : tensor<?xf32>
  return %value, %n : f32, index
}

// An op with no iterations reads and divides nothing.
// RUN: fuse-run %s --function idle --size s0=0 --check
func.func @idle(%x: tensor<4x?xi64>, %table: tensor<2xi64>) -> tensor<4x?xi64> {
  %one = arith.constant 1 : index
  %far = arith.constant 9 : index
  %count = tensor.dim %x, %one : tensor<4x?xi64>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%x : tensor<4x?xi64>) {
  ^bb0(%old: i64):
    %value = tensor.extract %table[%far] : tensor<2xi64>
    %divisor = arith.index_cast %count : index to i64
    %quotient = arith.divsi %value, %divisor : i64
    linalg.yield %quotient : i64
  } -> tensor<4x?xi64>
  return %y : tensor<4x?xi64>
}

// A read that a branch keeps inside needs no check.
// RUN: fuse-run %s --function previous --check --print linalg | FileCheck %s --check-prefix=GUARDED --implicit-check-not=cf.assert
// GUARDED: agrees
func.func @previous(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = arith.constant 1 : index
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : tensor<?xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %is_first = arith.cmpi slt, %i, %one : index
    %value = scf.if %is_first -> f32 {
      scf.yield %old : f32
    } else {
      %before = arith.subi %i, %one : index
      %read = tensor.extract %x[%before] : tensor<?xf32>
      scf.yield %read : f32
    }
    linalg.yield %value : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}
