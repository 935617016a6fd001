// What is not a vector kernel still runs, through upstream's lowering, between those that are.
// RUN: %run-each %s --summary --check | FileCheck %s

!t = tensor<3xf32>

func.func private @double(%x: !t) -> !t {
  %y = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @loop
// CHECK-NEXT: = [32, 64, 96]
func.func @loop() -> !t {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !t
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %before = call @double(%x) : (!t) -> !t
  %looped = scf.for %i = %zero to %three step %one iter_args(%value = %before) -> !t {
    %next = func.call @double(%value) : (!t) -> !t
    scf.yield %next : !t
  }
  %after = call @double(%looped) : (!t) -> !t
  return %after : !t
}

// A random number is below 2.
// CHECK-LABEL: @branch
// CHECK-NEXT: = [2, 4, 6]
func.func @branch(%random: f32) -> !t {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !t
  %two = arith.constant 2.0 : f32
  %small = arith.cmpf olt, %random, %two : f32
  %y = scf.if %small -> !t {
    %doubled = func.call @double(%x) : (!t) -> !t
    scf.yield %doubled : !t
  } else {
    scf.yield %x : !t
  }
  return %y : !t
}

// CHECK-LABEL: @scalars
// CHECK-NEXT: f32[] = [14]
// CHECK-NEXT: f32[3] = [1, 14, 3]
func.func @scalars() -> (f32, !t) {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !t
  %zero = arith.constant dense<0.0> : tensor<f32>
  %one = arith.constant 1 : index
  %dot = linalg.dot ins(%x, %x : !t, !t) outs(%zero : tensor<f32>) -> tensor<f32>
  %scalar = tensor.extract %dot[] : tensor<f32>
  %y = tensor.insert %scalar into %x[%one] : !t
  return %scalar, %y : f32, !t
}

// Horner's rule is not associative, so its order must be kept.
// CHECK-LABEL: @ordered_reduction
// CHECK-NEXT: = [123]
func.func @ordered_reduction() -> tensor<f32> {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !t
  %zero = arith.constant dense<0.0> : tensor<f32>
  %ten = arith.constant 10.0 : f32
  %y = linalg.reduce ins(%x : !t) outs(%zero : tensor<f32>) dimensions = [0] (%digit: f32, %number: f32) {
    %shifted = arith.mulf %number, %ten : f32
    %next = arith.addf %shifted, %digit : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// CHECK-LABEL: @arith_on_tensors
// CHECK-NEXT: = [1, 4, 9]
func.func @arith_on_tensors() -> !t {
  %x = arith.constant dense<[1.0, -2.0, 3.0]> : !t
  %magnitude = math.absf %x : !t
  %y = arith.mulf %magnitude, %magnitude : !t
  return %y : !t
}
