// RUN: %python -c 'print(open(0).read().replace("<0.25>", f"<{[1.0 + i for i in range(1024)]}>"))' < %s > %t.mlir
// RUN: fuse-run %t.mlir --explain --check | FileCheck %s --check-prefix=WEIGHTS
// RUN: fuse-run %s --explain | FileCheck %s --check-prefix=SPLAT

// What follows from weights that are literals is computed once, as it is for frozen arguments.
// WEIGHTS: kernel 0: {{.*}} in the first call only
// WEIGHTS-NEXT: math.rsqrt
// SPLAT-NOT: in the first call only
func.func @normalize(%x: tensor<8x1024xf32>) -> tensor<8x1024xf32> {
  %variance = arith.constant dense<0.25> : tensor<1024xf32>
  %scale = math.rsqrt %variance : tensor<1024xf32>
  %rows = linalg.broadcast ins(%scale : tensor<1024xf32>) outs(%x : tensor<8x1024xf32>) dimensions = [0]
  %y = arith.mulf %x, %rows : tensor<8x1024xf32>
  return %y : tensor<8x1024xf32>
}
