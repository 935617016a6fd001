// fuse-host-pipeline gives functions under their own names, which C calls through upstream's interface.
// UNSUPPORTED: sanitized
// RUN: fuse-opt %s --fuse-host-pipeline | mlir-translate --mlir-to-llvmir | opt -O2 | llc -filetype=obj -relocation-model=pic -o %t.o
// RUN: %cc %S/Inputs/host.c %t.o -L%build/lib -lfuse-mlir-runtime -lsleef -lm -fopenmp -o %t
// RUN: %t | FileCheck %s
// RUN: not --crash %t index 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not --crash %t sizes 2>&1 | FileCheck %s --check-prefix=SIZES

// Two such objects can be in one program.
// RUN: llvm-nm --defined-only --extern-only -j %t.o | FileCheck %s --check-prefix=SYMBOLS --implicit-check-not=fuse
// SYMBOLS: _mlir_ciface_layer

// CHECK: 8 threads agree
// CHECK: sorted 3 2 1, doubled 2 6 4
// CHECK: picked 2

// The weights are packed by the first call, whichever thread makes it.
func.func @layer(%x: tensor<?x64xf32>, %bias: tensor<?x48xf32>) -> tensor<?x48xf32> {
  %empty = tensor.empty() : tensor<64x48xf32>
  %weights = linalg.map outs(%empty : tensor<64x48xf32>) (%unused: f32) {
    %column = linalg.index 1 : index
    %whole = arith.index_cast %column : index to i32
    %real = arith.sitofp %whole : i32 to f32
    linalg.yield %real : f32
  }
  // SIZES: host.mlir:[[@LINE+1]]:{{.*}}the sizes of the operands do not agree
  %y = linalg.matmul ins(%x, %weights : tensor<?x64xf32>, tensor<64x48xf32>) outs(%bias : tensor<?x48xf32>) -> tensor<?x48xf32>
  return %y : tensor<?x48xf32>
}

!row = !fuse.tensor<[n], f32>

fuse.graph @sort_and_double(%x: !row) -> !row {
  %sorted, %positions = fuse.sort %x {dim = 0, descending} : (!row) -> (!row, !fuse.tensor<[n], i64>)
  %twice = fuse.add %x, %x : (!row, !row) -> !row
  %written = fuse.write %x, %twice : !row, !row
  fuse.return %sorted : !row
}

func.func @pick(%x: tensor<?xf32>, %positions: tensor<1xi64>) -> tensor<1xf32> {
  %empty = tensor.empty() : tensor<1xf32>
  %y = linalg.map ins(%positions : tensor<1xi64>) outs(%empty : tensor<1xf32>) (%position: i64, %unused: f32) {
    %index = arith.index_cast %position : i64 to index
    // INDEX: host.mlir:[[@LINE+1]]:{{.*}}out of range
    %element = tensor.extract %x[%index] : tensor<?xf32>
    linalg.yield %element : f32
  }
  return %y : tensor<1xf32>
}
