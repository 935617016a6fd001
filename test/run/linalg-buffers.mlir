// Linalg on memrefs, from the C API.
// RUN: %run-each %s --summary --kernels | FileCheck %s

!any = memref<4xf32, strided<[?], offset: ?>>
!row = memref<4xf32>

memref.global "private" constant @counts : !row = dense<[1.0, 2.0, 3.0, 4.0]>

// Only the view changes.
// CHECK-LABEL: @every_other
// CHECK-NOT: scalar loops
// CHECK: input 0: f32[8] = [1, 0, 4, 0, 9, 0, 16, 0]
func.func @every_other(%x: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%x : memref<8xf32>)
  %counts = memref.get_global @counts : !row
  %even = memref.subview %x[0] [4] [2] : memref<8xf32> to memref<4xf32, strided<[2]>>
  linalg.square ins(%counts : !row) outs(%even : memref<4xf32, strided<[2]>>)
  return
}

// An op that reads what it has just written keeps the order of upstream's loops.
// CHECK-LABEL: @smeared
// CHECK: scalar loops
// CHECK: input 0: f32[4] = [1, 1, 1, 1]
func.func @smeared(%x: !row) {
  %counts = memref.get_global @counts : !row
  memref.copy %counts, %x : !row to !row
  %from = memref.subview %x[0] [3] [1] : !row to memref<3xf32, strided<[1]>>
  %to = memref.subview %x[1] [3] [1] : !row to memref<3xf32, strided<[1], offset: 1>>
  linalg.copy ins(%from : memref<3xf32, strided<[1]>>) outs(%to : memref<3xf32, strided<[1], offset: 1>>)
  return
}

// To free these, upstream adds a function of its own.
// CHECK-LABEL: @carried
// CHECK: = [4, 8, 12, 16]
func.func @carried(%x: !any) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %counts = memref.get_global @counts : !row
  %last:2 = scf.for %i = %zero to %three step %one iter_args(%sums = %counts, %before = %counts) -> (!row, !row) {
    %next = memref.alloc() : !row
    linalg.add ins(%sums, %counts : !row, !row) outs(%next : !row)
    scf.yield %next, %sums : !row, !row
  }
  linalg.add ins(%last#1, %counts : !row, !row) outs(%x : !any)
  return
}
