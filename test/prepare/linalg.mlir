// RUN: fuse-opt %s --fuse-prepare-linalg --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s
// RUN: fuse-opt %s --fuse-prepare-linalg=box-scalars=true | FileCheck %s --check-prefix=BOXED

// CHECK-LABEL: @equal_sizes_share_a_name
// CHECK-SAME: fuse.signature = (!fuse.tensor<{{\[}}[[N:s[0-9]]]], f32>, !fuse.tensor<{{\[}}[[N]]], f32>)
func.func @equal_sizes_share_a_name(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = linalg.add ins(%x, %y : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %sum : tensor<?xf32>
}

// CHECK-LABEL: @slice_becomes_a_generic
// CHECK-NOT: tensor.extract_slice
// CHECK: linalg.generic
// CHECK: -> tensor<4xf32> loc("slice")
func.func @slice_becomes_a_generic(%x: tensor<9xf32>) -> tensor<4xf32> {
  %y = tensor.extract_slice %x[1] [4] [2] : tensor<9xf32> to tensor<4xf32> loc("slice")
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @unread_operand_becomes_empty
// CHECK: [[EMPTY:%.+]] = tensor.empty
// CHECK: linalg.exp {{.*}} outs([[EMPTY]]
func.func @unread_operand_becomes_empty(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @returned_argument_is_copied
// CHECK: [[COPY:%.+]] = linalg.generic {{.*}} ins(%arg0
// CHECK: return [[COPY]]
func.func @returned_argument_is_copied(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// CHECK: @scalar_result({{.*}}) -> f32
// BOXED: @scalar_result(%arg0: f32) -> tensor<f32>
func.func @scalar_result(%x: f32) -> f32 {
  return %x : f32
}
