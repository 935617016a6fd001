// RUN: fuse-opt %s --allow-unregistered-dialect --fuse-codegen-pipeline --verify-diagnostics -o %t
// RUN: FileCheck %s --implicit-check-not='fuse.target' --implicit-check-not='fuse.signature' < %t
// RUN: not fuse-opt %s --allow-unregistered-dialect --fuse-codegen-pipeline=strict=true 2>&1 | FileCheck %s --check-prefix=STRICT
// RUN: not fuse-opt %s --allow-unregistered-dialect --fuse-codegen-pipeline=cpu=abacus 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: not fuse-opt %s --allow-unregistered-dialect --fuse-codegen-pipeline=runtime=tbb 2>&1 | FileCheck %s --check-prefix=RUNTIME

// Ops need no locations, a second run finds nothing new, and the code may be for another machine.
// RUN: mlir-opt %s --allow-unregistered-dialect --strip-debuginfo --emit-bytecode \
// RUN:   | fuse-opt --allow-unregistered-dialect --fuse-codegen-pipeline='cpu=aarch64 runtime=none' --fuse-codegen-pipeline \
// RUN:   | FileCheck %s --check-prefix=ALONE --implicit-check-not=fuseRuntime --implicit-check-not=Sleef

// CPU: unknown CPU 'abacus'
// RUNTIME: 'runtime' must be library or none
// ALONE-DAG: scf.parallel
// ALONE-DAG: target_features = #llvm.target_features<["+neon"]>

!row = tensor<64xf32>

// CHECK: memref.global "private" @count
memref.global "private" @count : memref<i32> = dense<0>
// Our names make way for the host's.
// CHECK: func.func private @fuse.group.0(!llvm.ptr)
func.func private @fuse.group.0(!llvm.ptr)

// An unknown op ends a group only by using its values.
// CHECK-LABEL: func.func @neighbours(%arg0: tensor<64xf32> {host.note}, %arg1: !llvm.ptr) -> tensor<64xf32> attributes {host.mark = 3 : i64}
// CHECK-NEXT: "host.log"
// CHECK-NEXT: to_buffer
// CHECK-NEXT: call @fuse.group.1
// CHECK-NEXT: to_tensor
// CHECK-NEXT: "host.change"
// CHECK-NEXT: cf.br
// CHECK: call @fuse.group.2
func.func @neighbours(%x: !row {host.note}, %pointer: !llvm.ptr) -> !row attributes {host.mark = 3} {
  %raised = math.exp %x : !row
  "host.log"(%pointer) : (!llvm.ptr) -> ()
  %sum = arith.addf %raised, %x : !row
  %changed = "host.change"(%sum) : (!row) -> !row
  cf.br ^next(%changed : !row)
^next(%y: !row):
  %angle = math.atan %y : !row
  return %angle : !row
}

// Only the op that cannot be compiled stays.
// CHECK-LABEL: func.func @in_order
// CHECK: call @fuse.group
// CHECK: linalg.reduce
// CHECK: call @fuse.group
func.func @in_order(%x: !row, %start: tensor<f32>) -> tensor<f32> {
  %squares = arith.mulf %x, %x : !row
  // STRICT: untouched.mlir:[[@LINE+2]]:{{.*}} error: 'linalg.reduce' cannot be compiled
  // expected-remark @below {{'linalg.reduce' is left to the host: }}
  %horner = linalg.reduce ins(%squares : !row) outs(%start : tensor<f32>) dimensions = [0] (%in: f32, %total: f32) {
    %scaled = arith.mulf %total, %total : f32
    %next = arith.addf %scaled, %in : f32
    linalg.yield %next : f32
  }
  %root = math.sqrt %horner : tensor<f32>
  return %root : tensor<f32>
}

func.func private @opaque(f32) -> f32

// CHECK-LABEL: func.func @others
// CHECK-NOT: call @fuse.group
func.func @others(%x: !row, %odd: tensor<4xi9>, %square: memref<4x4xf32>) -> (!row, tensor<4xi9>) {
  // expected-remark @below {{'linalg.map' is left to the host: it holds 'func.call'}}
  %y = linalg.map ins(%x : !row) outs(%x : !row) (%in: f32, %unused: f32) {
    %out = func.call @opaque(%in) : (f32) -> f32
    linalg.yield %out : f32
  }
  // expected-remark @below {{'arith.addi' is left to the host: the type tensor<4xi9> is not supported}}
  %twice = arith.addi %odd, %odd : tensor<4xi9>
  // expected-remark @below {{'linalg.transpose' is left to the host: it reads elements that it also writes}}
  linalg.transpose ins(%square : memref<4x4xf32>) outs(%square : memref<4x4xf32>) permutation = [1, 0]
  return %y, %twice : !row, tensor<4xi9>
}

// A buffer that only the group uses is never stored.
// CHECK-LABEL: func.func @temporary
// CHECK-NEXT: call @fuse.group
// CHECK-NEXT: return
func.func @temporary(%x: memref<64xf32>, %y: memref<64xf32>) {
  %raised = memref.alloc() : memref<64xf32>
  linalg.exp ins(%x : memref<64xf32>) outs(%raised : memref<64xf32>)
  linalg.add ins(%raised, %x : memref<64xf32>, memref<64xf32>) outs(%y : memref<64xf32>)
  memref.dealloc %raised : memref<64xf32>
  return
}

// CHECK-LABEL: module @inner
// CHECK: func.func @negate
// CHECK: call @fuse.group.0
// CHECK: llvm.func internal @fuse.group.0.kernel.0
module @inner {
  func.func @negate(%x: !row) -> !row {
    %y = arith.negf %x : !row
    return %y : !row
  }
}
